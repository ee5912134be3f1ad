"""The routes for the node's lifecycle."""

import asyncio

from fastapi import APIRouter
from starlette.responses import StreamingResponse

from engine.core.errors import BadRequest, Unsupported
from engine.core.state import State
from engine.models.diagnose import Diagnosis, diagnose
from engine.server import bodies, sse
from engine.services.engine import Engine

_PRIVATE_ONLY = "This release has no public meshes."


def node_routes(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/app")
    node = engine.node

    @routes.get("/state")
    async def state(after: int = -1, timeout: bodies.Wait = 0) -> State:
        """The phase and all that goes with it. With `after`, it waits for an `event` past that one."""
        return await engine.states.wait(after, timeout)

    @routes.get("/events")
    async def events(last_event_id: sse.LastEventId = "") -> StreamingResponse:
        """Stream the state, at once and at each change."""
        return sse.events(engine.states, "phase", last_event_id)

    @routes.post("/diagnose")
    async def diagnosis() -> Diagnosis:
        """The `hardware`, the `recommended` model and the ranked `catalog`."""
        return await asyncio.to_thread(diagnose, engine.library)

    @routes.post("/host", status_code=202)
    async def host(body: bodies.Host) -> State:
        """Begin to download and load a model, in place of the hosted one."""
        if body.visibility == "public":
            raise Unsupported(f"{_PRIVATE_ONLY} Host with `visibility: private`, and invite people.")
        return await node.host(body.model, body.mesh_name or "", body.share)

    @routes.post("/join", status_code=202)
    async def join(body: bodies.Join) -> State:
        """Begin to join a mesh. `share` offers this computer's models, and `model` is one to host."""
        if body.public:
            raise Unsupported(f"{_PRIVATE_ONLY} Ask a friend for an invite, and join with that.")
        if body.token is None:
            raise BadRequest("There is no invite. Send the code or the link as `token`.")
        return await node.join(body.token, body.share, body.model or "", body.switch)

    @routes.post("/cancel")
    async def cancel() -> State:
        """Give up the download, load or join that is under way. A part download is kept."""
        return await node.cancel()

    @routes.post("/reset")
    async def reset() -> State:
        """Clear an error."""
        return await node.reset()

    @routes.post("/shutdown")
    async def shutdown() -> State:
        """Leave the mesh and unload the models. The app goes on running, and chats stay."""
        return await node.leave()

    return routes
