"""Writes the grammar of a whole reply, or of a run of calls."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from engine.inference.formats.dialects import Dialect, Tags
from engine.inference.formats.framings import Framing, Place
from engine.inference.formats.rules import GAP, SPACE, Rules, dumps, exactly, loosely
from engine.inference.formats.schemas import Schema

_ID = r'/"[a-zA-Z0-9_]{1,40}"/'


@dataclass(frozen=True)
class Grammar:
    framing: Framing
    dialect: Dialect | None
    parallel: bool
    added: Mapping[str, int]
    """The marks that are single tokens."""
    forced: bool
    """The grammar holds from the reply's start. Otherwise it starts where the model begins a call."""
    place: Place
    thinks: bool
    schema: Schema | None
    lenient: bool = False
    """Keywords of the answer's schema that cannot be enforced are passed over, instead of refused."""

    def write(self, tools: Mapping[str, Schema]) -> str:
        rules, framing = Rules(), self.framing
        options = []
        if self.schema is not None:
            lead = "" if self.place == "answer" else framing.to_answer
            options.append(f"{exactly(lead)} {rules.json(self.schema, self.schema, self.lenient)}")
        if self.dialect and tools:
            options.append(f"{self._to_calls(self.dialect)} {self._calls(rules, self.dialect, tools)}")
        ending = f"({' | '.join(map(exactly, framing.silent))}){{0,2}}" if framing.silent else ""
        return rules.grammar(f"{self._thought(rules)} {SPACE} ({' | '.join(options)}) {ending} {SPACE}")

    def _thought(self, rules: Rules) -> str:
        framing = self.framing
        if not self.forced or not (self.place == "thought" or (self.place == "start" and self.thinks)):
            return ""
        rest = f"{rules.until(framing.closes.strip())} {exactly(framing.resumes)}"
        return rest if self.place == "thought" else f"({SPACE} {exactly(framing.opens.strip())} {rest})?"

    def _to_calls(self, dialect: Dialect) -> str:
        framing = self.framing
        lead = framing.to_calls.removeprefix(framing.to_answer if self.place == "answer" else "")
        if not lead or not self.forced:
            return ""
        # A header may name its recipient before its channel.
        return exactly(lead) + ("?" if dialect.ready == framing.body else "")

    def _first(self, marks: str) -> str:
        """A model that is made to call must use the opening token, or it would spell the mark oddly."""
        mark = marks.rstrip()
        if not self.forced or mark not in self.added:
            return loosely(marks)
        return f"<[{self.added[mark]}]> {loosely(marks.removeprefix(mark))}"

    def _calls(self, rules: Rules, dialect: Dialect, tools: Mapping[str, Schema]) -> str:
        one = rules.rule(" | ".join(rules.rule(_call(rules, dialect, *tool)) for tool in tools.items()))
        rest = f"{one} {loosely(dialect.closes)}"
        body = f"{loosely(dialect.opens) if dialect.begin else self._first(dialect.opens)} {rest}"
        if self.parallel and dialect.parallel:
            body += f" ({exactly(dialect.separator)} {SPACE} {loosely(dialect.opens)} {rest})*"
        if dialect.listed:
            body = f'{SPACE} "[" {body} "]"'
        begin, end = self._first(dialect.begin), dialect.end and f"{SPACE} {exactly(dialect.end)}"
        if dialect.begin and (dialect.bare or (dialect.opens and not self.forced)):
            begin, end = f"({begin})?", end and f"({end})?"
        whole = f"{begin} {body} {end}"
        # Qwen wraps each call on its own, where others wrap them all at once.
        repeats = self.parallel and dialect.opens and dialect.end
        return f"{whole} ({SPACE} {loosely(dialect.begin)} {body} {end})*" if repeats else whole


def _call(rules: Rules, dialect: Dialect, name: str, schema: Schema) -> str:
    notation = dialect.arguments
    if isinstance(notation, Tags):
        arguments = f"{'' if dialect.ready else SPACE} {rules.tags(notation, schema)}"
    else:
        arguments = rules.object(notation, schema, schema)
    if dialect.envelope:
        kind = f'({_pair("type", exactly(dumps("function")))} "," {GAP})?' if dialect.bare else ""
        number = f'("," {GAP} {_pair("id", _ID)})?' if dialect.listed else ""
        named, given = _pair("name", exactly(dumps(name))), _pair(dialect.envelope, arguments)
        return f'"{{" {GAP} {kind} {named} "," {GAP} {given} {number} {GAP} "}}"'
    suffix = dialect.suffix and f"/{dialect.suffix}/" + ("?" if re.fullmatch(dialect.suffix, "") else "")
    return f"{exactly(dialect.prefix + name)} {suffix} {loosely(dialect.ready)} {arguments}"


def _pair(key: str, value: str) -> str:
    return f'{exactly(dumps(key) + ":")} " "? {value}'
