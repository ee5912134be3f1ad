"""The `chat` command."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from engine.cli.output import Json, show, show_json, tell
from engine.cli.running import client, settle
from engine.core.errors import BadRequest, ConsoleError, NeedsConsent
from engine.services.typed import MESSAGE_CHARACTERS

if TYPE_CHECKING:
    from engine.client.sdk import Client
    from engine.core.chats import Entry


def chat(
    text: Annotated[str, typer.Argument(help="The message, or - to read it from standard input.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model that answers.")] = "auto",
    session: Annotated[str, typer.Option(metavar="ID", help="Write in this chat.")] = "",
    last: Annotated[bool, typer.Option("--continue", help="Write in the chat that was open last.")] = False,
    allow_mesh: Annotated[
        bool, typer.Option("--allow-mesh", help="Let the present mesh read that chat's history.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Send a message, in a new chat unless told otherwise, and print the answer as it is written."""
    console = client()
    if text == "-":
        text = _read_input()
    state = console.state() if console.mesh_status().models else settle(console)
    existing = session or (state.session_id if last else "")
    session_id = existing or console.create_chat().id
    try:
        if allow_mesh:
            console.set_reach(session_id, mesh=True)
        answer = _converse(console, session_id, text, model, quietly=as_json)
    except NeedsConsent as error:
        raise NeedsConsent(f"{error} To allow it, add --allow-mesh.") from None
    except ConsoleError:
        if not existing and not console.history(session_id).messages:
            console.delete(session_id)
        raise
    if as_json:
        show_json({"session_id": session_id, **dict(answer)})
    elif answer.text:
        show("")
        limit = ", until its context was full" if answer.outcome == "length" else ""
        tell(f"({answer.model} on {', then '.join((answer.node_name, *answer.continued_by))}{limit})")
    if answer.error:
        raise answer.error.error()


def _converse(console: Client, session_id: str, text: str, model: str, quietly: bool) -> Entry:
    from engine.core.chats import Entry

    try:
        for piece in console.chat(session_id, text, model):
            if isinstance(piece, Entry):
                answer = piece
            elif piece.type == "text" and not quietly:
                show(piece.text, end="")
    except (KeyboardInterrupt, BrokenPipeError):
        # A turn outlives a client that goes away, but this person means Stop.
        console.stop(session_id)
        raise
    return answer


def _read_input() -> str:
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as text:
            return text.read(MESSAGE_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise BadRequest("The input is not UTF-8 text. Save it as UTF-8 and try again.") from None
