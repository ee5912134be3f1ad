"""What a user interface may ask of an engine, whether it runs in this process or behind HTTP."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from engine.core.chats import Chat, History, Hit, Turn
    from engine.core.state import State
    from engine.mesh.roster import Sharing
    from engine.models.diagnose import Diagnosis, Option
    from engine.models.entries import LocalModel, SearchHit, Usage
    from engine.services.views import Invitation, MeshModel, MeshStatus


class Console(Protocol):
    """Every method is synchronous, may be called from any thread, and fails with a `ConsoleError`."""

    def state(self) -> State: ...

    def wait_state(self, after: int, timeout: float) -> State:
        """The state once its `event` is past `after`, or as it is when `timeout` seconds have passed."""

    def host(self, model: str, mesh_name: str = "", share: bool | None = None) -> State:
        """Begin to download and load a model, in place of the hosted one. The state tells the rest."""

    def join(self, token: str, share: bool = False, model: str = "", switch: bool = False) -> State:
        """Begin to join. `share` offers this computer's models, and `model` is one to fetch for that.

        Leaving a mesh that has other members takes `switch`; without it the error is `needs_consent`.
        """

    def cancel(self) -> State:
        """Give up the download, load or join that is under way."""

    def reset(self) -> State:
        """Clear an error."""

    def leave(self) -> State:
        """Leave the mesh and unload the models. Chats stay."""

    def diagnose(self) -> Diagnosis: ...

    def library(self) -> list[LocalModel]: ...

    def usage(self) -> Usage: ...

    def search_models(self, text: str) -> list[SearchHit]:
        """Search Hugging Face."""

    def assess(self, ref: str) -> Option:
        """How well a model would fit, without downloading it."""

    def load_model(self, ref: str) -> MeshModel:
        """Load a model beside the others, downloading it if need be, and return once it is ready."""

    def unload_model(self, name: str) -> None: ...

    def remove_model(self, ref: str) -> None:
        """Delete a model that is not loaded from the library."""

    def attach(self, url: str, key: str = "", context: int | None = None) -> None:
        """Offer the models of a running OpenAI-compatible server as this computer's."""

    def mesh_status(self) -> MeshStatus: ...

    def share(self, sharing: Sharing) -> MeshStatus: ...

    def invite(self, uses: int | None = None, expires_in: float | None = None) -> Invitation:
        """By default it admits any number, for a week. The first one makes the mesh and goes online."""

    def invites(self) -> list[Invitation]: ...

    def revoke_invite(self, invite_id: str) -> None: ...

    def remove_member(self, node_id: str) -> None: ...

    def hand_over(self, node_id: str) -> None:
        """Make that member's person the owner of the mesh."""

    def set_inviters(self, node_ids: list[str] | None) -> None:
        """Who may invite besides the owner; `None` is everyone."""

    def set_allowed_owners(self, owner_ids: list[str] | None) -> None:
        """Admit only these people's computers, and remove all others; `None` lifts the limit."""

    def export_key(self) -> str: ...

    def import_key(self, key: str) -> None: ...

    def pending_invite(self) -> str | None:
        """A link that was opened with `mesh-console open LINK`, once."""

    def chats(self, archived: bool = False) -> list[Chat]:
        """The open chats or the archived ones, the last used first."""

    def create_chat(self, workspace: str = "") -> Chat:
        """Start a chat and make it the active one."""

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
