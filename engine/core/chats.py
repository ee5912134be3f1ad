"""Chats, their entries and running turns, as immutable snapshots."""

from typing import Literal

from engine.core.frozen import Frozen
from engine.core.state import Problem

Outcome = Literal["writing", "complete", "length", "stopped", "cut_short", "failed"]
"""`length` ran out of context, `stopped` is the person's Stop, `cut_short` lost its model or its app
in mid-answer, and `failed` has no text at all."""

THIS_COMPUTER = "local"


class Chat(Frozen):
    id: str
    title: str
    """Empty until the first message or a rename."""
    workspace: str
    reach: str
    """How far the history may travel: `local`, a mesh's id, or empty before the first message."""
    archived: bool
    created: float
    updated: float


class Entry(Frozen):
    """One message in a chat's tree."""

    id: str
    parent_id: str | None = None
    role: Literal["user", "assistant"]
    text: str = ""
    reasoning: str = ""
    created: float
    versions: tuple[str, ...] = ()
    """Where an edit or a retry has branched: all entries with this parent, oldest first."""

    outcome: Outcome = "complete"
    error: Problem | None = None
    model: str = ""
    node_id: str = ""
    node_name: str = ""
    continued_by: tuple[str, ...] = ()
    """The names of the computers that took the answer over, when the first one was lost."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    tokens_per_second: float = 0


class History(Frozen):
    """The end of a chat's current branch, oldest first. A running turn's answer is its last entry."""

    session: Chat
    messages: tuple[Entry, ...]
    earlier: int
    """How many entries of the branch come before `messages`."""


class Turn(Frozen):
    """An answer as it stands. `version` grows with every change."""

    session_id: str
    version: int
    answer: Entry

    @property
    def done(self) -> bool:
        return self.answer.outcome != "writing"


class Hit(Frozen):
    """A search result; `entry_id` is empty where the title matched."""

    session_id: str
    title: str
    archived: bool
    entry_id: str = ""
    snippet: str = ""
