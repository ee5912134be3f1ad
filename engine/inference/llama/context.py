"""The `Runtime` on llama.cpp: one unified cache that all sequences share."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from llama_cpp import llama_cpp as api

from engine.inference.llama import log
from engine.inference.llama.batch import Batch
from engine.inference.llama.weights import Weights
from engine.inference.runtime import CANDIDATES, Logits, Piece
from engine.inference.vocabulary import Tokens

_CPU_TILE = 64  # From this many tokens on, the CPU computes attention in tiles, at a third of the cost.
_GPU_CHUNK = 512
_BYTES = ctypes.POINTER(ctypes.c_uint8)


def open_context(weights: Weights, *, size: int, batch: int, threads: int, **fields: object) -> Any:
    """`fields` are further members of `llama_context_params`."""
    params = api.llama_context_default_params()
    params.n_ctx = size
    params.n_batch = params.n_ubatch = batch
    params.n_threads = params.n_threads_batch = threads
    params.kv_unified = True
    for name, value in fields.items():
        setattr(params, name, value)
    handle = api.llama_init_from_model(weights.handle, params)
    if not handle:
        raise log.load_failure(weights.name)
    return handle


class Context:
    def __init__(
        self,
        weights: Weights,
        *,
        size: int,
        sequences: int,
        batch: int,
        threads: int,
        narrows: bool = False,
        head: bool = False,
    ) -> None:
        """With `narrows` the device picks each step's candidates, and whole logits stay on it.

        With `head` it runs the model's prediction head instead of the model.
        """
        self._narrows = narrows
        self._chains = {sequence: _top_candidates() for sequence in range(sequences if narrows else 0)}
        pairs = [(sequence, ctypes.cast(chain, ctypes.c_void_p)) for sequence, chain in self._chains.items()]
        samplers = (api.llama_sampler_seq_config * len(pairs))(*pairs)
        self.handle = open_context(
            weights,
            size=size,
            batch=batch,
            threads=threads,
            ctx_type=api.LLAMA_CONTEXT_TYPE_MTP if head else api.LLAMA_CONTEXT_TYPE_DEFAULT,
            n_seq_max=sequences,
            n_outputs_max=min(batch, sequences + _CPU_TILE),
            # A cache of just the window runs out when sequences fork.
            swa_full=True,
            samplers=samplers,
            n_samplers=len(samplers),
        )
        self.size = size
        self.sequences = sequences
        self.batch: int = api.llama_n_ubatch(self.handle)
        self.accelerated = weights.accelerated
        self.chunk = min(self.batch, _GPU_CHUNK if self.accelerated else _CPU_TILE)
        self._memory = api.llama_get_memory(self.handle)
        self._window: int = api.llama_model_n_swa(weights.handle)
        model = weights.handle
        self.undoes = not (api.llama_model_is_recurrent(model) or api.llama_model_is_hybrid(model))
        self.rewinds = self.undoes and not self._window
        self._row = ctypes.c_float * api.llama_vocab_n_tokens(weights.vocab)
        self._batch = Batch(self.batch)

    def decode(self, pieces: Sequence[Piece]) -> None:
        self._batch.fill(pieces)
        if self._misses_tiles(pieces):
            self._batch.interleave(len(pieces[0].tokens))
        if status := api.llama_decode(self.handle, self._batch.handle):
            raise RuntimeError(f"llama_decode returned {status}")
        api.llama_synchronize(self.handle)

    def _misses_tiles(self, pieces: Sequence[Piece]) -> bool:
        """llama.cpp attends to runs of equal length one by one, each of them too short for a tile."""
        length = len(pieces[0].tokens)
        return (
            not self.accelerated
            and _CPU_TILE // 4 <= length < _CPU_TILE <= length * len(pieces)
            and all(len(piece.tokens) == length and piece.outputs <= 1 for piece in pieces)
        )

    def row(self, piece: int, output: int) -> int:
        return self._batch.first_outputs[piece] + output

    def logits(self, piece: int, output: int) -> tuple[Logits, Tokens | None]:
        row = self.row(piece, output)
        if self._narrows and (values := api.llama_get_sampled_logits_ith(self.handle, row)):
            count = api.llama_get_sampled_logits_count_ith(self.handle, row)
            ids = api.llama_get_sampled_candidates_ith(self.handle, row)
            return np.array(values[:count], np.float32), np.array(ids[:count], np.int32)
        address = ctypes.addressof(api.llama_get_logits_ith(self.handle, row).contents)
        return np.frombuffer(self._row.from_address(address), np.float32), None

    def narrow(self, sequence: int, wanted: bool) -> None:
        # A change makes llama.cpp plan its graph anew, so chains stay in place for as long as they can.
        if self._narrows and wanted != (sequence in self._chains):
            if wanted:
                self._chains[sequence] = _top_candidates()
            api.llama_set_sampler(self.handle, sequence, self._chains[sequence] if wanted else None)
            if not wanted:
                api.llama_sampler_free(self._chains.pop(sequence))

    def floor(self, sequence: int) -> int:
        # Cutting into what a window has already dropped succeeds, and then gives wrong logits.
        oldest: int = api.llama_memory_seq_pos_min(self._memory, sequence)
        return oldest + self._window if oldest > 0 else 0

    def fork(self, source: int, target: int) -> None:
        api.llama_memory_seq_cp(self._memory, source, target, -1, -1)

    def cut(self, sequence: int, position: int) -> None:
        if not api.llama_memory_seq_rm(self._memory, sequence, position, -1):
            raise RuntimeError("llama.cpp refused to cut a sequence above its floor")

    def save(self, sequence: int) -> memoryview:
        state = np.empty(api.llama_state_seq_get_size(self.handle, sequence), np.uint8)
        size = api.llama_state_seq_get_data(self.handle, state.ctypes.data_as(_BYTES), len(state), sequence)
        return state.data[:size]

    def restore(self, sequence: int, state: memoryview) -> bool:
        pointer = np.frombuffer(state, np.uint8).ctypes.data_as(_BYTES)
        if api.llama_state_seq_set_data(self.handle, pointer, len(state), sequence):
            return True
        self.cut(sequence, 0)
        return False


def _top_candidates() -> Any:
    chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
    api.llama_sampler_chain_add(chain, api.llama_sampler_init_top_k(CANDIDATES))
    return chain
