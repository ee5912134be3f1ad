"""One running instance for each home folder, and how a command finds it."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from filelock import FileLock, Timeout

from engine.core.errors import Busy, Unavailable
from engine.core.files import write_private
from engine.core.paths import Home

_START_SECONDS = 60


class Address(NamedTuple):
    url: str
    api_url: str
    dashboard: bool


@contextmanager
def claim(home: Home) -> Iterator[None]:
    """Hold the home folder, or raise `Busy`. The system frees the lock when a process is killed."""
    home.create()
    lock = FileLock(home.lock, thread_local=False)
    try:
        # A command that only looks at the lock holds it for an instant.
        lock.acquire(timeout=0.2, poll_interval=0.02)
    except Timeout:
        raise Busy("Mesh Console is already running. Use that one, or run `mesh-console stop`.") from None
    try:
        home.address.unlink(missing_ok=True)
        yield
    finally:
        home.address.unlink(missing_ok=True)
        lock.release()


def is_claimed(home: Home) -> bool:
    if not home.root.is_dir():
        return False
    try:
        with FileLock(home.lock, blocking=False):
            return False
    except Timeout:
        return True


def announce(home: Home, address: Address) -> None:
    write_private(home.address, json.dumps(address._asdict()))


def find(home: Home) -> Address | None:
    """The running instance, waiting for one that is starting.

    The lock is asked first: after a kill, any program may be listening at the address that was left.
    """
    deadline = time.monotonic() + _START_SECONDS
    while is_claimed(home):
        with suppress(FileNotFoundError):
            return Address(**json.loads(home.address.read_bytes()))
        if time.monotonic() > deadline:
            raise Busy(f"Mesh Console is starting but does not listen yet. See {home.logs} if this lasts.")
        time.sleep(0.05)
    return None


def require(home: Home) -> Address:
    if (address := find(home)) is None:
        raise Unavailable("Mesh Console is not running. Run `mesh-console` to start it.")
    return address


def owner_token(home: Home) -> str:
    """Read the owner's token, which the first start makes."""
    if home.owner_token.exists() and (token := home.owner_token.read_text(encoding="utf-8").strip()):
        return token
    token = secrets.token_urlsafe(32)
    write_private(home.owner_token, token)
    return token
