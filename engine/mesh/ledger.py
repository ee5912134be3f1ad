"""The invites that this computer has issued. It alone redeems them, so it can count their uses."""

import hmac
import secrets
from collections.abc import Iterable

from engine.core.errors import BadInvite, BadRequest, NotFound
from engine.core.frozen import Frozen
from engine.mesh.address import Address
from engine.mesh.invite_code import SECRET_BYTES, InviteCode, invite_id
from engine.mesh.roster import Invite

WEEK = 7 * 24 * 3600
MAX_LIFETIME = 3650 * 24 * 3600
MAX_INVITES = 1000


class Issued(Frozen):
    secret: bytes
    token: str
    expires_at: float
    uses: int | None
    used_by: frozenset[str] = frozenset()

    @property
    def invite(self) -> Invite:
        return Invite(
            id=invite_id(self.secret),
            token=self.token,
            expires_at=self.expires_at,
            uses_left=None if self.uses is None else self.uses - len(self.used_by),
        )


def check_limits(uses: int | None, expires_in: float) -> None:
    if uses is not None and uses < 1:
        raise BadRequest("An invite needs at least one use. Leave `uses` out for any number.")
    if not 0 < expires_in <= MAX_LIFETIME:
        raise BadRequest("An invite lasts more than no time and at most ten years. Choose a time between.")


class Ledger:
    """Spent and expired invites stay until room is needed, so that their holders are told why."""

    def __init__(self, issued: Iterable[Issued] = ()) -> None:
        self.issued = list(issued)

    def issue(self, node: str, address: Address, uses: int | None, expires_in: float, now: float) -> Invite:
        if len(self.issued) >= MAX_INVITES:
            self.issued = [issued for issued in self.issued if _is_open(issued, now)]
        if len(self.issued) >= MAX_INVITES:
            raise BadRequest(f"This computer has {MAX_INVITES:,} open invites. Withdraw some first.")
        code = InviteCode(node, secrets.token_bytes(SECRET_BYTES), address)
        self.issued.append(
            Issued(secret=code.secret, token=code.token, expires_at=now + expires_in, uses=uses)
        )
        return self.issued[-1].invite

    def open_invites(self, now: float) -> tuple[Invite, ...]:
        return tuple(issued.invite for issued in self.issued if _is_open(issued, now))

    def revoke(self, id: str) -> None:
        remaining = [issued for issued in self.issued if issued.invite.id != id]
        if len(remaining) == len(self.issued):
            raise NotFound("This computer issued no such invite. Only its issuer can withdraw one.")
        self.issued = remaining

    def check(self, secret: bytes, node: str, has_left: bool, now: float) -> Issued:
        """A computer whose welcome was lost on the way may use its invite again."""
        issued = next((issued for issued in self.issued if hmac.compare_digest(issued.secret, secret)), None)
        if issued is None:
            raise BadInvite("This invite was withdrawn or is not valid. Ask for a new one.")
        if now >= issued.expires_at:
            raise BadInvite("This invite has expired. Ask for a new one.")
        if not _is_open(issued, now) and (node not in issued.used_by or has_left):
            raise BadInvite("This invite has been used up. Ask for a new one.")
        return issued

    def spend(self, issued: Issued, node: str) -> None:
        if issued.uses is not None:
            spent = issued.model_copy(update={"used_by": issued.used_by | {node}})
            self.issued[self.issued.index(issued)] = spent


def _is_open(issued: Issued, now: float) -> bool:
    return now < issued.expires_at and (issued.uses is None or len(issued.used_by) < issued.uses)
