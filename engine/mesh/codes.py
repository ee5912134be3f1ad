"""Bytes as a code that people pass around: checksummed, and found again inside any pasted text."""

import base64
import hashlib
import re

from engine.core.errors import TooLarge

MAX_PASTE = 100_000
_GROUP_BYTES, _GROUP_LETTERS, _CHECKSUM = 5, 8, 4
# What mail and chat apps put into a long word: line breaks, quote marks, soft hyphens, zero-width spaces.
_INSERTED = re.compile(r"[\s>\u00ad\u200b-\u200f\u2060\ufeff]+")


def encode(prefix: str, payload: bytes) -> str:
    """The code states its own length and has no spare bits, so a change to any letter is noticed."""
    body = len(payload).to_bytes(2) + payload
    body += bytes(-(len(body) + _CHECKSUM) % _GROUP_BYTES)
    return prefix + base64.b32encode(body + _checksum(body)).decode().lower()


def find(prefix: str, text: str) -> bytes | None:
    """The payload of the first intact code in `text`."""
    if len(text) > MAX_PASTE:
        raise TooLarge(f"That is more than {MAX_PASTE:,} characters. Paste only the part with the code.")
    joined = _INSERTED.sub("", text)
    # A phone capitalises the first letter. A code opens with its length, whose top bits are the `a`.
    for match in re.finditer(rf"(?i:{prefix})(?=(a[a-z2-7]{{7,1000}}))", joined):
        letters = match[1].upper()
        size = int.from_bytes(base64.b32decode(letters[:_GROUP_LETTERS])[:2])
        length = -(-(2 + size + _CHECKSUM) // _GROUP_BYTES) * _GROUP_LETTERS
        if length <= len(letters):
            data = base64.b32decode(letters[:length])
            if data[-_CHECKSUM:] == _checksum(data[:-_CHECKSUM]):
                return data[2 : 2 + size]
    return None


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_CHECKSUM]
