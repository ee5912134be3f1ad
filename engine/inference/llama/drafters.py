"""Two ways to guess with a network: a small model with the same tokens, and a model's own prediction head.

Both see only the end of the conversation. That bounds their memory and their time to start, and a worse
guess costs nothing but speed.
"""

import ctypes
from collections import deque

import numpy as np
from llama_cpp import llama_cpp as api
from numpy.typing import NDArray

from engine.inference.llama.context import Context
from engine.inference.llama.weights import Weights
from engine.inference.runtime import Piece
from engine.inference.vocabulary import Tokens

_WINDOW = 1024
_OPENING = 128


class SmallModel:
    def __init__(self, weights: Weights, common_tokens: int, threads: int) -> None:
        """The two vocabularies agree on their first `common_tokens`."""
        self.context = Context(weights, size=_WINDOW, sequences=1, batch=_OPENING, threads=threads)
        self._common = common_tokens
        self._start = self._read = 0

    def reset(self) -> None:
        self._read = 0

    def note(self, piece: int, output: int) -> None:
        """It needs nothing but the tokens."""

    def guess(self, tokens: Tokens, count: int) -> Tokens:
        if (
            not self._read
            or len(tokens) - self._read > _OPENING
            or len(tokens) + count - self._start > _WINDOW
        ):
            self._start = self._read = max(0, len(tokens) - _OPENING)
        position = self._read - self._start
        self.context.cut(0, position)
        unread, self._read = tokens[self._read :].clip(0, self._common - 1), len(tokens)
        guessed = np.empty(count, np.int32)
        for index in range(count):
            self.context.decode([Piece(0, position, unread, 1)])
            position += len(unread)
            guessed[index] = self.context.logits(0, 0)[0][: self._common].argmax()
            unread = guessed[index : index + 1]
        return guessed


class PredictionHead:
    """It reads each token together with the model's hidden state from which that token was sampled."""

    def __init__(self, weights: Weights, target: Context, threads: int) -> None:
        self._target = target
        self._context = Context(
            weights, size=_WINDOW, sequences=1, batch=_OPENING, threads=threads, head=True
        )
        self._width: int = api.llama_model_n_embd_out(weights.handle)
        self._vocabulary: int = api.llama_vocab_n_tokens(weights.vocab)
        self._batch = api.llama_batch_ext_init(self._context.handle)
        self._states: deque[NDArray[np.float32]] = deque(maxlen=_OPENING)
        self._position = 0
        for context in target, self._context:
            api.llama_set_embeddings_nextn(context.handle, True, True)

    def reset(self) -> None:
        self._states.clear()
        self._position = 0

    def note(self, piece: int, output: int) -> None:
        self._states.append(self._state(self._target, self._target.row(piece, output)))

    def guess(self, tokens: Tokens, count: int) -> Tokens:
        if not self._states:
            return tokens[:0]
        if len(self._states) == _OPENING or self._position + len(self._states) + count > _WINDOW:
            self._position = 0
        self._context.cut(0, self._position)
        unread = list(zip(tokens[-len(self._states) :].tolist(), self._states, strict=True))
        position, self._position = self._position, self._position + len(unread)
        self._states.clear()
        guessed = np.empty(count, np.int32)
        for index in range(count):
            guessed[index] = self._predict(unread, position)
            position += len(unread)
            unread = [(int(guessed[index]), self._state(self._context, len(unread) - 1))]
        return guessed

    def _predict(self, pairs: list[tuple[int, NDArray[np.float32]]], position: int) -> int:
        api.llama_batch_ext_clear(self._batch)
        for row, (token, state) in enumerate(pairs):
            api.llama_batch_ext_add_token(self._batch, 0, token)
            api.llama_batch_ext_set_pos(self._batch, row, ctypes.byref(ctypes.c_int32(position + row)))
            data = state.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
            api.llama_batch_ext_set_embd_state(self._batch, row, api.llama_embd(data, 1, self._width))
        api.llama_batch_ext_set_output_logits(self._batch, len(pairs) - 1, True)
        if status := api.llama_process(self._context.handle, api.LLAMA_PROCESS_TYPE_DECODE, self._batch):
            raise RuntimeError(f"llama_process returned {status}")
        logits = api.llama_get_logits_ith(self._context.handle, -1)
        return int(np.ctypeslib.as_array(logits, (self._vocabulary,)).argmax())

    def _state(self, context: Context, row: int) -> NDArray[np.float32]:
        state = api.llama_get_embeddings_nextn_ith(context.handle, row)
        return np.ctypeslib.as_array(state, (self._width,)).copy()
