"""Ed25519 keys, and records that carry their signer's signature."""

import secrets
from typing import Annotated, TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, ValidationError

from engine.core.frozen import Frozen

KeyId = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Record = TypeVar("Record", bound=Frozen)


class Malformed(Exception):
    """Data from outside breaks the protocol. The message never quotes it, since it may hold a prompt."""


def parse(kind: type[Record], text: str | bytes) -> Record:
    try:
        return kind.model_validate_json(text)
    except ValidationError:
        raise Malformed(f"not a valid {kind.__name__}") from None


class Signed(Frozen):
    """A record as the JSON that was signed, so fields from a later release survive being passed on."""

    body: str
    signer: KeyId
    signature: bytes = Field(min_length=64, max_length=64)

    def open(self, kind: type[Record]) -> Record:
        verify(self.signer, self.signature, kind.__name__, self.body)
        return parse(kind, self.body)


class Key:
    """A private key. Its `id` is the public half, in the form that iroh gives an endpoint's id."""

    def __init__(self, secret: bytes | None = None) -> None:
        self.secret = secret or secrets.token_bytes(32)
        self._key = Ed25519PrivateKey.from_private_bytes(self.secret)
        self.id = self._key.public_key().public_bytes_raw().hex()

    def signature(self, purpose: str, text: str) -> bytes:
        return self._key.sign(_message(purpose, text))

    def sign(self, record: Frozen) -> Signed:
        body = record.model_dump_json(exclude_defaults=True)
        return Signed(body=body, signer=self.id, signature=self.signature(type(record).__name__, body))


def verify(signer: str, signature: bytes, purpose: str, text: str) -> None:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(signer)).verify(signature, _message(purpose, text))
    except (InvalidSignature, ValueError):
        raise Malformed(f"a forged {purpose}") from None


def _message(purpose: str, text: str) -> bytes:
    """The purpose keeps a signature on one kind of record from passing for another kind."""
    return f"mesh-console {purpose}\n{text}".encode()
