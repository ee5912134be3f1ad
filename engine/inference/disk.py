"""Files that hold the owner's computed prompts from one run to the next.

A file is named `<model>-<chat>-<random>.kv`. It holds a checksum of the rest, six little-endian 32-bit
numbers (tokens, shared, stem, exact, floor, bytes of chat id), the chat's id, the tokens and llama.cpp's
state. The model key covers this layout, so a change of it only has to change `_LAYOUT`.
"""

import mmap
import os
import secrets
import shutil
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import xxhash

_LAYOUT = 1
HEADER = struct.Struct("<6I")
_CHECKSUM_BYTES = 8
_NO_CHAT = "none"
_NO_CHAT_SECONDS = 24 * 3600
_MOST_BYTES = 8 << 30
_MOST_FILES = 512
_SHARE_OF_FREE_DISK = 0.2


def model_key(model: Path, build: str) -> str:
    status = model.stat()
    return _key(repr((_LAYOUT, str(model.resolve()), status.st_size, status.st_mtime_ns, build)))


def files_of(folder: Path, model: str) -> Iterator[Path]:
    return folder.glob(f"{model}-*.kv")


def new_path(folder: Path, model: str, chat_id: str) -> Path:
    return folder / f"{model}-{_key(chat_id) if chat_id else _NO_CHAT}-{secrets.token_hex(8)}.kv"


def write(path: Path, *parts: bytes | memoryview) -> None:
    """A file that a crash cuts short fails its checksum, so it needs no temporary name."""
    checksum = xxhash.xxh3_64()
    for part in parts:
        checksum.update(part)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not trim(path.parent, sum(map(len, parts))):
        return
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(checksum.digest())
        file.writelines(parts)


def read(path: Path, *, verify: bool) -> memoryview:
    """What `write` was given, mapped rather than copied. Raises `OSError` or `ValueError` if damaged."""
    with path.open("rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if verify and xxhash.xxh3_64_digest(data[_CHECKSUM_BYTES:]) != data[:_CHECKSUM_BYTES]:
        raise ValueError("wrong checksum")
    return data[_CHECKSUM_BYTES:]


def remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def forget_chat(folder: Path, chat_id: str) -> None:
    """Delete what any model has kept of a chat."""
    for path in folder.glob(f"*-{_key(chat_id)}-*.kv"):
        remove(path)


def trim(folder: Path, needed: int = 0) -> bool:
    """Delete expired files, then the least recently used until `needed` more bytes fit, if they can."""
    files = []
    for path in folder.glob("*.kv"):
        with suppress(FileNotFoundError):  # Each model's worker trims this folder.
            status = path.stat()
            if f"-{_NO_CHAT}-" in path.name and status.st_mtime < time.time() - _NO_CHAT_SECONDS:
                remove(path)
            else:
                files.append((status.st_mtime, status.st_size, path))
    if not needed:
        return True
    used = sum(size for _, size, _ in files)
    room = min(_MOST_BYTES, _SHARE_OF_FREE_DISK * (shutil.disk_usage(folder).free + used)) - needed
    files.sort(reverse=True)
    while room >= 0 and (used > room or len(files) >= _MOST_FILES):
        _, size, path = files.pop()
        remove(path)
        used -= size
    return room >= 0


def _key(text: str) -> str:
    return xxhash.xxh3_128_hexdigest(text.encode(errors="replace"))
