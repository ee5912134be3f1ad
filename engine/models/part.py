"""A file in the middle of its download: which bytes are safely on disk, and their hash."""

import array
import hashlib
import os
import threading
from pathlib import Path

from engine.models.plan import RemoteFile

_SMALLEST_PIECE, _LARGEST_PIECE = 2 << 20, 64 << 20
_HASH_BLOCK, _HASH_STEP = 1 << 20, 32 << 20


class Part:
    """The file is cut into pieces that each fill from their start. A ledger beside it holds their counts.

    The ledger never grows and is written only after the bytes that it vouches for, so it stays true
    through a kill, a power cut or a full disk.
    """

    def __init__(self, file: RemoteFile, folder: Path) -> None:
        self.file = file
        self.target = folder / file.name
        self._path = folder / f"{file.name}.part"
        self._ledger = folder / f"{file.name}.ledger"
        self._step = step = min(max(-(-file.size // 32), _SMALLEST_PIECE), _LARGEST_PIECE)
        self.pieces = [range(start, min(start + step, file.size)) for start in range(0, file.size, step)]
        self.whole = self.target.is_file() and self.target.stat().st_size == file.size
        self.counts = [len(piece) for piece in self.pieces] if self.whole else self._read_ledger()
        self.hashed = 0
        self._hash = hashlib.sha256() if len(file.digest) == 64 else hashlib.sha1(b"blob %d\0" % file.size)
        self._writing = threading.Lock()

    @property
    def stored(self) -> int:
        return sum(self.counts)

    def first_gap(self, span: range) -> int:
        """The first missing byte of a run of whole pieces, or its end."""
        for index in range(span.start // self._step, -(-span.stop // self._step)):
            if self.counts[index] < len(self.pieces[index]):
                return self.pieces[index].start + self.counts[index]
        return span.stop

    def open(self) -> None:
        self.target.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        self._ledger.touch()
        self.checkpoint()

    def write(self, offset: int, data: bytearray) -> None:
        """`offset` must lie within what its piece already holds, or right after it."""
        with self._writing, self._path.open("r+b") as out:
            out.seek(offset)
            out.write(data)
            out.flush()
            step, end = self._step, offset + len(data)
            for index in range(offset // step, (end - 1) // step + 1):
                self.counts[index] = max(self.counts[index], min(end - index * step, step))

    def checkpoint(self) -> None:
        counts = array.array("Q", self.counts)
        with self._path.open("r+b") as data:
            os.fsync(data.fileno())
        with self._ledger.open("r+b") as ledger:
            ledger.write(counts.tobytes())
            ledger.truncate()

    def hash_more(self) -> None:
        """Follows the download while its bytes are still cached, so little is left to check at the end."""
        end = min(self.first_gap(range(self.file.size)), self.hashed + _HASH_STEP)
        with self._path.open("rb", buffering=0) as data:
            data.seek(self.hashed)
            while self.hashed < end and (block := data.read(min(_HASH_BLOCK, end - self.hashed))):
                self._hash.update(block)
                self.hashed += len(block)
        self.hashed = end

    def finish(self) -> bool:
        """Give the file its real name if its hash is right, and otherwise throw it away."""
        self.whole = self._hash.hexdigest() == self.file.digest
        if self.whole:
            self._path.replace(self.target)
        self._path.unlink(missing_ok=True)
        self._ledger.unlink()
        return self.whole

    def _read_ledger(self) -> list[int]:
        try:
            counts, length = array.array("Q", self._ledger.read_bytes()), self._path.stat().st_size
            pairs = zip(self.pieces, counts, strict=True)
            return [max(0, min(count, len(piece), length - piece.start)) for piece, count in pairs]
        except (FileNotFoundError, ValueError):
            return [0] * len(self.pieces)
