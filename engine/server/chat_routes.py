"""The routes for chats and their turns."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import StreamingResponse

from engine.core.chats import Chat, History, Hit, Turn
from engine.server import bodies, sse
from engine.services.engine import Engine
from engine.services.turn import LiveTurn

_FRAME_TYPES = {"text": "response.output_text.delta", "reasoning": "response.reasoning_text.delta"}


def chat_routes(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/app")
    chats, turns = engine.chats, engine.turns

    @routes.post("/chat")
    async def chat(body: bodies.SendAndStream) -> StreamingResponse:
        """Send a message and stream its answer. Without `session_id` it goes to the active chat."""
        session_id = body.session_id or engine.states.latest.session_id or (await chats.create("")).id
        turn = await turns.send(session_id, body.text, body.model or "auto", body.edit)
        return sse.stream(_frames(turn), {"X-Session-Id": session_id})

    @routes.get("/search")
    async def search(q: str = "") -> list[Hit]:
        """Search all chats, archived ones too, ignoring case and accents."""
        return await chats.search(q)

    @routes.get("/sessions")
    async def sessions(archived: bool = False) -> list[Chat]:
        """The open chats, or the archived ones, the last used first."""
        return await chats.listing(archived)

    @routes.post("/sessions")
    async def create(body: bodies.NewChat | None = None) -> Chat:
        """Start a chat and make it the active one. The default workspace is a fresh folder."""
        return await chats.create((body and body.workspace) or "")

    @routes.delete("/sessions/{session_id}", status_code=204)
    async def delete(session_id: str) -> None:
        """Delete a chat, with its search entries and its cached prompts."""
        await chats.delete(session_id)

    @routes.get("/sessions/{session_id}/history")
    async def history(session_id: str, limit: Annotated[int | None, Query(ge=0)] = None) -> History:
        """The current branch, or its last `limit` messages."""
        return await chats.history(session_id, limit)

    @routes.post("/sessions/{session_id}/activate")
    async def activate(session_id: str) -> Chat:
        """Make this the chat that reopens."""
        return await chats.activate(session_id)

    @routes.post("/sessions/{session_id}/rename")
    async def rename(session_id: str, body: bodies.Title) -> Chat:
        """Change the title."""
        return await chats.rename(session_id, body.title)

    @routes.post("/sessions/{session_id}/archive")
    async def archive(session_id: str) -> Chat:
        """Move a chat to the archive."""
        return await chats.set_archived(session_id, True)

    @routes.post("/sessions/{session_id}/restore")
    async def restore(session_id: str) -> Chat:
        """Bring a chat back from the archive. Writing in it does so too."""
        return await chats.set_archived(session_id, False)

    @routes.post("/sessions/{session_id}/reach")
    async def reach(session_id: str, body: bodies.Reach) -> Chat:
        """Let the chat's history go to the present mesh, or keep it on this computer."""
        return await chats.set_reach(session_id, body.mesh)

    @routes.post("/sessions/{session_id}/branch")
    async def branch(session_id: str, body: bodies.Branch) -> Chat:
        """Make the newest branch through an entry the current one."""
        return await chats.show_branch(session_id, body.entry_id)

    @routes.post("/sessions/{session_id}/messages", status_code=202)
    async def send(session_id: str, body: bodies.Send) -> Turn:
        """Send a message without waiting for its answer. `edit` names a message to branch off beside."""
        return (await turns.send(session_id, body.text, body.model or "auto", body.edit)).snapshot()

    @routes.post("/sessions/{session_id}/retry", status_code=202)
    async def retry(session_id: str, body: bodies.Retry) -> Turn:
        """Write another answer beside an earlier one."""
        return (await turns.retry(session_id, body.entry_id, body.model or "auto")).snapshot()

    @routes.get("/sessions/{session_id}/turn")
    async def turn(session_id: str, after: int = -1, timeout: bodies.Wait = 0) -> Turn | None:
        """The running turn once its `version` is past `after`, or `null` if none is running."""
        return await turns.wait(session_id, after, timeout)

    @routes.post("/sessions/{session_id}/stop", status_code=204)
    async def stop(session_id: str) -> None:
        """End the running turn and keep what it has written."""
        await turns.stop(session_id)

    return routes


async def _frames(turn: LiveTurn) -> AsyncIterator[str]:
    async for piece in turn.follow():
        yield sse.frame({"type": _FRAME_TYPES[piece.type], "delta": piece.text})
    answer = turn.snapshot().answer
    ending = (
        {"type": "error", **answer.error.model_dump()} if answer.error else {"type": "response.completed"}
    )
    yield sse.frame({**ending, "session_id": turn.session_id, "answer": answer.model_dump(mode="json")})
    yield sse.DONE
