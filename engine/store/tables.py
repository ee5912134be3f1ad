"""The rows of the database. A change here needs a migration."""

from sqlmodel import JSON, Field, Index, SQLModel, text


class ChatRow(SQLModel, table=True):
    __tablename__ = "chat"

    number: int | None = Field(default=None, primary_key=True)
    """The search index refers to rows by number; everything else uses `id`."""
    id: str = Field(unique=True)
    title: str = ""
    workspace: str
    reach: str = ""
    archived: bool = False
    created: float
    updated: float
    head_id: str | None = None
    """The last entry of the current branch."""


class EntryRow(SQLModel, table=True):
    __tablename__ = "entry"
    __table_args__ = (
        Index("entry_by_depth", "chat_id", "depth"),
        Index("entry_unfinished", "outcome", sqlite_where=text("outcome = 'writing'")),
    )

    number: int | None = Field(default=None, primary_key=True)
    id: str = Field(unique=True)
    chat_id: str = Field(foreign_key="chat.id", ondelete="CASCADE")
    parent_id: str | None = None
    depth: int
    """How many entries lie between this one and the root, so the end of a long chat is read alone."""
    role: str
    text: str = ""
    reasoning: str = ""
    created: float

    outcome: str = "complete"
    error_code: str = ""
    error_message: str = ""
    model: str = ""
    node_id: str = ""
    node_name: str = ""
    continued_by: list[str] = Field(default_factory=list, sa_type=JSON)
    prompt_tokens: int = 0
    completion_tokens: int = 0
    tokens_per_second: float = 0


class NoteRow(SQLModel, table=True):
    __tablename__ = "note"

    key: str = Field(primary_key=True)
    value: str
