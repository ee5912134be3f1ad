"""The engine in a background thread, behind the synchronous protocol of `engine.client.protocol`."""

from collections.abc import Coroutine
from typing import Any

from engine.core.chats import Chat, History, Hit, Turn
from engine.core.paths import Home
from engine.core.settings import Settings
from engine.core.state import State
from engine.mesh.roster import Sharing
from engine.models.diagnose import Diagnosis, Option, assess, diagnose
from engine.models.entries import LocalModel, SearchHit, Usage
from engine.services.engine import Engine
from engine.services.thread import LoopThread
from engine.services.turn import LiveTurn
from engine.services.views import Invitation, MeshModel, MeshStatus
from engine.services.workers import Workers


class LocalConsole:
    def __init__(self, home: Home, settings: Settings, workers: Workers | None = None) -> None:
        self.thread = LoopThread()
        self._call, self._on_loop = self.thread.call, self.thread.apply
        try:
            self.engine = self._call(Engine.open(home, settings, workers))
        except BaseException:
            self.thread.close()
            raise
        self._mesh = self.engine.membership.mesh

    def close(self) -> None:
        try:
            self._call(self.engine.close())
        finally:
            self.thread.close()

    def state(self) -> State:
        return self.engine.states.latest

    def wait_state(self, after: int, timeout: float) -> State:
        return self._call(self.engine.states.wait(after, timeout))

    def host(self, model: str, mesh_name: str = "", share: bool | None = None) -> State:
        return self._call(self.engine.node.host(model, mesh_name, share))

    def join(self, token: str, share: bool = False, model: str = "", switch: bool = False) -> State:
        return self._call(self.engine.node.join(token, share, model, switch))

    def cancel(self) -> State:
        return self._call(self.engine.node.cancel())

    def reset(self) -> State:
        return self._call(self.engine.node.reset())

    def leave(self) -> State:
        return self._call(self.engine.node.leave())

    def diagnose(self) -> Diagnosis:
        return diagnose(self.engine.library)

    def library(self) -> list[LocalModel]:
        return self.engine.library.list()

    def usage(self) -> Usage:
        return self.engine.library.usage()

    def search_models(self, text: str) -> list[SearchHit]:
        return self._call(self.engine.library.search(text))

    def assess(self, ref: str) -> Option:
        return self._call(assess(self.engine.library, ref))

    def load_model(self, ref: str) -> MeshModel:
        return self._call(self.engine.node.load(ref))

    def unload_model(self, name: str) -> None:
        self._call(self.engine.hosting.unload(name))

    def remove_model(self, ref: str) -> None:
        self._call(self.engine.hosting.remove(ref))

    def attach(self, url: str, key: str = "", context: int | None = None) -> None:
        self._call(self.engine.node.attach(url, key, context))

    def mesh_status(self) -> MeshStatus:
        return self._call(self.engine.membership.current())

    def share(self, sharing: Sharing) -> MeshStatus:
        return self._call(self.engine.node.share(sharing))

    def invite(self, uses: int | None = None, expires_in: float | None = None) -> Invitation:
        return self._call(self.engine.node.invite(uses, expires_in))

    def invites(self) -> list[Invitation]:
        return self._call(self.engine.membership.invites())

    def revoke_invite(self, invite_id: str) -> None:
        self._on_loop(self._mesh.revoke, invite_id)

    def remove_member(self, node_id: str) -> None:
        self._on_loop(self._mesh.remove, node_id)

    def hand_over(self, node_id: str) -> None:
        self._on_loop(self._mesh.hand_over, node_id)

    def set_inviters(self, node_ids: list[str] | None) -> None:
        self._on_loop(self._mesh.set_inviters, node_ids)

    def set_allowed_owners(self, owner_ids: list[str] | None) -> None:
        self._on_loop(self._mesh.set_allowed_owners, owner_ids)

    def export_key(self) -> str:
        return self._on_loop(self._mesh.export_key)

    def import_key(self, key: str) -> None:
        self._on_loop(self._mesh.import_key, key)

    def pending_invite(self) -> str | None:
        return self._call(self.engine.membership.take_parked())

    def chats(self, archived: bool = False) -> list[Chat]:
        return self._call(self.engine.chats.listing(archived))

    def create_chat(self, workspace: str = "") -> Chat:
        return self._call(self.engine.chats.create(workspace))

    def activate(self, session_id: str) -> Chat:
        return self._call(self.engine.chats.activate(session_id))

    def rename(self, session_id: str, title: str) -> Chat:
        return self._call(self.engine.chats.rename(session_id, title))

    def archive(self, session_id: str) -> Chat:
        return self._call(self.engine.chats.set_archived(session_id, True))

    def restore(self, session_id: str) -> Chat:
        return self._call(self.engine.chats.set_archived(session_id, False))

    def delete(self, session_id: str) -> None:
        self._call(self.engine.chats.delete(session_id))

    def set_reach(self, session_id: str, mesh: bool) -> Chat:
        return self._call(self.engine.chats.set_reach(session_id, mesh))

    def history(self, session_id: str, limit: int | None = None) -> History:
        return self._call(self.engine.chats.history(session_id, limit))

    def search(self, query: str) -> list[Hit]:
        return self._call(self.engine.chats.search(query))

    def send(self, session_id: str, text: str, model: str = "auto", edit: str = "") -> Turn:
        return self._call(_snapshot(self.engine.turns.send(session_id, text, model, edit)))

    def retry(self, session_id: str, entry_id: str, model: str = "auto") -> Turn:
        return self._call(_snapshot(self.engine.turns.retry(session_id, entry_id, model)))

    def show_branch(self, session_id: str, entry_id: str) -> Chat:
        return self._call(self.engine.chats.show_branch(session_id, entry_id))

    def wait_turn(self, session_id: str, after: int = -1, timeout: float = 0) -> Turn | None:
        return self._call(self.engine.turns.wait(session_id, after, timeout))

    def stop(self, session_id: str) -> None:
        self._call(self.engine.turns.stop(session_id))


async def _snapshot(beginning: Coroutine[Any, Any, LiveTurn]) -> Turn:
    return (await beginning).snapshot()
