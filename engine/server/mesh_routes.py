"""The routes for invites, members and the mesh's status."""

from fastapi import APIRouter
from starlette.responses import StreamingResponse

from engine.mesh.roster import Sharing
from engine.server import bodies, sse
from engine.services.engine import Engine
from engine.services.views import Invitation, MeshStatus


def mesh_routes(engine: Engine) -> APIRouter:
    routes = APIRouter()
    membership, mesh = engine.membership, engine.membership.mesh

    @routes.post("/app/invite")
    async def invite(body: bodies.NewInvite | None = None) -> Invitation:
        """Make an invite, by default for any number of people and 7 days. `expires_in` is in seconds."""
        return await engine.node.invite(body.uses, body.expires_in) if body else await engine.node.invite()

    @routes.get("/app/invites")
    async def invites() -> list[Invitation]:
        """This computer's invites that can still be used."""
        return await membership.invites()

    @routes.delete("/app/invites/{invite_id}", status_code=204)
    async def revoke(invite_id: str) -> None:
        """Revoke an invite."""
        mesh.revoke(invite_id)

    @routes.get("/app/pending_invite")
    async def pending_invite() -> bodies.ParkedInvite:
        """Read the parked link, once. `token` is `null` when there is none."""
        return bodies.ParkedInvite(token=await membership.take_parked())

    @routes.post("/app/pending_invite", status_code=204)
    async def park_invite(body: bodies.ParkedInvite) -> None:
        """Park an invite link for the Join page."""
        await membership.park(body.token or "")

    @routes.delete("/app/members/{node_id}", status_code=204)
    async def remove_member(node_id: str) -> None:
        """Put a member out of the mesh. Only its owner can."""
        mesh.remove(node_id)

    @routes.post("/app/members/{node_id}/hand_over", status_code=204)
    async def hand_over(node_id: str) -> None:
        """Make that member's person the owner of the mesh."""
        mesh.hand_over(node_id)

    @routes.post("/app/inviters", status_code=204)
    async def set_inviters(body: bodies.Ids) -> None:
        """Say which members may invite besides the owner; `null` is everyone."""
        mesh.set_inviters(body.ids)

    @routes.post("/app/allowed_owners", status_code=204)
    async def set_allowed_owners(body: bodies.Ids) -> None:
        """Admit only these people's computers, and remove all others; `null` lifts the limit."""
        mesh.set_allowed_owners(body.ids)

    @routes.post("/app/key/export")
    async def export_key() -> bodies.Key:
        """The owner's key, as a backup. Whoever has it owns this person's meshes."""
        return bodies.Key(key=mesh.export_key())

    @routes.post("/app/key/import", status_code=204)
    async def import_key(body: bodies.Key) -> None:
        """Make an exported key this computer's."""
        mesh.import_key(body.key)

    @routes.post("/app/sharing")
    async def share(body: bodies.Share) -> MeshStatus:
        """Set how much of this computer the other members get."""
        return await engine.node.share(Sharing(**dict(body)))

    @routes.get("/api/status")
    async def status() -> MeshStatus:
        """This node's `id`, its `peers`, the mesh's `models`, and the `load` here."""
        return await membership.current()

    @routes.get("/api/events")
    async def events(last_event_id: sse.LastEventId = "") -> StreamingResponse:
        """Stream the status, at once and at each change."""
        return sse.events(membership.status, "status", last_event_id)

    return routes
