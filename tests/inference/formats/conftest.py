from functools import cache

import pytest

from engine.inference.llama.vocabulary import load_vocabulary


@pytest.fixture(scope="session")
def vocabulary(assets):
    """Loads one of llama.cpp's real tokenizers by name."""
    return cache(lambda name: load_vocabulary(assets / "llama.cpp" / f"ggml-vocab-{name}.gguf"))
