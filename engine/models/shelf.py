"""The library's own folder: one subfolder for each model, described by a record inside it."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from engine.core.errors import BadRequest, Busy
from engine.core.files import write_private
from engine.core.frozen import Frozen
from engine.core.model import ModelKind
from engine.models.entries import LocalModel
from engine.models.plan import Plan

_RECORD = "model.json"


class Record(Frozen):
    """Paths in it are relative to its folder, so that a home folder can be moved."""

    name: str
    ref: str
    plan: Plan | None = None
    linked: bool = False
    """Stands for the person's own file at `ref`."""
    sizes: dict[str, int] | None = None
    """The finished files, the model's first. None until all are there."""
    projector: str | None = None
    kind: ModelKind = "chat"

    def model(self, folder: Path) -> LocalModel | None:
        """None while a file is missing or cut short."""
        try:
            if not self.sizes or any((folder / name).stat().st_size != n for name, n in self.sizes.items()):
                return None
        except OSError:
            return None
        return LocalModel(
            name=self.name,
            ref=self.ref,
            path=folder / next(iter(self.sizes)),
            projector=folder / self.projector if self.projector else None,
            size=sum(self.sizes.values()),
            kind=self.kind,
            source="Mesh Console",
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_private(folder / _RECORD, self.model_dump_json(indent=1))


def records(shelf: Path) -> dict[Path, Record]:
    found = {}
    for path in sorted(shelf.glob(f"*/{_RECORD}")):
        with suppress(OSError, ValidationError):
            found[path.parent] = Record.model_validate_json(path.read_bytes())
    return found


@contextmanager
def claim(folder: Path, name: str) -> Iterator[None]:
    """Keep other tasks and processes, such as a command beside the running app, out of a model's folder."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder.parent / ".locks" / folder.name, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise Busy(f"{name} is being downloaded already, so wait for that or cancel it.") from None
    try:
        yield
    finally:
        lock.release()


def discard(folder: Path, name: str) -> None:
    """The record goes last, so whatever an interruption leaves is still listed and can be removed."""
    try:
        for path in sorted(folder.glob("*"), key=lambda path: path.name == _RECORD):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        folder.rmdir()
    except OSError as error:
        if error.errno != errno.ENOENT:
            raise BadRequest(
                f"{name} could not be removed ({error.strerror}), so unload it and try again."
            ) from error
