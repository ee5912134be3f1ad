"""Checks and prepares the text that a person gives to the engine."""

import os
from pathlib import Path

from engine.core.errors import BadRequest, TooLarge

MESSAGE_CHARACTERS = 1_000_000
NAME_CHARACTERS = 200
QUERY_CHARACTERS = 500
REFERENCE_CHARACTERS = 4096


def checked(text: str, what: str, limit: int) -> str:
    """Return `text`, or refuse it when it is blank, too long or not Unicode."""
    if len(text) > limit:
        raise TooLarge(f"The {what} has more than {limit:,} characters. Shorten it and try again.")
    if not text.strip():
        raise BadRequest(f"The {what} is empty. Type one and try again.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadRequest(f"The {what} has bytes that are not text. Send it as UTF-8.") from None
    return text


def portable(ref: str) -> str:
    """A path is made absolute, since the instance, now or after a restart, may run in another folder."""
    return str(Path(ref).absolute()) if os.path.lexists(ref) else ref
