"""This computer's two keys: one names the computer, the other the person who owns it."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from engine.core.errors import BadRequest
from engine.mesh import codes, saved
from engine.mesh.keys import Key, verify

_BACKUP_PREFIX = "ownerkey"
_VOUCH = "Vouch"


class _Keys(saved.Versioned):
    node: bytes = Field(min_length=32, max_length=32)
    owner: bytes = Field(min_length=32, max_length=32)


@dataclass(frozen=True)
class Identity:
    node: Key
    owner: Key

    @staticmethod
    def load(path: Path) -> "Identity | None":
        keys = saved.read(path, _Keys)
        return Identity(Key(keys.node), Key(keys.owner)) if keys else None

    @staticmethod
    def create(path: Path) -> "Identity":
        identity = Identity(Key(), Key())
        identity.save(path)
        return identity

    def save(self, path: Path) -> None:
        saved.write(path, _Keys(node=self.node.secret, owner=self.owner.secret))

    def vouch(self) -> bytes:
        """The owner's word that this computer is theirs."""
        return self.owner.signature(_VOUCH, self.node.id)

    def backup(self) -> str:
        """The owner's key alone: two computers must never share a node key."""
        return codes.encode(_BACKUP_PREFIX, self.owner.secret)

    def restored(self, backup: str) -> "Identity":
        secret = codes.find(_BACKUP_PREFIX, backup)
        if secret is None or len(secret) != 32:
            raise BadRequest(f"That is not a whole key backup. Copy all of it, from `{_BACKUP_PREFIX}` on.")
        return Identity(self.node, Key(secret))


def check_vouch(owner: str, vouch: bytes, node: str) -> None:
    verify(owner, vouch, _VOUCH, node)
