"""Reads a folder of safetensors weights and the JSON settings beside them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue, NonNegativeInt, TypeAdapter, ValidationError

from engine.core.errors import DamagedModel, Unsupported
from engine.core.frozen import Frozen

T = TypeVar("T")
Rows = NDArray[np.float32]

_VALUES_AT_ONCE = 1 << 18
_LARGEST_INDEX = 100_000_000  # The safetensors format's own limit.
_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def cannot_convert(reason: str) -> Unsupported:
    return Unsupported(f"This model cannot be converted because {reason}, so choose a GGUF version of it.")


def damaged(file: str, fault: str) -> DamagedModel:
    return DamagedModel(f"This model's {file} {fault}, so download it again or choose a GGUF version of it.")


@dataclass(frozen=True)
class Tensor:
    """Weights to write. `rows` yields them in pieces, so memory stays flat however large they are."""

    dtype: ClassVar[np.dtype[np.float32]] = np.dtype(np.float32)
    name: str
    shape: tuple[int, ...]
    rows: Callable[[], Iterator[Rows]]
    exact: bool = False
    """Stays in float32."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class _Identity(Frozen):
    model_type: str
    quantization_config: JsonValue = None
    auto_map: JsonValue = None


class _Index(Frozen):
    weight_map: dict[str, str]


class _Stored(Frozen):
    dtype: str = ""
    shape: tuple[NonNegativeInt, ...] = ()
    data_offsets: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        identity = self.read("config.json", _Identity)
        if identity.quantization_config:
            raise cannot_convert("its weights are already quantised for another runtime")
        if identity.auto_map:
            raise cannot_convert("it needs its own program code")
        self.model_type = identity.model_type

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def read(self, file: str, shape: type[T]) -> T:
        if not self.has(file):
            raise cannot_convert(f"it has no {file}")
        return _parse(file, (self.folder / file).read_bytes().removeprefix(b"\xef\xbb\xbf"), shape)

    def weights(self) -> "Weights":
        files = {"model.safetensors"}
        if not self.has("model.safetensors") and self.has("model.safetensors.index.json"):
            files = set(self.read("model.safetensors.index.json", _Index).weight_map.values())
        return Weights([self.folder / Path(file).name for file in sorted(files)])


class Weights:
    """Hands out each stored tensor once, so that `finish` can tell that none was overlooked."""

    def __init__(self, files: list[Path]) -> None:
        self._left = {name: (path, start, s) for path in files for name, start, s in _read_index(path)}

    def __contains__(self, source: str) -> bool:
        return source in self._left

    def take(self, source: str, name: str, *shape: int, group: int = 1) -> Tensor:
        """Read `source` as `name`, in pieces that are whole multiples of `group` rows."""
        if source not in self._left:
            raise cannot_convert(f"it lacks the weights {source}")
        path, start, stored = self._left.pop(source)
        if stored.dtype not in _DTYPES:
            raise cannot_convert(f"its weights are stored as {stored.dtype}")
        size = math.prod(shape) * np.dtype(_DTYPES[stored.dtype]).itemsize
        if stored.shape != shape or stored.data_offsets[1] - stored.data_offsets[0] != size:
            raise damaged(path.name, f"disagrees with config.json about the size of {source}")
        return Tensor(name, shape, partial(_rows, path, start, stored, group))

    def finish(self, *unused: str) -> None:
        """`unused` are parts of the names of tensors that play no part in inference."""
        for source in self._left:
            if not any(part in source for part in unused):
                raise cannot_convert(f"it has weights of an unknown kind ({source})")


def _parse(file: str, data: bytes, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_json(data)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise damaged(file, f"has no valid {place}" if place else "is damaged") from error


def _read_index(path: Path) -> Iterator[tuple[str, int, _Stored]]:
    if not path.is_file():
        raise damaged(path.name, "is missing")
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(_LARGEST_INDEX, size):
            raise damaged(path.name, "is damaged")
        index = _parse(path.name, file.read(length), dict[str, _Stored])
    index.pop("__metadata__", None)
    for name, stored in index.items():
        if 8 + length + stored.data_offsets[1] > size:
            raise damaged(path.name, "is cut short")
        yield name, 8 + length + stored.data_offsets[0], stored


def _rows(path: Path, start: int, stored: _Stored, group: int) -> Iterator[Rows]:
    count, *rest = stored.shape
    width = math.prod(rest)
    step = max(1, _VALUES_AT_ONCE // (width * group)) * group
    with path.open("rb") as file:
        file.seek(start)
        for first in range(0, count, step):
            values = np.fromfile(file, _DTYPES[stored.dtype], min(step, count - first) * width)
            if stored.dtype == "BF16":  # The upper half of a float32.
                values = (values.astype(np.uint32) << 16).view(np.float32)
            yield values.astype(np.float32, copy=False).reshape(-1, *rest)
