"""Reads text that is still arriving.

Each method is a generator that yields until it has seen enough to be sure, so what it returns does not
depend on how the text was cut. Nothing is read twice but the few characters of an unfinished mark.
"""

import re
from collections.abc import Callable, Generator
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")
Reading = Generator[None, None, T]
_SPACE = re.compile(r"\s*")


class Malformed(Exception):
    """The text is not what the format promises."""


class _Marks:
    def __init__(self, marks: tuple[str, ...]) -> None:
        ordered = sorted(filter(None, marks), key=len, reverse=True)
        self.whole = re.compile("|".join(map(re.escape, ordered)) or "(?!)")
        self.initial = re.compile("|".join({re.escape(mark[0]) for mark in ordered}) or "(?!)")
        self._beginnings = {mark[:length] for mark in ordered for length in range(1, len(mark))}
        self._longest = max(map(len, marks), default=0)

    def may_grow(self, text: str, at: int) -> bool:
        return len(text) - at < self._longest and text[at:] in self._beginnings


_compile = lru_cache(maxsize=256)(_Marks)


class Scanner:
    def __init__(self) -> None:
        self._text = ""
        self._at = 0
        self._record: list[str] | None = None
        self._recorded_from = 0
        self.ended = False
        self.starved = False
        """The text ended where a mark could have been starting."""

    def add(self, text: str) -> None:
        if self._record is not None:
            self._record.append(self._text[self._recorded_from : self._at])
            self._recorded_from = 0
        self._text = self._text[self._at :] + text
        self._at = 0

    @property
    def unread(self) -> str:
        return self._text[self._at :]

    @property
    def exhausted(self) -> bool:
        return self.ended and self._at == len(self._text)

    def record(self) -> None:
        self._record, self._recorded_from = [], self._at

    def recorded(self) -> str:
        """Stop recording, and return what was read meanwhile."""
        parts, self._record = self._record or [], None
        return "".join(parts) + self._text[self._recorded_from : self._at]

    def skip(self, mark: str) -> None:
        """Step over a mark that was just seen."""
        self._at += len(mark)

    def stream(self, marks: tuple[str, ...], sink: Callable[[str], object]) -> Reading[str]:
        """Pass text on up to the first mark, and return that mark unread; "" if the text ends first."""
        known = _compile(marks)
        while True:
            text, start = self._text, self._at
            stop, mark = len(text), ""
            candidate = known.initial.search(text, start)
            while candidate:
                at = candidate.start()
                if not self.ended and known.may_grow(text, at):
                    stop = at
                    break
                if found := known.whole.match(text, at):
                    stop, mark = at, found[0]
                    break
                candidate = known.initial.search(text, at + 1)
            self._at = stop
            if stop > start:
                sink(text[start:stop])
            if mark or self.ended:
                return mark
            yield

    def until(self, *marks: str) -> Reading[tuple[str, str]]:
        """The text before the first mark, and that mark, unread."""
        parts: list[str] = []
        mark = yield from self.stream(marks, parts.append)
        return "".join(parts), mark

    def run(self, pattern: re.Pattern[str] = _SPACE) -> Reading[str]:
        """Read a run of one class of characters, by default white space."""
        parts = []
        while True:
            if found := pattern.match(self._text, self._at):
                parts.append(found[0])
                self._at = found.end()
            if self.ended or self._at < len(self._text):
                return "".join(parts)
            yield

    def peek(self, *marks: str) -> Reading[str]:
        """The mark that comes next, unread, or ""."""
        known = _compile(marks)
        while self._at == len(self._text) or known.may_grow(self._text, self._at):
            if self.ended:
                self.starved = True
                break
            yield
        found = known.whole.match(self._text, self._at)
        return found[0] if found else ""

    def take(self, *marks: str) -> Reading[str]:
        """Read white space, and then one of the marks if it is next."""
        yield from self.run()
        mark = yield from self.peek(*marks)
        self.skip(mark)
        return mark

    def expect(self, marks: str) -> Reading[None]:
        """Read each line of `marks`, with any white space before it."""
        for mark in filter(None, marks.split("\n")):
            if not (yield from self.take(mark)):
                raise Malformed
