"""An invite's token: who to dial, where, and the secret to show them. It says nothing about the mesh."""

import hashlib
import io
from dataclasses import dataclass, field
from ipaddress import ip_address

from engine.core.errors import BadInvite, VersionMismatch
from engine.mesh import codes
from engine.mesh.address import Address, join_socket, split_socket

SECRET_BYTES = 16
_PREFIX, _FORMAT = "mc", 1
_MAX_SOCKETS = 5
_NOT_AN_INVITE = "That is not a whole invite. Copy all of the link or code again, or ask for a new one."


@dataclass(frozen=True)
class InviteCode:
    node_id: str
    secret: bytes = field(repr=False)
    address: Address

    @property
    def id(self) -> str:
        return invite_id(self.secret)

    @property
    def token(self) -> str:
        sockets = [split_socket(socket) for socket in self.address.sockets[:_MAX_SOCKETS]]
        parts = [bytes([_FORMAT]), bytes.fromhex(self.node_id), self.secret, bytes([len(sockets)])]
        parts += [bytes([len(host.packed)]) + host.packed + port.to_bytes(2) for host, port in sockets]
        return codes.encode(_PREFIX, b"".join(parts) + self.address.relay.encode())


def invite_id(secret: bytes) -> str:
    """Names an invite without giving its secret away."""
    return hashlib.sha256(secret).hexdigest()[:12]


def find_invite(text: str) -> InviteCode:
    """Read the invite in a link of any form, a bare code, or a message that holds either."""
    payload = codes.find(_PREFIX, text)
    if not payload:
        raise BadInvite(_NOT_AN_INVITE)
    if payload[0] > _FORMAT:
        raise VersionMismatch("This invite is from a newer Mesh Console. Update this computer, then join.")
    read = io.BytesIO(payload[1:]).read
    try:
        node_id, secret = read(32).hex(), read(SECRET_BYTES)
        sockets = [
            join_socket(ip_address(read(read(1)[0])), int.from_bytes(read(2))) for _ in range(read(1)[0])
        ]
        return InviteCode(node_id, secret, Address(sockets=tuple(sockets), relay=read().decode()))
    except (IndexError, ValueError):
        raise BadInvite(_NOT_AN_INVITE) from None
