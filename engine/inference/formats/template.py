"""Renders a model's chat template, having found out by trial what it can show."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import takewhile
from operator import eq

from engine.core.errors import BadRequest, Unsupported
from engine.inference.formats.budget import Exhausted
from engine.inference.formats.conversation import Call, Definitions, Style, Turn, define, shape
from engine.inference.formats.dialects import DIALECTS, GENERIC, Dialect
from engine.inference.formats.framings import FRAMINGS, THINK
from engine.inference.formats.parser import Syntax, parse
from engine.inference.formats.sandbox import Sandbox
from engine.inference.formats.schemas import Schema

CHATML = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

_SYSTEM, _ASK, _ANSWER = Turn("system", "~rule~"), Turn("user", "~ask~"), Turn("assistant", "~answer~")
_PARAMETERS: Schema = {"properties": {"a": {"type": "string", "description": "A."}}, "required": ["a"]}
_NO_TOOLS = Definitions()
_CALLS = Call("call00001", "probe", {"a": "~one~"}), Call("call00002", "probe", {"a": "~two~"})
_RESULTS = [Turn("tool", f"~{call.id}~", call_id=call.id) for call in _CALLS]


class Template:
    def __init__(self, source: str, bos: str, eos: str) -> None:
        self._tokens = {"bos_token": bos, "eos_token": eos}
        try:
            self._sandbox = Sandbox(source)
            self._study(source)
        except Exception as error:  # A template is a program, and can fail in any way.
            raise Unsupported(
                f"This model's chat template cannot be used ({_reason(error)}). Choose another model."
            ) from error

    def render(
        self, turns: Sequence[Turn], tools: Definitions, reasoning: str | None, size: int
    ) -> tuple[str, Dialect]:
        """The prompt, and the dialect in which it asks for calls.

        Where the template refuses the order of the turns or trips over a schema, more is done for it.
        """
        strict = replace(self._style, alternate=True, late_system=False)
        styles = (self._style, strict, replace(strict, lists_tools=False), _generic(strict))
        failure: Exception | None = None
        for style in dict.fromkeys(styles):
            try:
                text = self._run(turns, tools, style, self._switches(reasoning), size)
            except Exception as error:
                failure = error
                if isinstance(error, Exhausted):
                    break
            else:
                return text, self.dialect if style.calls and self.dialect else GENERIC
        raise BadRequest(
            f"This model's chat template cannot show this conversation ({_reason(failure)}). "
            "Change the messages, or choose another model."
        )

    def _switches(self, reasoning: str | None) -> dict[str, object]:
        if reasoning is None:
            return {}
        thinks = reasoning != "none"
        switches: dict[str, object] = {"enable_thinking": thinks, "thinking": thinks}
        if not thinks:
            switches["thinking_budget"] = 0
        if effort := self._efforts.get(reasoning):
            switches["reasoning_effort"] = effort
        return switches

    def _run(
        self,
        turns: Sequence[Turn],
        tools: Definitions,
        style: Style,
        extra: dict[str, object],
        size: int,
    ) -> str:
        today = date.today()  # With no time of day, a prompt stays the same from one minute to the next.
        variables = {
            "messages": shape(turns, tools.tools, style),
            "add_generation_prompt": True,
            "strftime_now": lambda form: today.strftime(form[:100]),
            # FireFunction's template cannot do without these two.
            "datetime": today.isoformat(),
            "functions": "",
            **self._tokens,
            **extra,
        }
        if tools.tools and style.lists_tools:
            variables["tools"] = tools.tools
        return self._sandbox.render(variables, size, tools.memo)

    def _try(
        self, turns: Sequence[Turn], style: Style, tools: Definitions = _NO_TOOLS, **extra: object
    ) -> str:
        try:
            return self._run(turns, tools, style, extra, 0)
        except Exhausted:
            raise
        except Exception:
            return ""

    def _study(self, source: str) -> None:
        plain = self._try([_ASK], Style())
        style = Style(parts=_ASK.text not in plain)
        plain = self._run([_ASK], _NO_TOOLS, style, {}, 0)
        if _ASK.text not in plain:
            raise ValueError("it leaves out what the user says")
        style = replace(style, reasons=not self._try([_ASK, _ANSWER, _ASK], style))
        chat = [_ASK, _ANSWER, _SYSTEM, Turn("user", "~more~")]
        shows_system = _SYSTEM.text in self._try([_SYSTEM, _ASK], style)
        style = replace(style, system=shows_system, late_system=_shows(self._try(chat, style), chat))
        self.dialect, self._style = self._study_tools(style)

        unprompted = self._try([_ASK], style, add_generation_prompt=False)
        self.cue = plain[common_length(plain, unprompted) :] if unprompted else ""
        """What the template writes to make the model answer."""
        self.sample = self._try([_ASK, replace(_ANSWER, reasoning="~why~")], style) + plain
        shown = source + self.sample
        framing = next((f for f in FRAMINGS.values() if f.opens.strip() in shown), None)
        self.framing, self.thinks = framing or THINK, framing is not None
        levels = {"none": "low", "low": "low", "medium": "medium", "high": "high"}
        self._efforts = {
            level: effort
            for level, effort in levels.items()
            if self._try([_ASK], style, reasoning_effort=effort) and (level != "none" or self.framing.headers)
        }

    def _study_tools(self, style: Style) -> tuple[Dialect | None, Style]:
        tools = Definitions([define("probe", "~purpose~", _PARAMETERS)])
        prompt = self._try([_ASK], style, tools)
        for json_arguments in (False, True):
            style = replace(style, lists_tools="~purpose~" in prompt, json_arguments=json_arguments)
            text = self._try([_ASK, Turn("assistant", "", calls=_CALLS[:1]), _RESULTS[0]], style, tools)
            written, result, _ = text.rpartition(_ASK.text)[2].partition(_RESULTS[0].text)
            if dialect := result and next((d for d in DIALECTS.values() if _reads(d, written)), None):
                both = self._try([_ASK, Turn("assistant", "", calls=_CALLS), *_RESULTS], style, tools)
                return dialect, replace(style, parallel="~two~" in both, ids=dialect.ids)
        return None, _generic(replace(style, json_arguments=False))


def common_length(one: Sequence[object], other: Sequence[object]) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


def _generic(style: Style) -> Style:
    return replace(style, lists_tools=False, calls=False)


def _shows(text: str, turns: Sequence[Turn]) -> bool:
    places = [text.find(turn.text) for turn in turns]
    return places[0] >= 0 and places == sorted(places)


def _reads(dialect: Dialect, written: str) -> bool:
    """Whether the call in a rendered turn is written exactly as the dialect says."""
    marks = dialect.begin, dialect.opens, dialect.closes, dialect.end
    if dialect.bare:
        written = written[written.rfind("\n", 0, written.find("probe")) + 1 :]
    elif not all(line in written for mark in marks for line in mark.split("\n")):
        return False
    if dialect.envelope and f'"{dialect.envelope}"' not in written:
        return False
    calls = parse(Syntax(THINK, "start", dialect, {"probe": _PARAMETERS}), written).calls
    return [(call.name, json.loads(call.arguments)) for call in calls] == [("probe", _CALLS[0].arguments)]


def _reason(error: Exception | None) -> str:
    return " ".join(str(error).split())[:200].rstrip(".")
