"""Parses the start of one GGUF file in bounded time and memory, whatever the file claims."""

import functools
import importlib.util
import math
import re
import runpy
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from engine.core.errors import DamagedModel

Scalar = int | float | str
Value = Scalar | tuple[Scalar, ...]

LARGEST_HEADER = 64 << 20  # Gemma 4's, with 262,144 tokens, takes 16 MB.
MOST_LAYERS = 512  # llama.cpp's own limit.
_MOST_KEYS = 4096
_MOST_TENSORS = 65536
_MOST_LIST_ITEMS = 1 << 22
_LONGEST_NAME = 1024
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_LENGTH = struct.Struct("<Q")
_PART = re.compile(r"-(\d{5})-of-(\d{5})(\.gguf)$", re.IGNORECASE)


class Tensor(NamedTuple):
    name: str
    values: int
    size: int


@dataclass
class Contents:
    metadata: dict[str, Value] = field(default_factory=dict)
    """A long text reads as empty, and a long list is left out."""
    lengths: dict[str, int] = field(default_factory=dict)
    """The length of every list."""
    tensors: list[Tensor] = field(default_factory=list)


def damaged(name: str, fault: str = "is damaged") -> DamagedModel:
    return DamagedModel(f"{name} {fault}, so remove it and download it again.")


def part_names(name: str) -> list[str]:
    """All the files of the model that `name` is one part of, in order."""
    if not (part := _PART.search(name)):
        return [name]
    stem, count, suffix = name[: part.start()], part[2], part[3]
    return [f"{stem}-{number:05}-of-{count}{suffix}" for number in range(1, int(count) + 1)] or [name]


def first_part(name: str) -> str:
    return _PART.sub(r"-00001-of-\2\3", name)


def model_name(file: str) -> str:
    """A file's name without its folder, part number and extension."""
    return re.sub(r"(?i)\.gguf$", "", _PART.sub("", file.rpartition("/")[2]))


def parse(stream: BinaryIO, name: str, size: int, *, glance: bool = False) -> Contents:
    """Read a file of `size` bytes. `EOFError` means that `stream` holds too short a start of it.

    A `glance` stops at the vocabulary, which is most of a header and comes after the model's settings.
    """
    reader = _Reader(stream, name, size)
    if size < 24 or reader.take(4) != b"GGUF":
        raise DamagedModel(f"{name} is not a GGUF model, so choose another file or download it again.")
    version, tensors, keys = reader.numbers("IQQ")
    if version not in (2, 3):
        raise DamagedModel(f"{name} is in a GGUF version that cannot be read, so choose a newer copy of it.")
    if tensors > _MOST_TENSORS or keys > _MOST_KEYS:
        raise damaged(name)
    contents = Contents()
    for _ in range(keys):
        key = reader.name()
        if glance and key.startswith("tokenizer.") and "general.architecture" in contents.metadata:
            return contents
        reader.value(key, contents)
    alignment = contents.metadata.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment <= 0:
        raise damaged(name)
    if tensors and not glance:
        contents.tensors = reader.tensors(tensors, alignment)
    return contents


@functools.cache
def _blocks() -> dict[int, tuple[int, int]]:
    """The values and bytes in a block of each tensor type. Importing gguf would bring in numpy for this."""
    package = importlib.util.find_spec("gguf")
    assert package and package.origin
    return dict(runpy.run_path(str(Path(package.origin).with_name("constants.py")))["GGML_QUANT_SIZES"])


class _Reader:
    def __init__(self, stream: BinaryIO, name: str, size: int) -> None:
        self._stream, self._name, self._size = stream, name, size
        self._buffer = b""
        self._start = 0  # Where in the file the buffer begins.
        self._at = 0  # May lie beyond the buffer, after a skip.

    def take(self, count: int) -> bytes:
        if self._at + count > len(self._buffer):
            self._refill(count)
        self._at += count
        return self._buffer[self._at - count : self._at]

    def _refill(self, count: int) -> None:
        self._start += self._at
        if self._start + count > LARGEST_HEADER:
            raise damaged(self._name)
        if self._start + count > self._size:
            raise damaged(self._name, "is cut short")
        self._stream.seek(self._start)
        self._buffer, self._at = self._stream.read(max(count, 1 << 16)), 0
        if len(self._buffer) < count:
            raise EOFError

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack("<" + layout, self.take(struct.calcsize("<" + layout)))

    def text(self) -> str:
        (length,) = self.numbers("Q")
        if length <= _LONGEST_NAME:
            return self.take(length).decode(errors="replace")
        self._skip(length)
        return ""

    def name(self) -> str:
        if not (text := self.text()):
            raise damaged(self._name)
        return text

    def _skip(self, count: int) -> None:
        self._at += count
        self.take(0)

    def value(self, key: str, contents: Contents) -> None:
        (kind,) = self.numbers("I")
        if kind in _NUMBERS:
            (contents.metadata[key],) = self.numbers(_NUMBERS[kind])
        elif kind == _STRING:
            contents.metadata[key] = self.text()
        elif kind == _ARRAY:
            kind, count = self.numbers("IQ")
            contents.lengths[key] = count
            if kind == _STRING and sum(contents.lengths.values()) <= _MOST_LIST_ITEMS:
                self._skip_strings(count)
            elif kind not in _NUMBERS:
                raise damaged(self._name)
            elif count <= MOST_LAYERS:
                contents.metadata[key] = self.numbers(f"{count}{_NUMBERS[kind]}")
            else:
                self._skip(count * struct.calcsize("<" + _NUMBERS[kind]))
        else:
            raise damaged(self._name)

    def _skip_strings(self, count: int) -> None:
        unpack, buffer, at, last = _LENGTH.unpack_from, self._buffer, self._at, len(self._buffer) - 8
        for _ in range(count):
            if at > last:
                self._at = at
                self._refill(8)
                buffer, at, last = self._buffer, 0, len(self._buffer) - 8
            at += 8 + unpack(buffer, at)[0]
        self._skip(at - self._at)

    def tensors(self, count: int, alignment: int) -> list[Tensor]:
        blocks = _blocks()
        entries = []
        for _ in range(count):
            name, (dimensions,) = self.name(), self.numbers("I")
            if dimensions > 4:
                raise damaged(self._name)
            *shape, kind, offset = self.numbers(f"{dimensions}QIQ")
            entries.append((offset, name, math.prod(shape), kind))
        entries.sort()
        room = self._size - math.ceil((self._start + self._at) / alignment) * alignment
        tensors = []
        for (offset, name, values, kind), end in zip(
            entries, [e[0] for e in entries[1:]] + [room], strict=True
        ):
            # llama.cpp gains types before the gguf package does. Those are sized by the gap that they fill.
            size = values // blocks[kind][0] * blocks[kind][1] if kind in blocks else end - offset
            if offset + max(size, values // 8) > room:
                raise damaged(self._name, "is cut short")
            if offset + size > end:
                raise damaged(self._name)
            tensors.append(Tensor(name, values, size))
        return tensors
