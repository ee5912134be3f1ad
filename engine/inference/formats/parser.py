"""Splits a reply into reasoning, text and tool calls as it arrives."""

import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from pydantic import JsonValue

from engine.core.messages import ToolCall
from engine.inference.formats.arguments import read_literals, read_tags
from engine.inference.formats.dialects import JSON, Dialect, Tags
from engine.inference.formats.framings import Framing, Place
from engine.inference.formats.scanner import Malformed, Reading, Scanner
from engine.inference.formats.schemas import Schema

_NAME = re.compile(r"[\w.:/-]+")
_TO_ITSELF = re.compile(r"analysis|to=self")
_TO_BUILTIN = re.compile(r"to=(?!self|user|assistant)")


@dataclass(frozen=True)
class Syntax:
    """What to expect of one reply. Without a dialect, whatever looks like a call is text."""

    framing: Framing
    place: Place = "start"
    dialect: Dialect | None = None
    tools: Mapping[str, Schema] = field(default_factory=dict)
    resumed: bool = False
    """The reply carries on from text that the prompt ends with."""
    structured: bool = False
    """The text is JSON, so nothing inside it is a call."""


class Listener(Protocol):
    def text(self, text: str) -> None: ...
    def reasoning(self, text: str) -> None: ...
    def call(self, call: ToolCall) -> None: ...


@dataclass
class Transcript:
    """Everything that a whole reply held."""

    texts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)

    def text(self, text: str) -> None:
        self.texts.append(text)

    reasoning = text

    def call(self, call: ToolCall) -> None:
        self.calls.append(call)


def parse(syntax: Syntax, text: str) -> Transcript:
    transcript = Transcript()
    parser = Parser(syntax, transcript)
    parser.feed(text)
    parser.finish(truncated=False)
    return transcript


