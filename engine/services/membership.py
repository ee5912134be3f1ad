"""This computer's place in its mesh: joining, inviting, sharing, and the status that others read."""

from collections.abc import Callable, Sequence
from pathlib import Path

from engine.core.feed import Feed
from engine.core.model import HostedModel
from engine.core.settings import Settings
from engine.mesh.invite_code import find_invite
from engine.mesh.ledger import WEEK
from engine.mesh.mesh import Mesh
from engine.mesh.roster import Roster
from engine.mesh.router import Router
from engine.services.views import Invitation, MeshModel, MeshStatus


class Membership:
    def __init__(
        self,
        folder: Path,
        settings: Settings,
        models: Callable[[], Sequence[HostedModel]],
        on_change: Callable[[], None],
    ) -> None:
        self._invite_page = settings.invite_page
        self._on_change = on_change
        self._parked: str | None = None
        self.mesh = Mesh(folder, settings.name, models, settings.relays, on_change=self._publish)
        self.router = Router(self.mesh)
        self.status = Feed(self._status(self.mesh.roster))

    async def current(self) -> MeshStatus:
        """While offline nothing draws the roster by itself, and the load would be stale."""
        self.mesh.refresh()
        return self.status.latest

    async def models(self) -> list[MeshModel]:
        offers = self.mesh.offers(local=False)
        return [
            MeshModel(**info.model_dump(), nodes=tuple(o.node for o in offers if o.info.name == info.name))
            for info in self.router.models()
        ]

    async def invite(self, uses: int | None, expires_in: float | None, mesh_name: str) -> Invitation:
        if not self.mesh.roster.mesh_id:
            self.mesh.create(mesh_name)
        invite = await self.mesh.invite(uses, WEEK if expires_in is None else expires_in)
        return Invitation.of(invite, self._invite_page)

    async def invites(self) -> list[Invitation]:
        return [Invitation.of(invite, self._invite_page) for invite in self.mesh.invites()]

    def set_sharing(self, enabled: bool) -> None:
        self.mesh.share(self.mesh.roster.sharing.model_copy(update={"enabled": enabled}))

    async def park(self, link: str) -> None:
        """Keep a link that was opened until the Join page asks for it. A link never joins by itself."""
        find_invite(link)
        self._parked = link

    async def take_parked(self) -> str | None:
        link, self._parked = self._parked, None
        return link

    def _publish(self, roster: Roster) -> None:
        self.status.publish(self._status(roster))
        self._on_change()

    def _status(self, roster: Roster) -> MeshStatus:
        me = roster.me
        return MeshStatus(**dict(roster), id=me.id, name=me.name, load=me.load, models=self.router.models())
