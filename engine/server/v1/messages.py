"""Anthropic's `/v1/messages` and its `count_tokens`: reading the request."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from engine.core.errors import BadRequest, Unsupported
from engine.core.messages import Image, Message, Tool, ToolCall
from engine.core.request import Request
from engine.server.v1.content import NO_FETCHING, as_parts, decode_image, unreadable
from engine.server.v1.messages_reply import CountReply, MessagesReply, WarmingReply
from engine.server.v1.options import Effort, Format, Function, Generation, Mode, with_tools
from engine.server.v1.wire import Items, Wire, encode

# Claude Code opens its system prompt with this line and changes it on every request, which would
# leave nothing for the prefix cache to match.
_BILLING = re.compile(r"\Ax-anthropic-billing-header:.*\n*")
_MODES: dict[str, Mode] = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}


class Source(Wire):
    type: str
    media_type: str = ""
    data: str = ""
    content: "Blocks" = Field(default_factory=list)


class Block(Wire):
    type: str
    text: str = ""
    thinking: str = ""
    # A search result's source is its address.
    source: Annotated[
        Source | None, BeforeValidator(lambda it: {"type": "text", "data": it} if isinstance(it, str) else it)
    ] = None
    title: str = ""
    context: str = ""
    id: str = ""
    name: str = ""
    tool_name: str = ""
    input: dict[str, Any] = Field(default_factory=dict)
    tool_use_id: str = ""
    is_error: bool = False
    content: "Blocks" = Field(default_factory=list)

    def parts(self) -> Iterator[str | Image]:
        if self.type == "text":
            yield self.text
        elif self.type == "tool_reference":
            yield f"The tool {self.tool_name} can be called."
        elif self.type == "image":
            if self.source is None or self.source.type != "base64":
                raise BadRequest(NO_FETCHING)
            yield decode_image(self.source.media_type, self.source.data)
        elif self.type in ("document", "search_result") and self.source:
            if self.source.type not in ("text", "content"):
                raise Unsupported("Only a document of plain text can be read. Send its text instead.")
            yield from (self.title, self.context, self.source.data)
            yield from _content([*self.source.content, *self.content])
        else:
            raise unreadable(self.type)


Blocks = Annotated[Items[Block], BeforeValidator(as_parts)]


def _content(blocks: Iterable[Block]) -> tuple[str | Image, ...]:
    return tuple(part for block in blocks for part in block.parts() if part != "")


class Turn(Wire):
    role: Literal["system", "user", "assistant"]
    content: Blocks

    def messages(self) -> Iterator[Message]:
        """Each tool result is a message of its own, and comes before whatever else the turn says."""
        said, calls, thoughts = [], [], []
        for block in self.content:
            if block.type == "tool_result":
                result = (("Error:",) if block.is_error else ()) + _content(block.content)
                yield Message(role="tool", content=result, call_id=block.tool_use_id)
            elif block.type == "tool_use":
                calls.append(ToolCall(id=block.id, name=block.name, arguments=encode(block.input).decode()))
            elif block.type == "thinking":
                thoughts.append(block.thinking)
            elif block.type != "redacted_thinking":
                said.append(block)
        if said or calls or thoughts:
            yield Message(
                role=self.role, content=_content(said), reasoning="".join(thoughts), calls=tuple(calls)
            )


class MessagesTool(Function):
    type: str = "custom"

    def tool(self) -> Tool:
        if self.type != "custom":
            raise Unsupported(f"Only Anthropic provides the tool {self.name!r}. Leave it out of `tools`.")
        return super().tool()


class ToolChoice(Wire):
    type: Literal["auto", "none", "any", "tool"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool = False


class Thinking(Wire):
    type: str
    budget_tokens: int = 8192

    def effort(self) -> Effort:
        return "low" if self.budget_tokens < 4096 else "medium" if self.budget_tokens < 16384 else "high"


class OutputConfig(Wire):
    effort: Effort | None = None
    format: Format | None = None


class MessagesBody(Generation):
    messages: Items[Turn] = Field(min_length=1)
    system: Blocks = Field(default_factory=list)
    tools: Items[MessagesTool] = Field(default_factory=list)
    tool_choice: ToolChoice = Field(default_factory=ToolChoice)
    thinking: Thinking | None = None
    output_config: OutputConfig = Field(default_factory=OutputConfig)

    def _conversation(self) -> Iterator[Message]:
        system = (_BILLING.sub("", part) if isinstance(part, str) else part for part in _content(self.system))
        if instructions := tuple(part for part in system if part != ""):
            yield Message(role="system", content=instructions)
        for turn in self.messages:
            yield from turn.messages()

    def request(self) -> Request:
        effort: Effort = "none"
        if self.thinking and self.thinking.type != "disabled":
            effort = self.output_config.effort or self.thinking.effort()
        request = self.chat_request(list(self._conversation()), effort)
        last, choice, output = request.messages[-1], self.tool_choice, self.output_config.format
        rest = {
            "continue_last": last.role == "assistant" and not last.calls,
            "response_schema": output and output.response_schema(),
        }
        return with_tools(
            request.model_copy(update=rest),
            [tool.tool() for tool in self.tools],
            _MODES[choice.type],
            [choice.name] if choice.type == "tool" else None,
            not choice.disable_parallel_tool_use,
        )

    def reply(self) -> MessagesReply | CountReply:
        if self.max_tokens == 0:
            return WarmingReply(self.model_copy(update={"max_tokens": 1}).request(), streamed=self.stream)
        return MessagesReply(self.request(), streamed=self.stream)


class CountBody(MessagesBody):
    def reply(self) -> CountReply:
        return CountReply([self.request().model_copy(update={"task": "count"})])
