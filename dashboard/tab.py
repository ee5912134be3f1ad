"""The chat that this browser tab has open, and what the person does in it.

These functions run as widget callbacks, so the rerun that follows already draws their result.
"""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from dashboard.facade import ConsoleError, History, NeedsConsent, NotFound, State, console
from dashboard.widgets import notices

NEW = "new"
"""A chat that is stored only with its first message, so that two tabs never share an empty one."""
PAGE = 20
COMPOSER = "composer"


@dataclass(frozen=True)
class Refusal:
    """The engine's reason for not starting a turn, and how to try that turn again."""

    error: ConsoleError
    again: Callable[[], None]
    state: State

    def still_holds(self) -> bool:
        """A question is about one mesh. Any other reason may pass with the engine's next change."""
        now = console().state()
        if isinstance(self.error, NeedsConsent):
            return now.mesh_id == self.state.mesh_id
        return now.event == self.state.event


@dataclass
class Tab:
    chat_id: str = ""
    shown: int = PAGE
    reading: str = ""
    """The entry to bring back into view, once, after earlier ones were added above it."""
    editing: str = ""
    refusal: Refusal | None = None
    keep_local: bool = False
    """The choice for a new chat. A stored chat has its own reach."""


def this() -> Tab:
    tab: Tab = st.session_state.setdefault("tab", Tab())
    return tab


def chat_id() -> str:
    """The address names the chat, so a reload keeps it. A fresh tab opens the last one.

    The address is read only once: a rerun that was already on its way still carries the old one.
    """
    return this().chat_id or st.query_params.get("id") or console().state().session_id or NEW


def history() -> History | None:
    """The open chat's end, or None for a new chat."""
    wanted = chat_id()
    if wanted != this().chat_id:
        st.session_state["tab"] = Tab(wanted)
    try:
        found = None if wanted == NEW else console().history(wanted, this().shown)
    except NotFound:
        st.session_state["tab"], found = Tab(NEW), None
    if st.query_params.get("id") != this().chat_id:
        st.query_params["id"] = this().chat_id
    return found


@notices.shown_later()
def open_chat(wanted: str) -> None:
    # First, so that a chat can be read even when the disk has no room to note that it was opened.
    st.session_state["tab"] = Tab(wanted)
    if wanted != NEW:
        console().activate(wanted)


def show_earlier(first_shown: str) -> None:
    this().shown += 2 * PAGE
    this().reading = first_shown


def submit() -> None:
    send(st.session_state[COMPOSER])


def send(text: str) -> None:
    def start() -> None:
        if this().chat_id == NEW:
            chat = console().create_chat()
            if this().keep_local:
                console().set_reach(chat.id, mesh=False)
            this().chat_id = chat.id
        console().send(this().chat_id, text, _model())

    def again() -> None:
        st.session_state[COMPOSER] = ""
        send(text)

    if not _attempt(start, again):
        st.session_state[COMPOSER] = text


def edit(entry_id: str) -> None:
    this().editing = entry_id


def send_edit(entry_id: str, text: str) -> None:
    if _attempt(
        lambda: console().send(this().chat_id, text, _model(), edit=entry_id),
        lambda: send_edit(entry_id, text),
    ):
        edit("")


def retry(entry_id: str) -> None:
    _attempt(lambda: console().retry(this().chat_id, entry_id, _model()), lambda: retry(entry_id))


def keep_local(keep: bool) -> None:
    if this().chat_id != NEW:
        console().set_reach(this().chat_id, mesh=not keep)
    this().keep_local = keep


@notices.shown_later()
def consent(refusal: Refusal) -> None:
    """The person agrees that the history may go to the mesh that they were asked about."""
    if refusal.still_holds():
        keep_local(False)
        refusal.again()


def dismiss() -> None:
    this().refusal = None


def _attempt(start: Callable[[], object], again: Callable[[], None]) -> bool:
    dismiss()
    try:
        start()
    except ConsoleError as error:
        this().refusal = Refusal(error, again, console().state())
    return this().refusal is None


def _model() -> str:
    return str(st.session_state.get("model") or "auto")
