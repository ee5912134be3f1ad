"""Gathers a model's deltas into blocks, and lets a dialect describe each step as events."""

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic_core import from_json

from engine.core.deltas import Call, Delta, Finished, Logprobs, Reasoning, Started, Text, Usage
from engine.core.errors import ConsoleError, ModelFailed
from engine.core.messages import ToolCall
from engine.core.request import Request
from engine.server.v1.refusals import openai_error
from engine.server.v1.wire import Json

Events = Iterable[Json | bytes]
"""Server-sent events; bytes go out as they are."""


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def arguments_of(call: ToolCall) -> Json:
    try:
        arguments = from_json(call.arguments)
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise ModelFailed("The model made a tool call whose arguments are not a JSON object. Try again.")
    return arguments


@dataclass
class Block:
    """A run of text, a run of reasoning, or one call, whose text is its arguments."""

    kind: Literal["text", "reasoning", "call"]
    call: ToolCall | None
    pieces: list[str] = field(default_factory=list)
    logprobs: list[Logprobs] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)


@dataclass
class Answer:
    """What one request has produced so far."""

    index: int
    blocks: list[Block] = field(default_factory=list)
    finished: Finished = field(default_factory=Finished)
    unplaced: list[Logprobs] = field(default_factory=list)
    """Tokens whose text has not arrived yet."""

    def joined(self, kind: Literal["text", "reasoning"]) -> str:
        return "".join(block.text for block in self.blocks if block.kind == kind)

    @property
    def calls(self) -> list[ToolCall]:
        return [block.call for block in self.blocks if block.call]

    @property
    def logprobs(self) -> list[Logprobs]:
        return [token for block in self.blocks for token in block.logprobs]


class Reply(ABC):
    """The response to one HTTP request. It can be sent as events while it grows, or whole at its end."""

    def __init__(self, requests: Sequence[Request], *, streamed: bool = False, choices: int = 1) -> None:
        self.requests = requests
        self.streamed = streamed
        self.choices = choices
        self.answers = [Answer(index) for index in range(len(requests))]
        self.started = Started(model=requests[0].model)
        self.created = int(time.time())

    @property
    def usage(self) -> Usage:
        """A prompt counts once, however many choices were drawn from it."""
        each = [answer.finished.usage for answer in self.answers]
        return Usage(
            prompt_tokens=sum(usage.prompt_tokens for usage in each[:: self.choices]),
            cached_tokens=sum(usage.cached_tokens for usage in each[:: self.choices]),
            completion_tokens=sum(usage.completion_tokens for usage in each),
            reasoning_tokens=sum(usage.reasoning_tokens for usage in each),
        )

    def add(self, answer: Answer, delta: Delta) -> Iterator[Json | bytes]:
        if isinstance(delta, Text | Reasoning | Call):
            call, text = (delta.call, delta.call.arguments) if isinstance(delta, Call) else (None, delta.text)
            if call or not answer.blocks or answer.blocks[-1].kind != delta.type:
                if answer.blocks:
                    yield from self.block_ended(answer)
                answer.blocks.append(Block(delta.type, call))
                yield from self.block_began(answer)
            logprobs = answer.unplaced if delta.type == "text" else []
            answer.unplaced = []
            answer.blocks[-1].pieces.append(text)
            answer.blocks[-1].logprobs += logprobs
            yield from self.block_grew(answer, text, logprobs)
        elif isinstance(delta, Logprobs):
            answer.unplaced.append(delta)
        elif isinstance(delta, Finished):
            answer.finished = delta
            if answer.blocks:
                yield from self.block_ended(answer)
            yield from self.answer_ended(answer)

    @abstractmethod
    def whole(self) -> Json:
        """The body of a response that is not streamed."""

    def began(self) -> Events:
        return ()

    def block_began(self, answer: Answer) -> Events:
        return ()

    def block_grew(self, answer: Answer, text: str, logprobs: list[Logprobs]) -> Events:
        return ()

    def block_ended(self, answer: Answer) -> Events:
        return ()

    def answer_ended(self, answer: Answer) -> Events:
        return ()

    def ended(self) -> Events:
        return ()

    def failed(self, error: ConsoleError) -> Events:
        return [openai_error(error)]

    def still_working(self) -> Events:
        return [b": keep-alive\n\n"]
