"""What a user interface may ask of an engine, whether it runs in this process or behind HTTP."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from engine.core.chats import Chat, History, Hit, Turn
    from engine.core.state import State


class Console(Protocol):
    """Every method is synchronous, may be called from any thread, and fails with a `ConsoleError`."""

    def state(self) -> State: ...

    def wait_state(self, after: int, timeout: float) -> State:
        """The state once its `event` is past `after`, or as it is when `timeout` seconds have passed."""

    def host(self, model: str, mesh_name: str = "") -> State:
        """Begin to download and load a model, in place of the hosted one. The state tells the rest."""

    def join(self, token: str, share: bool = False, model: str = "") -> State:
        """Begin to join. `share` offers this computer's models, and `model` is one to fetch for that."""

    def cancel(self) -> State:
        """Give up the download, load or join that is under way."""

    def reset(self) -> State:
        """Clear an error."""

    def leave(self) -> State:
        """Leave the mesh and unload the models. Chats stay."""

    def chats(self, archived: bool = False) -> list[Chat]:
        """The open chats or the archived ones, the last used first."""

    def create_chat(self, workspace: str = "") -> Chat:
        """Start a chat and make it the active one."""

    def draft(self) -> Chat:
        """Like `create_chat`, but an empty chat is used again."""

    def activate(self, session_id: str) -> Chat: ...

    def rename(self, session_id: str, title: str) -> Chat: ...

    def archive(self, session_id: str) -> Chat: ...

    def restore(self, session_id: str) -> Chat: ...

    def delete(self, session_id: str) -> None: ...

    def set_reach(self, session_id: str, mesh: bool) -> Chat:
        """Keep a chat on this computer, or give the person's word that it may go to the present mesh."""

    def history(self, session_id: str, limit: int | None = None) -> History: ...

    def search(self, query: str) -> list[Hit]: ...

    def send(self, session_id: str, text: str, model: str = "auto", edit: str = "") -> Turn:
        """Store the message, start its answer and return. `edit` names a message to branch off beside.

        A refusal (`Busy`, `NeedsConsent`, no model) stores nothing. After `NeedsConsent`, ask the person,
        call `set_reach` and send again.
        """

    def retry(self, session_id: str, entry_id: str, model: str = "auto") -> Turn:
        """Write another answer beside this one."""

    def show_branch(self, session_id: str, entry_id: str) -> Chat:
        """Make the newest branch through this entry the current one."""

    def wait_turn(self, session_id: str, after: int = -1, timeout: float = 0) -> Turn | None:
        """The running turn once its `version` is past `after`, it is done, or `timeout` has passed.

        `None` means that no turn is running, and that the history has the last answer.
        """

    def stop(self, session_id: str) -> None:
        """End the running turn, if there is one, and keep what it has written."""
