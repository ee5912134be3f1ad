"""The request fields that several dialects share, and what they mean to the engine."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from engine.core.errors import BadRequest
from engine.core.messages import Message, Tool
from engine.core.request import Request, Sampling
from engine.server.v1.wire import Items, Schema, Wire, listed

Reasoning = Literal["none", "low", "medium", "high"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Mode = Literal["auto", "none", "required"]
Name = Annotated[str, Field(min_length=1, max_length=256)]
Bias = Annotated[float, Field(ge=-100, le=100)]
Token = Annotated[int, Field(ge=0, lt=2**31)]

LEVELS: dict[Effort | None, Reasoning] = {
    "none": "none",
    "minimal": "low",
    "low": "low",
    "medium": "medium",
    "high": "high",
    "xhigh": "high",
    "max": "high",
}


class Addressed(Wire):
    model: Annotated[str, Field(max_length=1024), BeforeValidator(lambda name: name or "auto")] = "auto"


class TemplateOptions(Wire):
    enable_thinking: bool | None = None
    reasoning_effort: Effort | None = None


class Generation(Addressed):
    """Every dialect takes all of these, so llama.cpp's and vLLM's extra fields work everywhere."""

    stream: bool = False
    max_tokens: int | None = Field(
        None, validation_alias=AliasChoices("max_completion_tokens", "max_output_tokens", "max_tokens")
    )
    stop: Annotated[Items[Annotated[str, Field(max_length=1024)]], BeforeValidator(listed)] = Field(
        default_factory=list, validation_alias=AliasChoices("stop", "stop_sequences")
    )
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float = 0
    frequency_penalty: float = 0
    repeat_penalty: float = Field(1, validation_alias=AliasChoices("repeat_penalty", "repetition_penalty"))
    logit_bias: dict[Token, Bias] = Field(default_factory=dict, max_length=1024, fail_fast=True)
    seed: int | None = Field(None, ge=-(2**63), lt=2**64)
    ignore_eos: bool = False
    chat_template_kwargs: TemplateOptions | None = None

    def base_request(self) -> Request:
        """The fields above. As in llama.cpp and vLLM, -1 turns `top_k`, `seed` and `max_tokens` off."""
        sampling = Sampling(
            temperature=self.temperature,
            top_p=self.top_p,
            top_k=0 if self.top_k == -1 else self.top_k,
            min_p=self.min_p,
            presence_penalty=self.presence_penalty,
            frequency_penalty=self.frequency_penalty,
            repeat_penalty=self.repeat_penalty,
            logit_bias=self.logit_bias,
            seed=None if self.seed == -1 else self.seed,
            ignore_eos=self.ignore_eos,
        )
        limit = None if self.max_tokens in (None, -1) else min(self.max_tokens or 0, 2**31 - 1)
        stop = tuple(filter(None, self.stop))
        return Request(model=self.model, sampling=sampling, max_tokens=limit, stop=stop)

    def chat_request(self, messages: Sequence[Message], effort: Effort | None) -> Request:
        if not messages:
            raise BadRequest("The conversation is empty. Send at least one message.")
        template = self.chat_template_kwargs or TemplateOptions()
        reasoning = LEVELS.get(template.reasoning_effort or effort)
        if template.enable_thinking is False:
            reasoning = "none"
        elif template.enable_thinking and reasoning in (None, "none"):
            reasoning = "medium"
        return self.base_request().model_copy(update={"messages": tuple(messages), "reasoning": reasoning})


class Function(Wire):
    name: Name
    description: str = ""
    parameters: Schema = Field(
        default_factory=dict, validation_alias=AliasChoices("parameters", "input_schema")
    )

    def tool(self) -> Tool:
        parameters = self.parameters or {"type": "object", "properties": {}}
        return Tool(name=self.name, description=self.description, parameters=parameters)


def with_tools(
    request: Request, tools: Sequence[Tool], mode: Mode, names: Sequence[str] | None, parallel: bool
) -> Request:
    """Offer `tools`. `names`, if given, are the only ones that the model may call."""
    known = {tool.name for tool in tools}
    if len(known) < len(tools):
        raise BadRequest("Two tools have the same name. Give each its own.")
    if missing := [name for name in names or () if name not in known]:
        raise BadRequest(f"`tool_choice` names {missing[0][:64]!r}, which is not in `tools`. Add it there.")
    # Forcing one tool keeps the others in the prompt, so that its cached start still matches.
    forced = names[0] if names and len(names) == 1 and mode == "required" else ""
    if names is not None and not forced:
        allowed = set(names)
        tools = [tool for tool in tools if tool.name in allowed]
    if mode == "required" and not tools:
        raise BadRequest(
            "`tool_choice` demands a call, but there is no function to call. Add one to `tools`."
        )
    return request.model_copy(
        update={"tools": tuple(tools), "tool_choice": mode, "tool_name": forced, "parallel_calls": parallel}
    )


class Format(Wire):
    """`response_format` nests its schema in `json_schema`; the newer dialects put it beside `type`."""

    type: Literal["text", "json_object", "json_schema"] = "json_schema"
    definition: Schema | None = Field(None, alias="schema")
    json_schema: "Format | None" = None

    def response_schema(self) -> dict[str, Any] | None:
        definition = (self.json_schema or self).definition
        if self.type == "text":
            return None
        if definition is None and self.type == "json_schema":
            raise BadRequest("The format `json_schema` needs a `schema`. Add one, or use `json_object`.")
        return {"type": "object"} if definition is None else definition
