"""Fills llama.cpp's batch through numpy views, with no Python work for each token."""

import ctypes
from collections.abc import Sequence

import numpy as np
from llama_cpp import llama_cpp as api

from engine.inference.runtime import Piece


class Batch:
    def __init__(self, size: int) -> None:
        self._columns = np.zeros((3, size), np.int32)
        self._tokens, self._positions, self._sequences = self._columns
        self._wanted = np.zeros(size, np.int8)
        self._counting = np.arange(size, dtype=np.int32)
        # Each token points at a list of sequences, here always of length one.
        self._ones = np.ones(size, np.int32)
        self._lists = self._sequences.ctypes.data + 4 * np.arange(size, dtype=np.uintp)
        integers = ctypes.POINTER(ctypes.c_int32)
        self.handle = api.llama_batch(
            token=self._tokens.ctypes.data_as(integers),
            pos=self._positions.ctypes.data_as(integers),
            n_seq_id=self._ones.ctypes.data_as(integers),
            seq_id=self._lists.ctypes.data_as(ctypes.POINTER(integers)),
            logits=self._wanted.ctypes.data_as(ctypes.POINTER(ctypes.c_int8)),
        )
        self.first_outputs: list[int] = []
        """For each piece, the row of its first output."""

    def fill(self, pieces: Sequence[Piece]) -> None:
        self.first_outputs.clear()
        self._wanted.fill(0)
        end = 0
        for piece in pieces:
            start, end = end, end + len(piece.tokens)
            self._tokens[start:end] = piece.tokens
            np.add(self._counting[: end - start], piece.start, out=self._positions[start:end])
            self._sequences[start:end] = piece.sequence
            self._wanted[end - piece.outputs : end] = 1
            self.first_outputs.append(end - piece.outputs)
        self.handle.n_tokens = end

    def interleave(self, boundary: int) -> None:
        """Swap the last token of the first piece with the first token of the second."""
        rows = [boundary - 1, boundary]
        self._columns[:, rows] = self._columns[:, rows[::-1]]
        self._wanted[rows] = self._wanted[rows[::-1]]
        self.first_outputs[0] += 1
