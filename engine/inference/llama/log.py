"""Keeps llama.cpp's warnings and errors, which are its only account of why a call failed."""

import sys
from collections import deque

from llama_cpp import llama_cpp as api

from engine.core.errors import ConsoleError, DamagedModel, OutOfMemory, Unsupported

_WARNING, _ERROR = 3, 4
_errors: deque[str] = deque(maxlen=8)


def _note(level: int, text: bytes, _: object) -> None:
    if level in (_WARNING, _ERROR):
        sys.stderr.write(text.decode(errors="replace"))
    if level == _ERROR:
        _errors.append(text.decode(errors="replace"))


CALLBACK = api.llama_log_callback(_note)


def load_failure(name: str) -> ConsoleError:
    said = "".join(_errors)
    if any(words in said for words in ("failed to allocate", "unable to allocate", "bad_alloc", "of memory")):
        return OutOfMemory(f"{name} does not fit in memory; close other programs or choose a smaller model.")
    if "unknown model architecture" in said or "unknown pre-tokenizer" in said:
        return Unsupported(f"{name} is a kind of model that this version cannot run; choose another one.")
    return DamagedModel(f"{name} is damaged; remove it and download it again.")
