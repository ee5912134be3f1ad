"""The typed SDK: `engine.client.protocol.Console` over HTTP."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from engine.client.connection import Body, Connection
from engine.core import instance
from engine.core.chats import Chat, Entry, History, Hit, Turn
from engine.core.paths import Home
from engine.core.state import State
from engine.mesh.roster import Sharing
from engine.models.entries import LocalModel, SearchHit, Usage
from engine.services.views import Invitation, MeshModel, MeshStatus

if TYPE_CHECKING:
    from engine.core.deltas import Reasoning, Text
    from engine.models.diagnose import Diagnosis, Option


class Client:
    def __init__(self, url: str, token: str) -> None:
        self._connection = Connection(url, token)
        self._request = self._connection.request

    @staticmethod
    def local(home: Home | None = None) -> Client:
        """The owner's client for the instance that is running on this computer."""
        home = home or Home.locate()
        return Client(instance.require(home).url, instance.owner_token(home))

    def state(self) -> State:
        return State.model_validate(self._get("/app/state"))

    def wait_state(self, after: int, timeout: float) -> State:
        return State.model_validate(self._get("/app/state", timeout, after=after, timeout=timeout))

    def events(self) -> Iterator[State]:
        """The state now and at each change, until the instance stops."""
        return map(State.model_validate, self._connection.stream("GET", "/app/events"))

    def host(self, model: str, mesh_name: str = "", share: bool | None = None) -> State:
        return State.model_validate(self._post("/app/host", model=model, mesh_name=mesh_name, share=share))

    def join(self, token: str, share: bool = False, model: str = "", switch: bool = False) -> State:
        answer = self._post("/app/join", token=token, share=share, model=model, switch=switch)
        return State.model_validate(answer)

    def cancel(self) -> State:
        return State.model_validate(self._post("/app/cancel"))

    def reset(self) -> State:
        return State.model_validate(self._post("/app/reset"))

    def leave(self) -> State:
        return State.model_validate(self._post("/app/shutdown"))

    def quit(self) -> None:
        """Ask the instance's process to end."""
        self._post("/app/quit")

    def sign_in_link(self) -> str:
        return str(self._post("/app/sign_in_link")["url"])

    def diagnose(self) -> Diagnosis:
        from engine.models.diagnose import Diagnosis

        return Diagnosis.model_validate(self._post("/app/diagnose"))

    def library(self) -> list[LocalModel]:
        return [LocalModel.model_validate(model) for model in self._get("/api/library")]

    def usage(self) -> Usage:
        return Usage.model_validate(self._get("/api/library/usage"))

    def search_models(self, text: str) -> list[SearchHit]:
        return [SearchHit.model_validate(hit) for hit in self._post("/api/library/search", text=text)]

    def assess(self, ref: str) -> Option:
        from engine.models.diagnose import Option

        return Option.model_validate(self._post("/api/library/assess", model=ref))

    def load_model(self, ref: str) -> MeshModel:
        return MeshModel.model_validate(self._request("POST", "/api/models/load", {"model": ref}, wait=None))

    def unload_model(self, name: str) -> None:
        self._post("/api/models/unload", model=name)

    def remove_model(self, ref: str) -> None:
        self._post("/api/library/remove", model=ref)

    def attach(self, url: str, key: str = "", context: int | None = None) -> None:
        self._post("/api/models/attach", url=url, key=key, context=context)

    def mesh_status(self) -> MeshStatus:
        return MeshStatus.model_validate(self._get("/api/status"))

    def share(self, sharing: Sharing) -> MeshStatus:
        return MeshStatus.model_validate(self._post("/app/sharing", **sharing.model_dump()))

    def invite(self, uses: int | None = None, expires_in: float | None = None) -> Invitation:
        return Invitation.model_validate(self._post("/app/invite", uses=uses, expires_in=expires_in))

    def invites(self) -> list[Invitation]:
        return [Invitation.model_validate(invite) for invite in self._get("/app/invites")]

    def revoke_invite(self, invite_id: str) -> None:
        self._request("DELETE", _path("invites", invite_id))

    def remove_member(self, node_id: str) -> None:
        self._request("DELETE", _path("members", node_id))

    def hand_over(self, node_id: str) -> None:
        self._post(_path("members", node_id, "hand_over"))

    def set_inviters(self, node_ids: list[str] | None) -> None:
        self._post("/app/inviters", ids=node_ids)

    def set_allowed_owners(self, owner_ids: list[str] | None) -> None:
        self._post("/app/allowed_owners", ids=owner_ids)

    def export_key(self) -> str:
        return str(self._post("/app/key/export")["key"])

    def import_key(self, key: str) -> None:
        self._post("/app/key/import", key=key)

    def park_invite(self, link: str) -> None:
        self._post("/app/pending_invite", token=link)

    def pending_invite(self) -> str | None:
        token: str | None = self._get("/app/pending_invite")["token"]
        return token

    def chats(self, archived: bool = False) -> list[Chat]:
        return [Chat.model_validate(chat) for chat in self._get("/app/sessions", archived=archived)]

    def create_chat(self, workspace: str = "") -> Chat:
        return Chat.model_validate(self._post("/app/sessions", workspace=workspace))

    def activate(self, session_id: str) -> Chat:
        return self._change_chat(session_id, "activate")

    def rename(self, session_id: str, title: str) -> Chat:
        return self._change_chat(session_id, "rename", title=title)

    def archive(self, session_id: str) -> Chat:
        return self._change_chat(session_id, "archive")

    def restore(self, session_id: str) -> Chat:
        return self._change_chat(session_id, "restore")

    def delete(self, session_id: str) -> None:
        self._request("DELETE", _path("sessions", session_id))

    def set_reach(self, session_id: str, mesh: bool) -> Chat:
        return self._change_chat(session_id, "reach", mesh=mesh)

    def show_branch(self, session_id: str, entry_id: str) -> Chat:
        return self._change_chat(session_id, "branch", entry_id=entry_id)

    def history(self, session_id: str, limit: int | None = None) -> History:
        return History.model_validate(self._get(_path("sessions", session_id, "history"), limit=limit))

    def search(self, query: str) -> list[Hit]:
        return [Hit.model_validate(hit) for hit in self._get("/app/search", q=query)]

    def send(self, session_id: str, text: str, model: str = "auto", edit: str = "") -> Turn:
        body = {"text": text, "model": model, "edit": edit}
        return self._begin_turn(_path("sessions", session_id, "messages"), body)

    def retry(self, session_id: str, entry_id: str, model: str = "auto") -> Turn:
        body = {"entry_id": entry_id, "model": model}
        return self._begin_turn(_path("sessions", session_id, "retry"), body)

    def chat(self, session_id: str, text: str, model: str = "auto") -> Iterator[Text | Reasoning | Entry]:
        """Send a message, and yield its answer's pieces and then the whole answer, however it ended."""
        from engine.core.deltas import Reasoning, Text

        body = {"session_id": session_id, "text": text, "model": model}
        for frame in self._connection.stream("POST", "/app/chat", body):
            if "answer" in frame:
                yield Entry.model_validate(frame["answer"])
                return
            yield (Text if frame["type"] == "response.output_text.delta" else Reasoning)(text=frame["delta"])
        raise self._connection.lost()

    def wait_turn(self, session_id: str, after: int = -1, timeout: float = 0) -> Turn | None:
        turn = self._get(_path("sessions", session_id, "turn"), timeout, after=after, timeout=timeout)
        return Turn.model_validate(turn) if turn else None

    def stop(self, session_id: str) -> None:
        self._post(_path("sessions", session_id, "stop"))

    def _begin_turn(self, path: str, body: Body) -> Turn:
        # A named model may have to load first.
        return Turn.model_validate(self._request("POST", path, body, wait=None))

    def _change_chat(self, session_id: str, action: str, **body: object) -> Chat:
        return Chat.model_validate(self._post(_path("sessions", session_id, action), **body))

    def _get(self, path: str, wait: float = 0, **query: object) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        return self._request("GET", f"{path}?{urlencode(given, errors='replace')}", wait=wait)

    def _post(self, path: str, **body: object) -> Any:
        return self._request("POST", path, body)


def _path(*parts: str) -> str:
    return "/app/" + "/".join(quote(part, safe="", errors="replace") for part in parts)
