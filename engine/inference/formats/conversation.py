"""Reshapes a conversation into messages that one template can show in full."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import JsonValue

from engine.inference.formats.sandbox import Memo
from engine.inference.formats.schemas import Schema, as_object

_INSTRUCTIONS = """You can call these tools:
<tools>
{tools}
</tools>"""
_GENERIC_CALLS = """

To call one, write its name and arguments as JSON, in this form:
<tool_call>
{"name": "the tool's name", "arguments": {"a parameter": "its value"}}
</tool_call>
The result comes back inside <tool_response> tags. If you need no tool, just answer."""


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: Schema


@dataclass(frozen=True)
class Turn:
    """A message whose text is already escaped, with a mark in place of each image."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str = ""


@dataclass(frozen=True)
class Style:
    """What a template can show by itself. Everything else is written into the messages for it."""

    system: bool = True
    late_system: bool = True
    alternate: bool = False
    """Users and the assistant must take strict turns."""
    parts: bool = False
    """A user's content is a list of parts."""
    reasons: bool = False
    """Every assistant's turn must have reasoning, if only an empty one."""
    lists_tools: bool = True
    calls: bool = True
    parallel: bool = True
    json_arguments: bool = False
    """Arguments are JSON text instead of an object."""
    ids: str = ""


class Definitions:
    """Tools as a template gets them, and what its macros have made of them so far."""

    def __init__(self, tools: Iterable[Schema] = ()) -> None:
        self.tools = list(tools)
        parts = [self.tools, *self.tools, *(tool["function"] for tool in self.tools)]
        self.memo: Memo = {id(part): {} for part in parts}


def shape(turns: Sequence[Turn], tools: Sequence[Schema], style: Style) -> list[Schema]:
    count = leading_system(turns)
    instructions = [turn.text for turn in turns[:count]]
    if tools and not style.lists_tools:
        listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
        instructions.append(_INSTRUCTIONS.format(tools=listing) + ("" if style.calls else _GENERIC_CALLS))
    rest = _pair_results(turns[count:], style)
    # A later system message stays where it is, so that it does not change the cached start.
    rest = [replace(t, role="user") if t.role == "system" and not style.late_system else t for t in rest]
    system = [Turn("system", "\n\n".join(instructions))] if instructions else []
    if system and not style.system:
        merges = bool(rest) and rest[0].role == "user"
        system, rest = [], [_join(replace(system[0], role="user"), *rest[:merges]), *rest[merges:]]
    return _messages(system + (_alternate(rest) if style.alternate else rest), style)


def leading_system(turns: Sequence[Turn]) -> int:
    return next((index for index, turn in enumerate(turns) if turn.role != "system"), len(turns))


def _pair_results(turns: Sequence[Turn], style: Style) -> list[Turn]:
    """Put each result after its call. A result that the template could not show becomes a user's text."""
    shaped: list[Turn] = []
    index = 0
    while index < len(turns):
        turn, start = turns[index], index + (turns[index].role != "tool")
        index = start
        while index < len(turns) and turns[index].role == "tool":
            index += 1
        waiting: dict[str, list[Turn]] = {}
        for result in turns[start:index]:
            waiting.setdefault(result.call_id, []).append(result)
        answers = [[waiting[call.id].pop(0)] if waiting.get(call.id) else [] for call in turn.calls]
        strays = [result for results in waiting.values() for result in results]
        if turn.calls and not style.calls:
            shaped.append(_spell_calls(turn))
            strays = [result for answer in answers for result in answer] + strays
        elif turn.calls and not style.parallel:
            for number, (call, answer) in enumerate(zip(turn.calls, answers, strict=True)):
                shaped += [replace(Turn("assistant", "") if number else turn, calls=(call,)), *answer]
        elif turn.role != "tool":
            shaped += [turn, *(result for answer in answers for result in answer)]
        if strays:
            shaped.append(
                Turn("user", "\n".join(f"<tool_response>\n{r.text}\n</tool_response>" for r in strays))
            )
    return shaped


def _spell_calls(turn: Turn) -> Turn:
    calls = [json.dumps({"name": c.name, "arguments": c.arguments}, ensure_ascii=False) for c in turn.calls]
    lines = [turn.text, *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]
    return replace(turn, text="\n".join(filter(None, lines)), calls=())


def _join(*turns: Turn) -> Turn:
    return replace(turns[-1], text="\n\n".join(turn.text for turn in turns if turn.text))


def _alternate(turns: list[Turn]) -> list[Turn]:
    groups: list[list[Turn]] = []
    for turn in turns:
        if turn.role == "assistant" and not (turn.text or turn.calls):
            continue
        last = groups[-1][-1] if groups else None
        if last and last.role == turn.role != "tool" and not last.calls:
            groups[-1].append(turn)
            continue
        if turn.role == "assistant" and not last:
            groups.append([Turn("user", "")])
        elif turn.role == "user" and last and (last.role == "tool" or last.calls):
            groups.append([Turn("assistant", " ")])
        groups.append([turn])
    return [_join(*group) for group in groups] or [Turn("user", "")]


def _messages(turns: list[Turn], style: Style) -> list[Schema]:
    messages: list[Schema] = []
    known: dict[str, tuple[str, str]] = {}
    number = 0
    for turn in turns:
        message: Schema = {"role": turn.role, "content": turn.text}
        if style.parts and turn.role == "user":
            # TranslateGemma insists on languages; these are the ones that llama.cpp gives it.
            languages = {"source_lang_code": "en-GB", "target_lang_code": "en-GB"}
            message["content"] = [{"type": "text", "text": turn.text, **languages}]
        if turn.reasoning or (style.reasons and turn.role == "assistant"):
            message["reasoning_content"] = turn.reasoning
            if not (turn.text and turn.calls):  # gpt-oss refuses all three together.
                message["thinking"] = turn.reasoning
        calls: list[JsonValue] = []
        for call in turn.calls:
            call_id = style.ids.format(name=call.name, number=number) or call.id
            known[call.id], number = (call_id, call.name), number + 1
            arguments = (
                json.dumps(call.arguments, ensure_ascii=False) if style.json_arguments else call.arguments
            )
            calls.append(
                {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
            )
        if calls:
            message["tool_calls"] = calls
        if turn.role == "tool":
            message["tool_call_id"], message["name"] = known[turn.call_id]
        messages.append(message)
    return messages


def define(name: str, description: str, parameters: JsonValue) -> Schema:
    """A tool as templates expect it. Many of them fail on one that lists no properties."""
    schema = dict(as_object(parameters))
    schema.setdefault("type", "object")
    schema.setdefault("properties", {})
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
