"""Anthropic's `/v1/messages` and its `count_tokens`: writing the response and its events."""

from collections.abc import Iterator

from engine.core.deltas import Delta, Finished, Logprobs, Reasoning
from engine.core.errors import ConsoleError
from engine.core.request import Request
from engine.server.v1.refusals import anthropic_error
from engine.server.v1.reply import Answer, Block, Events, Reply, arguments_of, new_id
from engine.server.v1.wire import Json

# Some clients drop a thinking block that has no signature instead of sending it back.
_SIGNATURE = "unsigned"
_DELTAS = {
    "text": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "call": ("input_json_delta", "partial_json"),
}
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}


def _content(block: Block, *, done: bool) -> Json:
    if call := block.call:
        arguments = arguments_of(call)
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments if done else {}}
    if block.kind == "reasoning":
        return {"type": "thinking", "thinking": block.text, "signature": _SIGNATURE if done else ""}
    return {"type": "text", "text": block.text}


def _delta(answer: Answer, delta: Json) -> Json:
    return {"type": "content_block_delta", "index": len(answer.blocks) - 1, "delta": delta}


class MessagesReply(Reply):
    def __init__(self, request: Request, *, streamed: bool) -> None:
        super().__init__([request], streamed=streamed)
        self._id = new_id("msg_")

    def add(self, answer: Answer, delta: Delta) -> Iterator[Json | bytes]:
        # Some models always think, but a client that did not ask for it expects text in the first block.
        if isinstance(delta, Reasoning) and self.requests[0].reasoning == "none":
            return iter(())
        return super().add(answer, delta)

    def _message(self) -> Json:
        return {"id": self._id, "type": "message", "role": "assistant", "model": self.started.model}

    def _stop(self) -> Json:
        finished = self.answers[0].finished
        if finished.reason == "stop" and finished.stop is not None:
            return {"stop_reason": "stop_sequence", "stop_sequence": finished.stop}
        return {"stop_reason": _STOP_REASONS[finished.reason], "stop_sequence": None}

    def _usage(self) -> Json:
        """Here, unlike in OpenAI's dialects, the input count leaves out what was cached."""
        usage = self.usage
        return {
            "input_tokens": usage.prompt_tokens - usage.cached_tokens,
            "cache_read_input_tokens": usage.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": usage.completion_tokens,
            "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        }

    def whole(self) -> Json:
        content = [_content(block, done=True) for block in self.answers[0].blocks]
        return {**self._message(), "content": content, **self._stop(), "usage": self._usage()}

    def began(self) -> Events:
        usage = {"input_tokens": self.started.prompt_tokens, "output_tokens": 0}
        empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
        yield {"type": "message_start", "message": {**self._message(), **empty}}

    def block_began(self, answer: Answer) -> Events:
        content = _content(answer.blocks[-1], done=False)
        yield {"type": "content_block_start", "index": len(answer.blocks) - 1, "content_block": content}

    def block_grew(self, answer: Answer, text: str, logprobs: list[Logprobs]) -> Events:
        kind, field = _DELTAS[answer.blocks[-1].kind]
        yield _delta(answer, {"type": kind, field: text})

    def block_ended(self, answer: Answer) -> Events:
        if answer.blocks[-1].kind == "reasoning":
            yield _delta(answer, {"type": "signature_delta", "signature": _SIGNATURE})
        yield {"type": "content_block_stop", "index": len(answer.blocks) - 1}

    def ended(self) -> Events:
        yield {"type": "message_delta", "delta": self._stop(), "usage": self._usage()}
        yield {"type": "message_stop"}

    def failed(self, error: ConsoleError) -> Events:
        yield anthropic_error(error)

    def still_working(self) -> Events:
        yield {"type": "ping"}


class WarmingReply(MessagesReply):
    """`max_tokens: 0` only fills the cache. A model writes at least one token, which is not shown."""

    def add(self, answer: Answer, delta: Delta) -> Iterator[Json | bytes]:
        if isinstance(delta, Finished):
            usage = delta.usage.model_copy(update={"completion_tokens": 0, "reasoning_tokens": 0})
            yield from super().add(answer, Finished(reason="length", usage=usage))


class CountReply(Reply):
    def whole(self) -> Json:
        return {"input_tokens": self.usage.prompt_tokens or self.started.prompt_tokens}
