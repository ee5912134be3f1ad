"""What a person can do with a mesh. Call it on the engine's loop; `roster` may be read from any thread."""

import re
import time
from collections.abc import Iterable

from engine.core.errors import BadInvite, BadRequest, Conflict, NeedsConsent, NotFound, PeerLost
from engine.mesh.cards import Entry
from engine.mesh.directory import allows
from engine.mesh.invite_code import InviteCode, find_invite
from engine.mesh.joining import NO_ANSWER, knock
from engine.mesh.keys import Malformed
from engine.mesh.ledger import WEEK, check_limits
from engine.mesh.node import SHARING_LOST, Node
from engine.mesh.roster import Invite, Sharing
from engine.mesh.seat import Seat

JOIN_SECONDS = 10.0


class Mesh(Node):
    """No endpoint is opened, and iroh is not imported, until the person invites or joins."""

    def create(self, name: str = "") -> None:
        """Found a mesh that this computer's owner owns."""
        if self._seat:
            raise Conflict(f"This computer is in {self.roster.mesh_name}. Leave it before starting another.")
        seat = Seat.found(
            self._seat_file, self._identity, name.strip() or f"{self.name}'s mesh", self._profile()
        )
        seat.save()
        self._seat, self._notice = seat, ""
        self.refresh()

    async def resume(self) -> None:
        """Go back online after a restart, if this computer was online in a mesh before."""
        async with self._changing:
            if self._seat and self._seat.port:
                self._enter(await self._online(), self._seat)

    async def invite(self, uses: int | None = None, expires_in: float = WEEK) -> Invite:
        check_limits(uses, expires_in)
        async with self._changing:
            if self._seat:
                self._seat.directory.require_inviter(self._identity)
            presence = await self._online()
            await presence.endpoint.find_relay()
            presence.check_address()
            if self._seat is None:
                self.create()
            seat = self._require_seat()
            self._enter(presence, seat)
            invite = seat.ledger.issue(self.node_id, presence.address, uses, expires_in, time.time())
            seat.save()
            return invite

    def invites(self) -> tuple[Invite, ...]:
        """This computer's invites that can still be used."""
        return self._seat.ledger.open_invites(time.time()) if self._seat else ()

    def revoke(self, invite_id: str) -> None:
        self._require_seat().ledger.revoke(invite_id)
        self._save()

    async def join(
        self, text: str, share: bool = True, switch: bool = False, seconds: float = JOIN_SECONDS
    ) -> None:
        """Join by an invite in any form. Nothing changes unless the inviter says yes."""
        code = find_invite(text)
        if code.node_id == self.node_id:
            raise BadInvite("This computer made that invite. Paste it on the computer that should join.")
        async with self._changing:
            if self._seat and self._seat.joined_by == code.id:
                # A start script gives the same invite every time, long after it has expired.
                self._enter(await self._online(), self._seat)
            elif not (self._network and code.node_id in self._network.links):
                try:
                    await self._redeem(code, share, switch, seconds)
                finally:
                    if self._network is None:
                        await self._offline()
            self.share(self._host.sharing.model_copy(update={"enabled": share}))
        if self._network:
            await self._network.settle([code.node_id], seconds / 4)
        await self.settle()
        self.refresh()

    async def leave(self) -> None:
        async with self._changing:
            self._seat_file.unlink(missing_ok=True)
            self._seat = None
            try:
                if self._presence:
                    await self._presence.exit(farewell=True)
            finally:
                await self._offline()

    async def close(self) -> None:
        """Go offline but stay a member. This must run before the loop stops."""
        async with self._changing:
            await self._tasks.cancel()
            self._save_quietly()
            await self._offline()

    def share(self, sharing: Sharing) -> None:
        self._host.sharing = sharing
        if self._notice == SHARING_LOST:
            self._notice = ""
        self.refresh()
        self._save()

    def remove(self, node_id: str) -> None:
        """Put a member out. Every open invite of the mesh is void from then on."""
        if self._entry(node_id).id == self.node_id:
            raise BadRequest("This computer cannot remove itself. Leave the mesh instead.")
        self._amend(remove=[node_id])

    def set_inviters(self, node_ids: Iterable[str] | None) -> None:
        """Who may invite besides the owner; `None` is every member."""
        self._amend(inviters=None if node_ids is None else frozenset(self._entry(id).id for id in node_ids))

    def set_allowed_owners(self, owner_ids: Iterable[str] | None) -> None:
        """Admit only these people's computers, and remove all others; `None` lifts the limit."""
        owners = None if owner_ids is None else frozenset(owner.strip().lower() for owner in owner_ids)
        if not all(re.fullmatch("[0-9a-f]{64}", owner) for owner in owners or ()):
            raise BadRequest("An owner's key is 64 letters and digits. Copy it from their computer again.")
        self._amend(allowed_owners=owners)

    def hand_over(self, node_id: str) -> None:
        """Make that member's owner the owner of the mesh. No secret travels."""
        terms = self._require_seat().directory.charter.terms
        owners = terms.allowed_owners
        self._amend(
            owner=self._entry(node_id).card.owner,
            allowed_owners=None if owners is None else owners | {terms.owner},
        )

    def export_key(self) -> str:
        """The owner's key as a code. Whoever has it owns every mesh that this person owns."""
        return self._identity.backup()

    def import_key(self, text: str) -> None:
        identity = self._identity.restored(text)
        if self._seat and identity.owner.id != self._identity.owner.id:
            terms = self._seat.directory.charter.terms
            if terms.owner == self._identity.owner.id:
                raise Conflict(
                    "This computer's present key owns its mesh. Hand the mesh over or leave it first."
                )
            if not allows(terms, identity.owner.id):
                raise Conflict("This mesh does not allow that key. Ask its owner to allow it first.")
        identity.save(self._identity_file)
        self._identity = identity
        if self._seat:
            self._seat.membership.identity = identity
        self.refresh()

    async def _redeem(self, code: InviteCode, share: bool, switch: bool, seconds: float) -> None:
        old = self._seat
        needs_consent = old is not None and bool(old.membership.others) and not switch
        question = NeedsConsent(
            f"Joining leaves {self.roster.mesh_name}; your chats stay. Confirm to switch."
        )
        if old and needs_consent and code.node_id not in old.membership.others:
            raise question
        presence = await self._online()
        welcome = await knock(presence.endpoint, presence.lan, self._identity, code, seconds)
        profile = self._profile() if share else self._profile().model_copy(update={"models": (), "spare": ()})
        try:
            seat = Seat.take(self._seat_file, self._identity, welcome, profile)
        except Malformed:
            raise PeerLost(NO_ANSWER) from None
        moving = old is not None and old.directory.charter.mesh_id != seat.directory.charter.mesh_id
        if moving and needs_consent:
            raise question
        if old and not moving:
            seat.keep(old)
        seat.port, seat.joined_by = presence.endpoint.port, code.id
        seat.save()
        # From here the join has happened, so a cancellation must not leave it half done.
        self._seat, self._notice = seat, ""
        self._host.sharing = self._host.sharing.model_copy(update={"enabled": share})
        self._save_quietly()
        try:
            await presence.exit(farewell=moving)
        finally:
            self._enter(presence, seat).hint(code.node_id, code.address)

    def _amend(self, remove: Iterable[str] = (), **changes: object) -> None:
        seat = self._require_seat()
        terms = seat.directory.charter.terms.model_copy(update=changes)
        seat.membership.learn(seat.directory.amend(self._identity.owner, terms, remove))
        if self._network:
            self._network.poke()
        self.refresh()
        self._save()

    def _entry(self, node_id: str) -> Entry:
        entry = self._require_seat().directory.entries.get(node_id)
        if entry is None or entry.card.left:
            raise NotFound("No member has that id. Pick one from the list of members.")
        return entry

    def _require_seat(self) -> Seat:
        if self._seat is None:
            raise Conflict("This computer is in no mesh. Invite someone or join one first.")
        return self._seat
