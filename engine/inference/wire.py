"""What the engine and its worker say to each other, as pickles with a length before each.

Both ends are this program, on pipes that nobody else holds.
"""

import pickle
import struct
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from engine.core.deltas import Delta
from engine.core.errors import ConsoleError
from engine.core.model import ModelInfo, ModelKind
from engine.core.request import Request

LENGTH = struct.Struct("<I")
EXIT_SECONDS = 2.5
"""How long a worker may spend saving chats once its input has closed."""
_FLUSH_SECONDS = 0.03


@dataclass(frozen=True)
class Load:
    """The first message to a worker. Its answer has ticket 0."""

    name: str
    path: Path
    kind: ModelKind
    parameters: int
    context: int
    """The longest conversation."""
    pool: int
    sequences: int
    batch: int
    threads: int
    gpu_layers: int
    shelf_bytes: int
    cache_dir: Path | None
    projector: Path | None
    draft: Path | None
    """A small model to guess with, or `path` itself for the model's own prediction head."""


@dataclass(frozen=True)
class Submit:
    ticket: int
    request: Request


@dataclass(frozen=True)
class Cancel:
    ticket: int


@dataclass(frozen=True)
class Forget:
    """Delete a chat's cache. It is answered with `Finished`."""

    ticket: int
    chat_id: str


Command = Submit | Cancel | Forget
Event = Delta | ConsoleError | ModelInfo


def frame(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


class Outbox:
    """Sends events in bunches. Waking the engine takes a core from the model, and costs more than a token."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self._events: list[tuple[int, Event]] = []
        self._flushed = 0.0
        self.urgent = False

    def send(self, *events: tuple[int, Event]) -> None:
        """At once, from any thread."""
        data = frame(events)
        with self._lock:
            self._pipe.write(data)
            self._pipe.flush()

    def add(self, ticket: int, deltas: Iterable[Delta]) -> None:
        self._events += [(ticket, delta) for delta in deltas]

    def fail(self, ticket: int, error: ConsoleError) -> None:
        self._events.append((ticket, error))

    def flush(self, *, unless_recent: bool = False) -> None:
        now = time.monotonic()
        if self._events and (self.urgent or not unless_recent or now - self._flushed >= _FLUSH_SECONDS):
            self.send(*self._events)
            self._events, self._flushed, self.urgent = [], now, False
