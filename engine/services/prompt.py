"""What the model is shown of a chat."""

from collections.abc import Sequence

from engine.core.chats import Entry
from engine.core.errors import PromptTooLong
from engine.core.messages import Message

# No date or name belongs here: while it stays the same, byte for byte, it stays cached.
SYSTEM = Message(role="system", content=("You are a helpful assistant.",))

LEFT_OUT = "This message is kept here, but the model will not see it."


def conversation(branch: Sequence[Entry]) -> tuple[Message, ...]:
    """Roles alternate, as strict templates demand, even where an answer failed."""
    messages = [SYSTEM]
    asked: list[str] = []
    for entry in branch:
        if entry.role == "user":
            asked.append(entry.text)
        elif entry.text:
            messages.append(Message(role="user", content=tuple(asked)))
            messages.append(Message(role="assistant", content=(entry.text,), reasoning=entry.reasoning))
            asked = []
        elif entry.error and entry.error.code == PromptTooLong.code:
            # Kept in the prompt, it would make every later message too long as well.
            asked.pop()
    return (*messages, Message(role="user", content=tuple(asked)))