class Parser:
    def __init__(self, syntax: Syntax, listener: Listener) -> None:
        self._syntax = syntax
        self._listener = listener
        self._scanner = Scanner()
        self._truncated = False
        dialect = syntax.dialect
        self._triggers = (
            tuple(filter(None, (dialect.begin.strip(), dialect.opens.strip()))) if dialect else ()
        )
        self.thinking = syntax.place == "thought"
        self.opening = ""
        """The reply from the mark that began its first call, as far as it had arrived by then."""
        self._steps = self._reply()

    def feed(self, text: str) -> None:
        self._scanner.add(text)
        next(self._steps, None)

    def finish(self, truncated: bool) -> None:
        self._scanner.ended, self._truncated = True, truncated
        next(self._steps, None)

    def _reply(self) -> Reading[None]:
        scanner, framing, dialect = self._scanner, self._syntax.framing, self._syntax.dialect
        if self._syntax.place != "answer":
            yield from self._header() if framing.headers and not self.thinking else self._preamble()
            if dialect and dialect.bare and (yield from scanner.peek("[" if dialect.listed else "{")):
                yield from self._calls(dialect, marked=False)
        triggers = () if self._calls_in_headers else self._triggers
        if self._syntax.structured and not framing.to_answer and not (yield from scanner.peek(*triggers)):
            triggers = ()
        marks = (*framing.silent, *framing.headers, *triggers)
        while mark := (yield from scanner.stream(marks, self._listener.text)):
            if mark in framing.headers:
                yield from self._header()
            elif dialect and mark in self._triggers:
                yield from self._calls(dialect)
            else:
                scanner.skip(mark)

    @property
    def _calls_in_headers(self) -> bool:
        body, dialect = self._syntax.framing.body, self._syntax.dialect
        return bool(body and dialect and dialect.ready == body)

    def _preamble(self) -> Reading[None]:
        """Read the reasoning, if the reply starts with any."""
        scanner, framing = self._scanner, self._syntax.framing
        space = yield from scanner.run()
        if (yield from scanner.take(framing.opens.strip())) or self.thinking:
            self._listener.reasoning(space)
            yield from self._thought()
            space = yield from scanner.run()
            space = space.rpartition("\n")[2] if "\n" in space else ""
        self._listener.text(space)

    def _thought(self) -> Reading[None]:
        """A call inside reasoning is only an idea, unless the model ends its turn on it."""
        scanner, framing, listener = self._scanner, self._syntax.framing, self._listener
        self.thinking = True
        ends = framing.closes.strip(), framing.to_answer
        triggers = () if framing.headers else self._triggers
        mark = yield from scanner.stream((*ends, *triggers), listener.reasoning)
        if mark in triggers:
            held, mark = yield from scanner.until(*ends)
            final = not mark and not self._truncated
            found = parse(replace(self._syntax, place="answer"), held) if final else Transcript()
            if found.calls and not "".join(found.texts).strip():
                for call in found.calls:
                    listener.call(call)
            else:
                listener.reasoning(held)
        scanner.skip(mark)
        self.thinking = False

    def _header(self) -> Reading[None]:
        """Read a message's header, and its body too unless that is for the person."""
        scanner, framing, dialect = self._scanner, self._syntax.framing, self._syntax.dialect
        triggers = self._triggers if self._calls_in_headers else ()
        header, mark = yield from scanner.until(framing.body, framing.closes, *triggers)
        if dialect and mark in triggers:
            yield from self._calls(dialect)
            return
        scanner.skip(mark)
        if mark != framing.body:
            if not self._truncated and not any(start in header for start in framing.headers):
                self._listener.text(header)
        elif _TO_BUILTIN.search(header):  # No such tool was offered, so there is nobody to deliver it to.
            yield from scanner.until(framing.closes, *framing.silent)
        elif _TO_ITSELF.search(header):
            yield from self._thought()

    def _calls(self, dialect: Dialect, marked: bool = True) -> Reading[None]:
        """Read a run of calls. What turns out to be none is text, unless it was cut off."""
        scanner = self._scanner
        if marked and not self.opening:
            self.opening = scanner.unread
        scanner.record()
        try:
            begun = yield from scanner.take(dialect.begin.strip())
            if dialect.listed or not dialect.opens:
                yield from self._expression(dialect, marked)
            else:
                yield from self._section(dialect, bool(begun))
        except Malformed:
            text = scanner.recorded()
            is_call = marked or any(name in text[:100] for name in self._syntax.tools)
            if is_call and self._truncated and (scanner.starved or scanner.exhausted):
                scanner.skip(scanner.unread)
            else:
                self._listener.text(text)
        else:
            scanner.recorded()

    def _expression(self, dialect: Dialect, marked: bool) -> Reading[None]:
        scanner = self._scanner
        yield from scanner.expect("[" if dialect.listed else "")
        calls = [(yield from self._call(dialect))]
        while dialect.listed and (yield from scanner.take(dialect.separator)):
            calls.append((yield from self._call(dialect)))
        yield from scanner.expect("]" if dialect.listed else "")
        if not marked and any(call.name not in self._syntax.tools for call in calls):
            raise Malformed
        for call in calls:
            self._listener.call(call)
        if dialect.end:
            yield from scanner.take(dialect.end)

    def _section(self, dialect: Dialect, begun: bool) -> Reading[None]:
        scanner, opens = self._scanner, dialect.opens.strip()
        if begun:
            stray, mark = yield from scanner.until(opens, dialect.end)
            if mark != opens:
                yield from scanner.expect(dialect.end)
                if stray.strip():
                    raise Malformed
                return
        while True:
            self._listener.call((yield from self._call(dialect)))
            scanner.record()
            if (
                not dialect.end
                or (yield from scanner.take(dialect.end))
                or not (yield from scanner.peek(opens))
            ):
                return

    def _call(self, dialect: Dialect) -> Reading[ToolCall]:
        scanner, notation = self._scanner, dialect.arguments
        yield from scanner.expect(dialect.opens)
        name: JsonValue
        arguments: JsonValue
        if dialect.envelope:
            whole = yield from read_literals(scanner, JSON)
            name, arguments = whole.get("name"), whole.get("arguments", whole.get("parameters", {}))
        else:
            name, mark = yield from self._name(dialect)
            if mark == dialect.empty:
                return _tool_call(name, {})
            if isinstance(notation, Tags):
                arguments = yield from read_tags(scanner, dialect, notation, self._syntax.tools.get(name, {}))
            else:
                arguments = yield from read_literals(scanner, notation)
        try:
            yield from scanner.expect(dialect.closes)
        except Malformed:  # A model may end its turn in place of the closing mark.
            if self._truncated or not scanner.exhausted:
                raise
        return _tool_call(name, arguments)

    def _name(self, dialect: Dialect) -> Reading[tuple[str, str]]:
        scanner, notation = self._scanner, dialect.arguments
        if dialect.ready:
            label, mark = yield from scanner.until(dialect.ready.strip(), dialect.empty)
            scanner.skip(mark)
        elif isinstance(notation, Tags):
            label, mark = yield from scanner.until(notation.opens, dialect.closes)
        else:
            label, mark = yield from scanner.until(notation.brackets[0], dialect.closes or "]")
        label = label.strip().removeprefix(dialect.prefix)
        # A name's own ending may look like the suffix, so an offered name wins over the shortest reading.
        offered = [name for name in self._syntax.tools if label.startswith(name)]
        names = [name for name in offered if re.fullmatch(f"(?:{dialect.suffix})?", label[len(name) :])]
        found = re.fullmatch(f"({_NAME.pattern}?)(?:{dialect.suffix})?", label[:1024])
        if not mark or not (names or found):
            raise Malformed
        return max(names, key=len) if names or not found else found[1], mark


def _tool_call(name: JsonValue, arguments: JsonValue) -> ToolCall:
    try:
        if isinstance(arguments, str):  # Some models write the object as a string, as OpenAI's API does.
            arguments = json.loads(arguments)
        text = json.dumps(arguments, ensure_ascii=False, allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        raise Malformed from None
    if not isinstance(name, str) or not name.isprintable() or not name or not isinstance(arguments, dict):
        raise Malformed
    # Half of a surrogate pair cannot be sent as UTF-8, but can as a JSON escape.
    text = text.encode(errors="backslashreplace").decode()
    return ToolCall(id=f"call_{secrets.token_hex(12)}", name=name, arguments=text)
