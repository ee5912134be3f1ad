"""OpenAI's `/v1/responses`: writing the response and its events."""

from itertools import count

from engine.core.deltas import Logprobs
from engine.core.errors import ConsoleError, Overloaded
from engine.core.request import Request
from engine.server.v1.choices import logprob_entries
from engine.server.v1.reply import Answer, Block, Events, Reply, new_id
from engine.server.v1.responses_tools import Offer
from engine.server.v1.wire import Json

_ID_PREFIXES = {"text": "msg", "reasoning": "rs", "call": "fc"}
_TEXT_EVENTS = {"text": "output_text", "reasoning": "reasoning_text"}
_CALL_EVENTS = {"arguments": "function_call_arguments", "input": "custom_tool_call_input"}


def _part(block: Block) -> Json:
    if block.kind == "reasoning":
        return {"type": "reasoning_text", "text": block.text}
    logprobs = logprob_entries(block.logprobs)
    return {"type": "output_text", "text": block.text, "annotations": [], "logprobs": logprobs}


class ResponsesReply(Reply):
    def __init__(self, request: Request, offer: Offer, instructions: str, *, streamed: bool) -> None:
        super().__init__([request], streamed=streamed)
        self._offer = offer
        self._instructions = instructions
        self._key = new_id("")
        self._sequence = count()

    def _item_id(self, index: int) -> str:
        return f"{_ID_PREFIXES[self.answers[0].blocks[index].kind]}_{self._key}{index}"

    def _item(self, index: int, status: str) -> Json:
        block, done = self.answers[0].blocks[index], status != "in_progress"
        common = {"id": self._item_id(index), "status": status}
        if block.call:
            item, field, payload = self._offer.item(block.call)
            return {**common, **item, field: payload if done else ""}
        content = [_part(block)] if done else []
        if block.kind == "reasoning":
            return {**common, "type": "reasoning", "summary": [], "content": content}
        return {**common, "type": "message", "role": "assistant", "content": content}

    def _finished_item(self, index: int) -> Json:
        answer = self.answers[0]
        cut = answer.finished.reason == "length" and index == len(answer.blocks) - 1
        return self._item(index, "incomplete" if cut and not answer.blocks[index].call else "completed")

    def _response(self, status: str) -> Json:
        request = self.requests[0]
        forced = {"type": "function", "name": request.tool_name}
        return {
            "id": f"resp_{self._key}",
            "object": "response",
            "created_at": self.created,
            "model": self.started.model,
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
            "output": [],
            "instructions": self._instructions or None,
            "max_output_tokens": request.max_tokens,
            "temperature": request.sampling.temperature,
            "top_p": request.sampling.top_p,
            "parallel_tool_calls": request.parallel_calls,
            "tool_choice": forced if request.tool_name else request.tool_choice,
            "tools": [{"type": "function", **vars(tool)} for tool in request.tools],
            "store": False,
        }

    def whole(self) -> Json:
        answer, usage = self.answers[0], self.usage
        return {
            **self._response("incomplete" if answer.finished.reason == "length" else "completed"),
            "output": [self._finished_item(index) for index in range(len(answer.blocks))],
            "usage": {
                "input_tokens": usage.prompt_tokens,
                "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
                "output_tokens": usage.completion_tokens,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
                "total_tokens": usage.prompt_tokens + usage.completion_tokens,
            },
        }

    def _event(self, name: str, **fields: object) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._sequence), **fields}

    def _item_event(self, name: str, **fields: object) -> Json:
        index = len(self.answers[0].blocks) - 1
        return self._event(name, item_id=self._item_id(index), output_index=index, **fields)

    def _text_event(self, block: Block, step: str, logprobs: list[Logprobs], **fields: object) -> Json:
        if block.kind == "text":
            fields["logprobs"] = logprob_entries(logprobs)
        return self._item_event(f"{_TEXT_EVENTS[block.kind]}.{step}", content_index=0, **fields)

    def began(self) -> Events:
        yield self._event("created", response=self._response("in_progress"))
        yield from self.still_working()

    def block_began(self, answer: Answer) -> Events:
        index, block = len(answer.blocks) - 1, answer.blocks[-1]
        yield self._event("output_item.added", output_index=index, item=self._item(index, "in_progress"))
        if not block.call:
            yield self._item_event("content_part.added", content_index=0, part=_part(block))

    def block_grew(self, answer: Answer, text: str, logprobs: list[Logprobs]) -> Events:
        block = answer.blocks[-1]
        if block.call:
            _, field, payload = self._offer.item(block.call)
            yield self._item_event(f"{_CALL_EVENTS[field]}.delta", delta=payload)
            yield self._item_event(f"{_CALL_EVENTS[field]}.done", **{field: payload})
        else:
            yield self._text_event(block, "delta", logprobs, delta=text)

    def block_ended(self, answer: Answer) -> Events:
        index, block = len(answer.blocks) - 1, answer.blocks[-1]
        if not block.call:
            yield self._text_event(block, "done", block.logprobs, text=block.text)
            yield self._item_event("content_part.done", content_index=0, part=_part(block))
        yield self._event("output_item.done", output_index=index, item=self._finished_item(index))

    def ended(self) -> Events:
        response = self.whole()
        yield self._event(str(response["status"]), response=response)

    def failed(self, error: ConsoleError) -> Events:
        code = "rate_limit_exceeded" if isinstance(error, Overloaded) else "server_error"
        failure = {"code": code, "message": str(error)}
        yield self._event("failed", response={**self._response("failed"), "error": failure})

    def still_working(self) -> Events:
        """Codex times out between events, and a comment is not one."""
        yield self._event("in_progress", response=self._response("in_progress"))
