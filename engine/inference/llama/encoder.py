"""Runs an embedding or reranking model, which pools each input into one vector."""

from collections.abc import Sequence

import numpy as np
from llama_cpp import llama_cpp as api
from numpy.typing import NDArray

from engine.inference.llama.batch import Batch
from engine.inference.llama.context import open_context
from engine.inference.llama.vocabulary import tokenize
from engine.inference.llama.weights import Weights
from engine.inference.runtime import Piece
from engine.inference.vocabulary import Tokens, Vocabulary


class Encoder:
    def __init__(self, weights: Weights, *, longest: int, sequences: int, threads: int) -> None:
        self._weights = weights
        pooled = weights.metadata(f"{weights.metadata('general.architecture')}.pooling_type") or "0"
        self._handle = open_context(
            weights,
            size=longest,
            batch=longest,
            threads=threads,
            n_seq_max=sequences,
            embeddings=True,
            pooling_type=int(pooled) or api.LLAMA_POOLING_TYPE_MEAN,
        )
        ranks = api.llama_pooling_type(self._handle) == api.LLAMA_POOLING_TYPE_RANK
        self._width: int = 1 if ranks else api.llama_model_n_embd_out(weights.handle)
        self._batch = Batch(longest)
        self._template = weights.metadata("tokenizer.chat_template.rerank")
        # llama.cpp gives every token BERT's first segment type. Our conversions hold each token a second
        # time, with the second type added in.
        self._second = int(weights.metadata("tokenizer.mesh_console.second_segment_offset") or 0)

    def text(self, text: str) -> Tokens:
        return tokenize(self._weights, text, framed=True)

    def pair(self, query: str, document: str, vocabulary: Vocabulary) -> Tokens:
        if self._template:
            before, _, rest = self._template.partition("{query}")
            between, _, after = rest.partition("{document}")
            marks = [tokenize(self._weights, text, controls=True) for text in (before, between, after)]
            texts = vocabulary.encode(query), vocabulary.encode(document)
            return np.concatenate([marks[0], texts[0], marks[1], texts[1], marks[2]])
        first, second = self.text(query), self.text(document)
        # BERT joins a pair with one separator, and RoBERTa with two.
        doubled = api.llama_vocab_type(self._weights.vocab) != api.LLAMA_VOCAB_TYPE_WPM
        return np.concatenate([first, first[-1:] if doubled else first[:0], second[1:] + self._second])

    def run(self, inputs: Sequence[Tokens]) -> list[NDArray[np.float32]]:
        self._batch.fill([Piece(index, 0, tokens, len(tokens)) for index, tokens in enumerate(inputs)])
        if memory := api.llama_get_memory(self._handle):
            api.llama_memory_clear(memory, False)
        if status := api.llama_decode(self._handle, self._batch.handle):
            raise RuntimeError(f"llama_decode returned {status}")
        rows = (api.llama_get_embeddings_seq(self._handle, index) for index in range(len(inputs)))
        return [np.ctypeslib.as_array(row, (self._width,)).copy() for row in rows]
