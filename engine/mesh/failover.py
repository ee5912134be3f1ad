"""Joins what several hosts wrote into one answer, with nothing repeated."""

from engine.core.deltas import Call, Delta, Finished, Logprobs, Reasoning, Score, Started, Text, Usage, Vector
from engine.core.messages import Message
from engine.core.request import Request


class Answer:
    """What the asker has been given so far."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.started: Started | None = None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._indexes: set[int] = set()
        self._held: list[Delta] = []
        self._called = False
        self._continued_by: list[str] = []
        self._earlier_tokens = 0

    @property
    def can_go_on(self) -> bool:
        """No chat format can resume between tool calls, and starting over would repeat a call."""
        return not self._called

    @property
    def has_words(self) -> bool:
        return bool(self._text or self._reasoning)

    def take(self, delta: Delta) -> list[Delta]:
        """What to pass on for this delta of the present host."""
        match delta:
            case Started() if self.started:
                self._held.clear()
                self._earlier_tokens = self.tokens_written(delta.prompt_tokens)
                if delta.node_id != self.started.node_id or self._continued_by:
                    self._continued_by.append(delta.node_name)
                return []
            case Started():
                self.started = delta
            case Logprobs():
                # Held until its text follows, or the next host would report the same token again.
                self._held.append(delta)
                return []
            case Text():
                self._text.append(delta.text)
            case Reasoning():
                self._reasoning.append(delta.text)
            case Call():
                self._called = True
            case Vector() | Score():
                if delta.index in self._indexes:
                    return []
                self._indexes.add(delta.index)
            case Finished() if self._continued_by or self._earlier_tokens:
                whole = {"usage": self._usage(delta.usage), "continued_by": tuple(self._continued_by)}
                delta = delta.model_copy(update=whole)
        ready, self._held = [*self._held, delta], []
        return ready

    def rest(self) -> Request:
        """The request for what is still missing."""
        request, text, reasoning = self.request, "".join(self._text), "".join(self._reasoning)
        if not self.has_words:
            return request
        if request.task == "complete":
            return request.model_copy(update={"prompt": request.prompt + text})
        messages = request.messages
        if request.continue_last:
            messages, text, reasoning = (
                messages[:-1],
                messages[-1].text + text,
                messages[-1].reasoning + reasoning,
            )
        partial = Message(role="assistant", content=(text,) if text else (), reasoning=reasoning)
        return request.model_copy(update={"messages": (*messages, partial), "continue_last": True})

    def tokens_written(self, rest_prompt_tokens: int = 0) -> int:
        """The prompt of `rest` is longer by what was written. Without its size, a delta counts as a token."""
        grown = (
            rest_prompt_tokens - self.started.prompt_tokens
            if self.started and self.started.prompt_tokens
            else 0
        )
        return max(grown, len(self._text) + len(self._reasoning)) if self.has_words else 0

    def at_limit(self, written: int) -> Finished:
        """The end of an answer whose host died on its very last token."""
        self._earlier_tokens = written
        return Finished(reason="length", usage=self._usage(Usage()), continued_by=tuple(self._continued_by))

    def _usage(self, last: Usage) -> Usage:
        prompt = (self.started and self.started.prompt_tokens) or last.prompt_tokens
        return Usage(
            prompt_tokens=prompt,
            cached_tokens=min(last.cached_tokens, prompt),
            completion_tokens=last.completion_tokens + self._earlier_tokens,
            reasoning_tokens=max(last.reasoning_tokens, len(self._reasoning)),
        )
