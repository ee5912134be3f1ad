"""The kinds of tool in `/v1/responses`, turned into the plain functions that models are trained on."""

from collections.abc import Iterable

from pydantic import Field

from engine.core.errors import BadRequest
from engine.core.messages import Tool, ToolCall
from engine.server.v1.options import Function
from engine.server.v1.reply import arguments_of
from engine.server.v1.wire import Items, Json, Wire

_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def flat_name(namespace: str, name: str) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name


class Grammar(Wire):
    syntax: str = ""
    definition: str = ""


class ResponsesTool(Function):
    type: str
    name: str = Field("", max_length=256)
    format: Grammar | None = None
    tools: Items["ResponsesTool"] = Field(default_factory=list)

    def tool(self) -> Tool:
        """A custom tool takes free text, so it becomes a function of one string."""
        if not self.name:
            raise BadRequest(
                "A tool has no `name`. This route takes it beside `type`, not inside `function`."
            )
        if self.type == "function":
            return super().tool()
        description = self.description
        if self.format and self.format.definition:
            description += f"\n\n`input` follows this {self.format.syntax} grammar:\n{self.format.definition}"
        return Tool(name=self.name, description=description, parameters=_FREE_TEXT)


class Offer:
    """The tools that the client runs itself. Those that only OpenAI's servers run are left out."""

    def __init__(self, declared: Iterable[ResponsesTool]) -> None:
        self.tools: list[Tool] = []
        self._origins: dict[str, tuple[str, ResponsesTool]] = {}
        for group in declared:
            namespace, members = (group.name, group.tools) if group.type == "namespace" else ("", [group])
            for member in members:
                if member.type in ("function", "custom"):
                    name, tool = flat_name(namespace, member.name), member.tool()
                    self.tools.append(tool.model_copy(update={"name": name}) if namespace else tool)
                    self._origins[name] = (namespace, member)

    def item(self, call: ToolCall) -> tuple[Json, str, str]:
        """A call as the client declared its tool: the item, its payload's field, and the payload."""
        namespace, origin = self._origins.get(call.name, ("", None))
        item = {"call_id": call.id, "name": origin.name if origin else call.name}
        if namespace:
            item["namespace"] = namespace
        if origin and origin.type == "custom":
            return {"type": "custom_tool_call", **item}, "input", str(arguments_of(call).get("input", ""))
        return {"type": "function_call", **item}, "arguments", call.arguments
