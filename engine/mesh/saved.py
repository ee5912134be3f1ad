"""The mesh folder's files: private, written whole or not at all, and marked with a format version."""

import logging
from pathlib import Path
from typing import TypeVar

from engine.core.errors import VersionMismatch
from engine.core.files import write_private
from engine.core.frozen import Frozen
from engine.mesh.keys import Malformed, parse

FORMAT = 1
log = logging.getLogger(__name__)


class Versioned(Frozen):
    format: int = FORMAT


Saved = TypeVar("Saved", bound=Versioned)


def read(path: Path, kind: type[Saved]) -> Saved | None:
    """`None` if there is no such file, or if it was damaged and has been set aside."""
    if not path.exists():
        return None
    data = path.read_bytes()
    try:
        if parse(Versioned, data).format > FORMAT:
            raise VersionMismatch(f"{path} was written by a newer Mesh Console. Update this computer.")
        return parse(kind, data)
    except Malformed:
        set_aside(path)
        return None


def write(path: Path, record: Versioned) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(path, record.model_dump_json())


def set_aside(path: Path) -> None:
    log.warning(
        "%s cannot be used, and is kept as %s.", path, path.replace(path.with_suffix(".damaged")).name
    )
