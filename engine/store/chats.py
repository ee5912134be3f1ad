"""The list of chats. Each function is one transaction's worth of work."""

import time
import uuid
from pathlib import Path

from sqlmodel import Session, col, select

from engine.core.chats import Chat
from engine.core.errors import NotFound
from engine.store import notes, search
from engine.store.tables import ChatRow


def find(session: Session, chat_id: str) -> ChatRow:
    row = session.exec(select(ChatRow).where(ChatRow.id == chat_id)).first()
    if row is None:
        raise NotFound("That chat does not exist, or was deleted. Choose another or start a new one.")
    return row


def snapshot(row: ChatRow) -> Chat:
    return Chat.model_validate(row, from_attributes=True)


def listing(session: Session, archived: bool) -> list[Chat]:
    rows = select(ChatRow).where(ChatRow.archived == archived).order_by(col(ChatRow.updated).desc())
    return [Chat.model_validate(row._asdict()) for row in session.connection().execute(rows)]


def create(session: Session, workspace: str, workspaces: Path) -> Chat:
    """Without a `workspace`, the chat gets a folder name of its own under `workspaces`."""
    chat_id, now = str(uuid.uuid4()), time.time()
    row = ChatRow(id=chat_id, workspace=workspace or str(workspaces / chat_id), created=now, updated=now)
    session.add(row)
    return activate(session, row.id)


def activate(session: Session, chat_id: str) -> Chat:
    row = find(session, chat_id)
    notes.write(session, "active_chat", row.id)
    return snapshot(row)


def active(session: Session) -> str:
    """The chat that was open last or, when that is archived or gone, the one last used."""
    open_chats = select(ChatRow.id).where(col(ChatRow.archived).is_(False))
    noted = session.exec(open_chats.where(ChatRow.id == notes.read(session, "active_chat"))).first()
    return noted or session.exec(open_chats.order_by(col(ChatRow.updated).desc()).limit(1)).first() or ""


def rename(session: Session, chat_id: str, title: str) -> Chat:
    row = find(session, chat_id)
    row.title = title
    search.index(session, row)
    return snapshot(row)


def set_archived(session: Session, chat_id: str, archived: bool) -> Chat:
    row = find(session, chat_id)
    row.archived = archived
    return snapshot(row)


def set_reach(session: Session, chat_id: str, reach: str) -> Chat:
    row = find(session, chat_id)
    row.reach = reach
    return snapshot(row)


def delete(session: Session, chat_id: str) -> Chat:
    """The database's own rules take the chat's entries and search index with it."""
    row = find(session, chat_id)
    session.delete(row)
    return snapshot(row)
