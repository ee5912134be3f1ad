"""OpenAI's `/v1/responses`, without stored state: reading the request."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from engine.core.errors import Unsupported
from engine.core.messages import Image, Message, ToolCall
from engine.server.v1.content import Parts, content_of
from engine.server.v1.options import Effort, Format, Generation, Mode, with_tools
from engine.server.v1.responses_reply import ResponsesReply
from engine.server.v1.responses_tools import Offer, ResponsesTool, flat_name
from engine.server.v1.wire import Items, Wire, encode

_STATELESS = "Responses are not stored here. Send the whole conversation in `input`, with `store: false`."


class Item(Wire):
    type: str = "message"
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Parts = Field(default_factory=list)
    summary: Parts = Field(default_factory=list)
    output: Parts = Field(default_factory=list)
    call_id: str = ""
    name: str = ""
    namespace: str = ""
    arguments: str = ""
    input: str = ""
    tools: Items[ResponsesTool] = Field(default_factory=list)

    def call(self) -> ToolCall:
        arguments = (
            encode({"input": self.input}).decode() if self.type == "custom_tool_call" else self.arguments
        )
        return ToolCall(
            id=self.call_id, name=flat_name(self.namespace, self.name), arguments=arguments or "{}"
        )


@dataclass
class _AssistantTurn:
    """One turn of the model arrives as several items: its reasoning, its text and each call."""

    thoughts: list[str] = field(default_factory=list)
    content: list[str | Image] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)

    def absorb(self, item: Item) -> bool:
        if item.type == "reasoning":
            self.thoughts += [part.text or "" for part in item.content or item.summary]
        elif item.type in ("function_call", "custom_tool_call"):
            self.calls.append(item.call())
        elif item.type == "message" and item.role == "assistant":
            self.content += content_of(item.content)
        else:
            return False
        return True

    def messages(self) -> Iterator[Message]:
        if self.thoughts or self.content or self.calls:
            content, reasoning = tuple(self.content), "\n".join(self.thoughts)
            yield Message(role="assistant", content=content, reasoning=reasoning, calls=tuple(self.calls))


def _conversation(items: Iterable[Item]) -> Iterator[Message]:
    turn = _AssistantTurn()
    for item in items:
        if item.type == "additional_tools" or turn.absorb(item):
            continue
        yield from turn.messages()
        turn = _AssistantTurn()
        if item.type in ("function_call_output", "custom_tool_call_output"):
            yield Message(role="tool", content=content_of(item.output), call_id=item.call_id)
        elif item.type == "message" and item.role:
            yield Message(role="user" if item.role == "user" else "system", content=content_of(item.content))
        elif item.type in ("item_reference", "message"):
            raise Unsupported(f"An item in `input` has no `role`, or refers to an earlier one. {_STATELESS}")
        else:
            raise Unsupported(
                f"Only OpenAI can read an item of type {item.type[:64]!r}. Start a new conversation."
            )
    yield from turn.messages()


class ToolChoice(Wire):
    type: Literal["function", "custom", "allowed_tools"] | None = None
    mode: Mode = "required"
    name: str = ""
    tools: Items[ResponsesTool] = Field(default_factory=list)

    def names(self) -> list[str] | None:
        if self.type == "allowed_tools":
            return [tool.name for tool in self.tools if tool.type in ("function", "custom")]
        return [self.name] if self.type else None


class ReasoningOptions(Wire):
    effort: Effort | None = None


class TextOptions(Wire):
    format: Format | None = None


class ResponsesBody(Generation):
    input: Annotated[
        Items[Item],
        BeforeValidator(lambda it: [{"role": "user", "content": it}] if isinstance(it, str) else it),
    ] = Field(default_factory=list)
    instructions: str = ""
    tools: Items[ResponsesTool] = Field(default_factory=list)
    tool_choice: Annotated[
        ToolChoice, BeforeValidator(lambda it: {"mode": it} if isinstance(it, str) else it)
    ] = Field(default_factory=lambda: ToolChoice(mode="auto"))
    parallel_tool_calls: bool = True
    reasoning: ReasoningOptions = Field(default_factory=ReasoningOptions)
    text: TextOptions = Field(default_factory=TextOptions)
    include: Items[str] = Field(default_factory=list)
    top_logprobs: int = Field(0, ge=0, le=20)
    previous_response_id: str = ""
    conversation: object = None
    prompt: object = None
    background: bool = False

    def reply(self) -> ResponsesReply:
        if self.previous_response_id or self.conversation or self.prompt or self.background:
            raise Unsupported(_STATELESS)
        messages = [Message(role="system", content=(self.instructions,))] if self.instructions else []
        request = self.chat_request([*messages, *_conversation(self.input)], self.reasoning.effort)
        offer = Offer([*self.tools, *(tool for item in self.input for tool in item.tools)])
        choice = self.tool_choice
        request = with_tools(request, offer.tools, choice.mode, choice.names(), self.parallel_tool_calls)
        wants_logprobs = self.top_logprobs or "message.output_text.logprobs" in self.include
        rest = {
            "response_schema": self.text.format and self.text.format.response_schema(),
            "logprobs": self.top_logprobs if wants_logprobs else None,
        }
        return ResponsesReply(request.model_copy(update=rest), offer, self.instructions, streamed=self.stream)
