"""Turns sampled tokens into deltas."""

import codecs
from collections.abc import Container, Iterable, Sequence

from engine.core.deltas import Call, Delta, Reasoning, Text
from engine.core.messages import ToolCall
from engine.inference.formats.parser import Parser, Syntax
from engine.inference.formats.stops import Stops


class Spelling:
    """The text of a stream of tokens, in whole characters and without the `hidden` tokens."""

    def __init__(self, pieces: Sequence[bytes], hidden: Container[int] = ()) -> None:
        self._pieces = pieces
        self._hidden = hidden
        self._rest = b""

    def feed(self, token: int) -> str:
        if token in self._hidden:
            return ""
        data = self._rest + self._pieces[token]
        text, used = codecs.utf_8_decode(data, "replace", False)
        self._rest = data[used:]
        return text


class _Margin:
    """Holds white space back until something follows it."""

    def __init__(self) -> None:
        self.held: list[str] = []

    def feed(self, text: str) -> str:
        body = text.rstrip()
        if not body:
            self.held.append(text)
            return ""
        held, self.held = self.held, [text[len(body) :]]
        return "".join(held) + body


class Reply:
    """One answer being read. Stop strings apply to its text, not to its reasoning or its calls.

    Without a syntax, everything is text.
    """

    def __init__(self, spelling: Spelling, syntax: Syntax | None, stops: Iterable[str] = ()) -> None:
        self._spelling = spelling
        self._stops = Stops(stops)
        self._parser = Parser(syntax, self) if syntax else None
        self._deltas: list[Delta] = []
        # The white space that sets reasoning and calls apart belongs to the format.
        self._text_margin = _Margin() if syntax and syntax.dialect else None
        self._thought_margin = _Margin()
        self._has_thought = bool(syntax and syntax.resumed)
        self.done = False
        self.stop: str | None = None
        self.called = False
        self.reasoning_tokens = 0

    def feed(self, token: int) -> list[Delta]:
        text = self._spelling.feed(token)
        if parser := self._parser:
            was_thinking = parser.thinking
            parser.feed(text)
            self.reasoning_tokens += was_thinking or parser.thinking
        else:
            self.text(text)
        deltas, self._deltas = self._deltas, []
        return deltas

    def finish(self, truncated: bool) -> list[Delta]:
        if self._parser and not self.done:
            self._parser.finish(truncated)
        self._send(self._stops.flush())
        if self._text_margin and not self.called and (space := "".join(self._text_margin.held)):
            self._deltas.append(Text(text=space))
        deltas, self._deltas, self._text_margin = self._deltas, [], None
        return deltas

    def text(self, text: str) -> None:
        self._send(self._stops.feed(text))
        if self._stops.found:
            self.done, self.stop = True, self._stops.found

    def reasoning(self, text: str) -> None:
        if not self._has_thought:
            text = text.lstrip()
            self._has_thought = bool(text)
        if (text := self._thought_margin.feed(text)) and not self.done:
            self._deltas.append(Reasoning(text=text))

    def call(self, call: ToolCall) -> None:
        if not self.done:
            self._send(self._stops.flush())
            self._deltas.append(Call(call=call))
            self.called = True

    def _send(self, text: str) -> None:
        if self._text_margin:
            text = self._text_margin.feed(text)
        if text:
            self._deltas.append(Text(text=text))
