"""A run of computed tokens, and the rules for who may reuse how much of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from engine.core.request import Caller
from engine.inference.vocabulary import Tokens

_CHECKPOINTS_KEPT = 2


@dataclass(eq=False, slots=True)
class Prefix:
    tokens: Tokens
    caller: Caller
    chat_id: str
    shared: int
    """The length of the system-and-tools block."""
    stem: int
    """How much of it the conversation's next turn will repeat for certain."""
    exact: int = 0
    """How much of it was computed repeatably, for a request with a seed."""

    def __len__(self) -> int:
        return len(self.tokens)

    def __bool__(self) -> bool:
        return True

    @property
    def is_block(self) -> bool:
        return len(self) == self.shared

    @property
    def cost(self) -> int:
        """The tokens to compute again if this is lost. A block is kept as an entry of its own."""
        return len(self) - self.shared if len(self) > self.shared else len(self)

    def head(self, length: int) -> "Prefix":
        tokens = self.tokens[:length].copy()
        stem, exact = min(self.stem, length), self.exact if self.exact <= length else 0
        return Prefix(tokens, self.caller, self.chat_id, self.shared, stem, exact)

    def common(self, other: "Prefix") -> int:
        """How many leading tokens the two may share.

        Between callers that is a whole, identical block or nothing, so that the time which a request takes
        reveals no part of another person's text.
        """
        length = min(len(self.tokens), len(other.tokens))
        differs = self.tokens[:length] != other.tokens[:length]
        if length and differs[first := int(differs.argmax())]:
            length = first
        if self.caller is other.caller or self.caller == other.caller:
            return length
        return self.shared if self.shared == other.shared <= length else 0


class Entry:
    """Something that holds a prefix, in the pool or on the shelf."""

    prefix: Prefix


Held = TypeVar("Held", bound=Entry)


def outdated(new: Prefix, entries: Iterable[Held], rewinds: bool) -> list[Held]:
    """The earlier turns of `new`'s own conversation, less the checkpoints that its next turn may need."""
    earlier = [
        (entry, common)
        for entry in entries
        if (old := entry.prefix).chat_id == new.chat_id
        and old.caller == new.caller
        and not old.is_block
        and 0 < old.stem <= (common := old.common(new))
        and not common == len(new) < len(old)
    ]
    points = [entry for entry, common in earlier if common == len(entry.prefix) < len(new) and not rewinds]
    kept = sorted(points, key=lambda entry: len(entry.prefix))[-_CHECKPOINTS_KEPT:]
    return [entry for entry, _ in earlier if entry not in kept]
