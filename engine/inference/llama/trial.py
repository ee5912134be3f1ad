"""Tries whether llama.cpp accepts a file, in a process that may crash and without reading the weights."""

import os
import subprocess
import sys
from pathlib import Path

_SECONDS = 60


def can_load(path: Path) -> bool:
    command = [sys.executable, "-P", __file__, str(path)]
    try:
        return (
            subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
            ).returncode
            == 0
        )
    except subprocess.TimeoutExpired:
        return False


def _loads(path: str) -> bool:
    from llama_cpp import llama_cpp as api

    api.llama_backend_init()
    params = api.llama_model_default_params()
    params.n_gpu_layers = 0
    # The settings, the tokenizer and every tensor's name and shape are still checked.
    params.no_alloc = True
    params.load_mode = api.LLAMA_LOAD_MODE_NONE
    return bool(api.llama_model_load_from_file(os.fsencode(path), params))


if __name__ == "__main__":
    sys.exit(not _loads(sys.argv[1]))
