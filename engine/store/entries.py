"""A chat's append-only tree. Only an answer that is still being written ever changes."""

import time
import uuid
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from sqlmodel import Session, col, literal_column, select

from engine.core.chats import Chat, Entry, History
from engine.core.errors import BadRequest, NotFound
from engine.core.state import Problem
from engine.store import chats, search
from engine.store.tables import ChatRow, EntryRow

_TITLE_LENGTH = 60
INTERRUPTED = "Mesh Console stopped before this answer was finished. Ask again for the rest."
_WRITTEN = set(Entry.model_fields) - {"id", "parent_id", "role", "created", "versions", "error"}


def ask(session: Session, chat_id: str, text: str, edit: str, reach: str) -> History:
    """Add a message, after the current branch or beside the entry `edit`, and an empty answer to it."""
    chat = chats.find(session, chat_id)
    if edit:
        edited = _find(session, chat, edit, role="user")
        parent_id, depth = edited.parent_id, edited.depth
    else:
        parent_id, depth = chat.head_id, _length(session, chat)
    question = _append(session, chat, parent_id, depth, role="user", text=text)
    search.index(session, question)
    if not chat.title:
        chats.rename(session, chat_id, _title(text))
    return _begin_answer(session, chat, question.id, depth + 1, reach)


def ask_again(session: Session, chat_id: str, entry_id: str, reach: str) -> History:
    """Add an empty answer beside an earlier one."""
    chat = chats.find(session, chat_id)
    earlier = _find(session, chat, entry_id, role="assistant")
    return _begin_answer(session, chat, earlier.parent_id, earlier.depth, reach)


def save_answer(session: Session, answer: Entry) -> None:
    row = session.exec(select(EntryRow).filter_by(id=answer.id, outcome="writing")).first()
    if row is None:
        return
    row.sqlmodel_update(answer.model_dump(include=_WRITTEN))
    if answer.error:
        row.error_code, row.error_message = answer.error.code, answer.error.message
    if answer.outcome != "writing":
        search.index(session, row)


def close_interrupted(session: Session) -> None:
    """Mark the answers that were being written when the last process ended."""
    # SQLite uses a partial index only when the query repeats its condition as a literal.
    unfinished = select(EntryRow).where(literal_column("outcome = 'writing'"))
    for row in session.exec(unfinished).all():
        row.outcome, row.error_code, row.error_message = "cut_short", "unavailable", INTERRUPTED
        search.index(session, row)


def show_branch(session: Session, chat_id: str, entry_id: str) -> Chat:
    chat = chats.find(session, chat_id)
    head = _find(session, chat, entry_id)
    deeper = select(EntryRow.id, EntryRow.parent_id).where(
        EntryRow.chat_id == chat_id, EntryRow.depth > head.depth
    )
    chat.head_id = head.id
    descendants = {head.id}
    for later_id, parent_id in session.exec(deeper.order_by(col(EntryRow.number))):
        if parent_id in descendants:
            descendants.add(later_id)
            chat.head_id = later_id
    return chats.snapshot(chat)


def history(session: Session, chat_id: str, limit: int | None = None) -> History:
    chat = chats.find(session, chat_id)
    length = _length(session, chat)
    earlier = 0 if limit is None else max(0, length - limit)
    wanted = select(EntryRow).where(
        EntryRow.chat_id == chat_id, col(EntryRow.depth).between(earlier, length - 1)
    )
    # Plain rows load several times faster than mapped ones, which a long chat notices.
    rows = {row.id: row for row in session.connection().execute(wanted.order_by(col(EntryRow.number)))}
    children = defaultdict(list)
    for row in rows.values():
        children[row.parent_id].append(row.id)

    branch = []
    entry_id = chat.head_id
    while entry_id in rows:
        row = rows[entry_id]
        branch.append(_snapshot(row._asdict(), children[row.parent_id]))
        entry_id = row.parent_id
    return History(session=chats.snapshot(chat), messages=tuple(reversed(branch)), earlier=earlier)


def _snapshot(row: Mapping[str, Any], siblings: list[str]) -> Entry:
    error = Problem(code=row["error_code"], message=row["error_message"]) if row["error_code"] else None
    return Entry.model_validate({**row, "error": error, "versions": siblings if len(siblings) > 1 else ()})


def _find(session: Session, chat: ChatRow, entry_id: str, role: str = "") -> EntryRow:
    row = session.exec(select(EntryRow).filter_by(id=entry_id, chat_id=chat.id)).first()
    if row is None:
        raise NotFound("This chat has no such message. Take the id from the chat's history.")
    if role and row.role != role:
        raise BadRequest("Only your own messages can be edited, and only answers can be tried again.")
    return row


def _length(session: Session, chat: ChatRow) -> int:
    return _find(session, chat, chat.head_id).depth + 1 if chat.head_id else 0


def _append(session: Session, chat: ChatRow, parent_id: str | None, depth: int, **content: str) -> EntryRow:
    chat.head_id, chat.updated = str(uuid.uuid4()), time.time()
    place = {"id": chat.head_id, "chat_id": chat.id, "parent_id": parent_id, "depth": depth}
    row = EntryRow.model_validate({**place, "created": chat.updated, **content})
    session.add(row)
    return row


def _begin_answer(session: Session, chat: ChatRow, parent_id: str | None, depth: int, reach: str) -> History:
    _append(session, chat, parent_id, depth, role="assistant", outcome="writing")
    chat.reach, chat.archived = reach, False
    chats.activate(session, chat.id)
    return history(session, chat.id)


def _title(text: str) -> str:
    line = " ".join(text.strip()[: 4 * _TITLE_LENGTH].splitlines()[0].split())
    return line if len(line) <= _TITLE_LENGTH else line[: _TITLE_LENGTH - 1].rstrip() + "…"
