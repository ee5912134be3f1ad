"""Loads a GGUF file."""

import ctypes
import os
from pathlib import Path

from llama_cpp import llama_cpp as api

from engine.core.errors import DamagedModel


class Weights:
    """A loaded model. It lives as long as its process."""

    def __init__(self, path: Path, *, vocabulary_only: bool = False) -> None:
        api.llama_backend_init()
        params = api.llama_model_default_params()
        params.vocab_only = vocabulary_only
        self.handle = api.llama_model_load_from_file(os.fsencode(path), params)
        if not self.handle:
            raise DamagedModel(f"{path.name} could not be loaded, so remove it and download it again.")
        self.vocab = api.llama_model_get_vocab(self.handle)

    def metadata(self, key: str) -> str | None:
        size = api.llama_model_meta_val_str(self.handle, key.encode(), None, 0)
        if size < 0:
            return None
        buffer = ctypes.create_string_buffer(size + 1)
        api.llama_model_meta_val_str(self.handle, key.encode(), buffer, size + 1)
        return buffer.value.decode(errors="replace")
