"""OpenAI's `/v1/chat/completions`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from engine.core.deltas import Logprobs
from engine.core.errors import Unsupported
from engine.core.messages import Message, ToolCall
from engine.server.v1.choices import ChoicesBody, ChoicesReply, logprob_entries
from engine.server.v1.content import Parts, content_of
from engine.server.v1.options import Effort, Format, Function, Mode, Name, with_tools
from engine.server.v1.reply import Answer, Events
from engine.server.v1.wire import Items, Json, Wire, encode


class CalledFunction(Wire):
    name: Name
    # Clients written for Ollama send the object itself.
    arguments: Annotated[str, BeforeValidator(lambda it: encode(it) if isinstance(it, dict) else it)] = ""


class ChatCall(Wire):
    id: str = ""
    function: CalledFunction


class ChatMessage(Wire):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Parts = Field(default_factory=list)
    reasoning: str = Field("", validation_alias=AliasChoices("reasoning_content", "reasoning"))
    tool_calls: Items[ChatCall] = Field(default_factory=list)
    tool_call_id: str = ""

    def message(self) -> Message:
        return Message(
            role="system" if self.role == "developer" else self.role,
            content=content_of(self.content),
            reasoning=self.reasoning,
            calls=tuple(
                ToolCall(id=call.id, name=call.function.name, arguments=call.function.arguments or "{}")
                for call in self.tool_calls
            ),
            call_id=self.tool_call_id,
        )


class ChatTool(Wire):
    type: Literal["function"] = "function"
    function: Function


class AllowedTools(Wire):
    mode: Mode
    tools: Items[ChatTool]


class ChatToolChoice(Wire):
    mode: Mode = "required"
    function: Function | None = None
    allowed_tools: AllowedTools | None = None

    def allowed(self) -> tuple[Mode, list[str] | None]:
        if self.allowed_tools:
            return self.allowed_tools.mode, [tool.function.name for tool in self.allowed_tools.tools]
        return self.mode, [self.function.name] if self.function else None


class ChatBody(ChoicesBody):
    messages: Items[ChatMessage]
    tools: Items[ChatTool] = Field(default_factory=list)
    tool_choice: Annotated[
        ChatToolChoice | None, BeforeValidator(lambda it: {"mode": it} if isinstance(it, str) else it)
    ] = None
    parallel_tool_calls: bool = True
    response_format: Format | None = None
    reasoning_effort: Effort | None = None
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=20)
    continue_final_message: bool = False
    functions: object = None
    audio: object = None

    def reply(self) -> "ChatReply":
        if self.functions:
            raise Unsupported("`functions` is the retired form of `tools`. Send `tools` instead.")
        if self.audio:
            raise Unsupported("Answers are text only. Leave `audio` out.")
        request = self.chat_request([message.message() for message in self.messages], self.reasoning_effort)
        mode, names = self.tool_choice.allowed() if self.tool_choice else ("auto", None)
        tools = [tool.function.tool() for tool in self.tools]
        rest = {
            "response_schema": self.response_format and self.response_format.response_schema(),
            "logprobs": self.top_logprobs if self.logprobs or self.top_logprobs else None,
            "continue_last": self.continue_final_message and self.messages[-1].role == "assistant",
        }
        request = with_tools(request, tools, mode, names, self.parallel_tool_calls)
        return ChatReply(self, [request.model_copy(update=rest)])


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


class ChatReply(ChoicesReply):
    id_prefix = "chatcmpl-"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"

    def _logprobs(self, tokens: Sequence[Logprobs]) -> Json | None:
        return {"content": logprob_entries(tokens), "refusal": None} if self.wants_logprobs else None

    def _chunk(
        self, answer: Answer, delta: Json, tokens: Sequence[Logprobs] = (), reason: str | None = None
    ) -> Json:
        logprobs = self._logprobs(tokens) if tokens else None
        return self.envelope(
            {"index": answer.index, "delta": delta, "logprobs": logprobs, "finish_reason": reason}
        )

    def began(self) -> Events:
        return [self._chunk(answer, {"role": "assistant", "content": ""}) for answer in self.answers]

    def block_grew(self, answer: Answer, text: str, logprobs: list[Logprobs]) -> Events:
        block = answer.blocks[-1]
        if block.call:
            yield self._chunk(answer, {"tool_calls": [{"index": len(answer.calls) - 1, **_call(block.call)}]})
        else:
            yield self._chunk(
                answer, {"content" if block.kind == "text" else "reasoning_content": text}, logprobs
            )

    def answer_ended(self, answer: Answer) -> Events:
        yield self._chunk(answer, {}, reason=answer.finished.reason)

    def choice(self, answer: Answer) -> Json:
        message: dict[str, object] = {"role": "assistant", "content": answer.joined("text"), "refusal": None}
        if reasoning := answer.joined("reasoning"):
            message["reasoning_content"] = reasoning
        if calls := answer.calls:
            message |= {"content": message["content"] or None, "tool_calls": [_call(call) for call in calls]}
        return {
            "index": answer.index,
            "message": message,
            "logprobs": self._logprobs(answer.logprobs),
            "finish_reason": answer.finished.reason,
        }
