"""The worker's side of an embedding or reranking model: inputs from all requests share its batches."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.core.deltas import Delta, Finished, Score, Usage, Vector
from engine.core.errors import BadRequest, PromptTooLong, Unsupported
from engine.core.model import ModelInfo
from engine.core.request import Request
from engine.inference.llama.encoder import Encoder
from engine.inference.llama.vocabulary import read_vocabulary
from engine.inference.llama.weights import Weights
from engine.inference.vocabulary import Tokens
from engine.inference.wire import Load, Outbox

_MOST_CHARACTERS_A_TOKEN = 200


@dataclass
class Inputs:
    tokens: list[Tokens]
    done: int = 0


class EmbeddingModel:
    def __init__(self, load: Load, outbox: Outbox) -> None:
        weights = Weights(load.path, gpu_layers=load.gpu_layers)
        self._encoder = Encoder(weights, longest=load.context, sequences=load.sequences, threads=load.threads)
        self._vocabulary = read_vocabulary(weights)
        self._load = load
        self._outbox = outbox
        self._queue: deque[tuple[int, Inputs]] = deque()
        self.loop = self
        self.info = ModelInfo(
            name=load.name, kind=load.kind, context=load.context, parameters=load.parameters
        )

    def prepare(self, request: Request) -> tuple[int, Inputs | Finished]:
        name, ranks = self.info.name, self.info.kind == "rerank"
        if request.task != ("rerank" if ranks else "embed"):
            raise Unsupported(f"{name} only {'ranks' if ranks else 'embeds'} texts; choose another model.")
        inputs = [self._tokenize(index, request.prompt, text) for index, text in enumerate(request.inputs)]
        return sum(map(len, inputs)), Inputs(inputs) if inputs else Finished()

    def _tokenize(self, index: int, query: str, text: str) -> Tokens:
        limit = self.info.context
        size = "far more"
        if len(query) + len(text) <= _MOST_CHARACTERS_A_TOKEN * limit:
            ranks = self.info.kind == "rerank"
            tokens = self._encoder.pair(query, text, self._vocabulary) if ranks else self._encoder.text(text)
            if not len(tokens):
                raise BadRequest(f"Input {index} is empty; leave it out.")
            if len(tokens) <= limit:
                return tokens
            size = str(len(tokens))
        raise PromptTooLong(f"{self.info.name} reads {limit} tokens and input {index} has {size}; split it.")

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def add(self, ticket: int, work: Inputs) -> None:
        self._queue.append((ticket, work))

    def cancel(self, ticket: int) -> None:
        self._queue = deque(entry for entry in self._queue if entry[0] != ticket)

    def forget(self, chat_id: str) -> None:
        """Nothing is kept from one batch to the next."""

    def rest(self) -> bool:
        return False

    def step(self) -> None:
        """Requests take turns input by input, so that a search never waits behind a whole book."""
        batch: list[tuple[int, Inputs, int]] = []
        room = min(self._load.batch, self.info.context)
        while self._queue and len(batch) < self._load.sequences:
            ticket, work = self._queue[0]
            room -= len(work.tokens[work.done])
            if room < 0 and batch:
                break
            batch.append((ticket, work, work.done))
            work.done += 1
            self._queue.popleft()
            if work.done < len(work.tokens):
                self._queue.append((ticket, work))
        rows = self._encoder.run([work.tokens[index] for _, work, index in batch])
        for (ticket, work, index), row in zip(batch, rows, strict=True):
            self._outbox.add(ticket, [self._result(index, row)])
            if index == len(work.tokens) - 1:
                self._outbox.add(ticket, [Finished(usage=Usage(prompt_tokens=sum(map(len, work.tokens))))])
                self._outbox.flush()

    def _result(self, index: int, row: NDArray[np.float32]) -> Delta:
        if self.info.kind == "rerank":
            return Score(index=index, score=float(row[0]))
        return Vector(index=index, data=(row / (np.linalg.norm(row) or 1)).astype("<f4").tobytes())
