"""Reads a model's tokenizer."""

import ctypes
from functools import partial
from pathlib import Path

import numpy as np
from llama_cpp import llama_cpp as api

from engine.inference.llama.weights import Weights
from engine.inference.vocabulary import Tokens, Vocabulary

_LONGEST_PIECE = 4096


def load_vocabulary(path: Path) -> Vocabulary:
    """Open a GGUF file for its tokenizer alone."""
    return read_vocabulary(Weights(path, vocabulary_only=True))


def read_vocabulary(weights: Weights) -> Vocabulary:
    vocab = weights.vocab
    buffer = ctypes.create_string_buffer(_LONGEST_PIECE)
    pieces: list[bytes] = []
    controls: dict[str, int] = {}
    markers: dict[str, int] = {}
    strips: set[int] = set()
    ends: set[int] = set()
    for token in range(api.llama_vocab_n_tokens(vocab)):
        length = api.llama_token_to_piece(vocab, token, buffer, _LONGEST_PIECE, 0, True)
        pieces.append(ctypes.string_at(buffer, max(length, 0)))
        attributes = api.llama_vocab_get_attr(vocab, token)
        if attributes & (api.LLAMA_TOKEN_ATTR_CONTROL | api.LLAMA_TOKEN_ATTR_UNKNOWN):
            controls[pieces[-1].decode(errors="replace")] = token
        elif attributes & api.LLAMA_TOKEN_ATTR_USER_DEFINED:
            markers[pieces[-1].decode(errors="replace")] = token
        if attributes & api.LLAMA_TOKEN_ATTR_RSTRIP:
            strips.add(token)
        if api.llama_vocab_is_eog(vocab, token):
            ends.add(token)
    controls.pop("", None)
    bos, eos = api.llama_vocab_bos(vocab), api.llama_vocab_eos(vocab)
    infill = api.llama_vocab_fim_pre(vocab), api.llama_vocab_fim_suf(vocab), api.llama_vocab_fim_mid(vocab)
    return Vocabulary(
        pieces=pieces,
        controls=controls,
        markers=markers,
        strips=frozenset(strips),
        ends=frozenset(ends),
        bos=bos if bos >= 0 else None,
        eos=eos if eos >= 0 else None,
        adds_bos=api.llama_vocab_get_add_bos(vocab),
        infill=infill if min(infill) >= 0 else None,
        encode=partial(tokenize, weights),
    )


def tokenize(weights: Weights, text: str, *, framed: bool = False, controls: bool = False) -> Tokens:
    """`framed` adds what the model expects around a text, such as BERT's CLS and SEP.

    `controls` reads the spelling of a control token as that token, so it is never for a caller's text.
    """
    data = text.encode(errors="replace")
    count = -len(data) - 8
    while count < 0:  # A second round is needed only if normalisation expanded the text.
        room = np.empty(-count, np.int32)
        pointer = room.ctypes.data_as(api.llama_token_p)
        count = api.llama_tokenize(weights.vocab, data, len(data), pointer, len(room), framed, controls)
    return room[:count].copy()
