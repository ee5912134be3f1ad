"""Lets a model see, through libmtmd and the model's projector file."""

import ctypes
import os
import weakref
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from llama_cpp import mtmd_cpp as mtmd

from engine.core.errors import BadRequest
from engine.inference.llama import log
from engine.inference.llama.context import Context
from engine.inference.llama.weights import Weights
from engine.inference.pictures import Picture, Pixels
from engine.inference.vocabulary import Tokens


class _Chunks:
    """One image's parts, freed with the last picture that refers to them."""

    def __init__(self) -> None:
        self.handle = mtmd.mtmd_input_chunks_init()
        weakref.finalize(self, mtmd.mtmd_input_chunks_free, self.handle)


class Vision:
    def __init__(self, path: Path, weights: Weights, context: Context, threads: int) -> None:
        mtmd.mtmd_helper_log_set(log.CALLBACK, None)
        params = mtmd.mtmd_context_params_default()
        params.use_gpu = weights.accelerated
        params.n_threads = threads
        params.warmup = params.print_timings = False
        self._context = context
        self._handle = _open(path, weights, params)
        self.sees: bool = mtmd.mtmd_support_vision(self._handle)
        if self.sees and mtmd.mtmd_decode_use_non_causal(self._handle, None):
            # Such a picture's cells all attend to one another, which only works within one batch.
            mtmd.mtmd_free(self._handle)
            params.image_max_tokens = context.batch
            self._handle = _open(path, weights, params)

    def __call__(self, pixels: Pixels) -> Iterator[Tokens | Picture]:
        height, width, _ = pixels.shape
        bitmap = mtmd.mtmd_bitmap_init(width, height, pixels.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8)))
        marker = mtmd.mtmd_default_marker()
        text = mtmd.mtmd_input_text(marker, len(marker), False, True)
        chunks = _Chunks()
        bitmaps = (mtmd.mtmd_bitmap_p_ctypes * 1)(bitmap)
        status = mtmd.mtmd_tokenize(self._handle, chunks.handle, ctypes.byref(text), bitmaps, 1)
        mtmd.mtmd_bitmap_free(bitmap)
        if status:
            raise BadRequest(f"The model cannot take a picture of {width} by {height} pixels; resize it.")
        for index in range(mtmd.mtmd_input_chunks_size(chunks.handle)):
            chunk = mtmd.mtmd_input_chunks_get(chunks.handle, index)
            cells = mtmd.mtmd_input_chunk_get_n_tokens(chunk)
            if mtmd.mtmd_input_chunk_get_type(chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT:
                tokens = mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(ctypes.c_size_t()))
                yield np.array(tokens[:cells], np.int32)
            else:
                yield Picture(
                    cells, mtmd.mtmd_input_chunk_get_n_pos(chunk), partial(self._add, chunks, index)
                )

    def _add(self, chunks: _Chunks, index: int, sequence: int, position: int) -> None:
        chunk = mtmd.mtmd_input_chunks_get(chunks.handle, index)
        context, after = self._context, ctypes.byref(ctypes.c_int32())
        if status := mtmd.mtmd_helper_eval_chunk_single(
            self._handle, context.handle, chunk, position, sequence, context.batch, False, after
        ):
            raise RuntimeError(f"mtmd_helper_eval_chunk_single returned {status}")


def _open(path: Path, weights: Weights, params: object) -> Any:
    handle = mtmd.mtmd_init_from_file(os.fsencode(path), weights.handle, params)
    if not handle:
        raise log.load_failure(path.name)
    return handle
