"""Keeps one answer's sampling inside a grammar."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from engine.core.errors import BadRequest
from engine.inference.formats.parser import Parser, Syntax, Transcript
from engine.inference.formats.reply import Spelling

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer


class Opening:
    """Watches a free reply for the start of a call."""

    def __init__(self, spelling: Spelling, syntax: Syntax) -> None:
        self._spelling = spelling
        self._parser = Parser(syntax, Transcript())
        # Without a mark, only an offered tool's name tells a call from an answer that looks like one.
        dialect = syntax.dialect
        form = "[{}(" if dialect and dialect.listed else '{{"name": "{}"'
        self._bare = tuple(form.format(name) for name in syntax.tools) if dialect and dialect.bare else ()
        self._start = ""

    def feed(self, token: int) -> str:
        """The text of the call so far, once one has begun."""
        text = self._spelling.feed(token)
        self._parser.feed(text)
        if self._bare and len(self._start) < 200:
            self._start = (self._start + text).lstrip()
            if self._start.startswith(self._bare):
                return self._start
        return self._parser.opening


class Constraint:
    """With an `opening`, everything is allowed until a call has begun."""

    def __init__(
        self, matcher: "LLMatcher", tokenizer: "LLTokenizer", opening: Opening | None = None
    ) -> None:
        self._matcher = matcher
        self._tokenizer = tokenizer
        self._ends = frozenset(tokenizer.eos_tokens)
        self._opening = opening
        self._free = opening is not None

    def allows(self, token: int) -> bool:
        if self._free:
            return True
        if token in self._ends:
            return self._matcher.is_accepting()
        return self._matcher.validate_tokens([token]) == 1

    def mask(self) -> NDArray[np.bool_]:
        """The allowed tokens. Raises `BadRequest` if the schema proves too much for llguidance."""
        if self._free:
            return np.ones(self._tokenizer.vocab_size, np.bool_)
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        if self._matcher.is_error():
            raise BadRequest("The schema is too complex to follow. Simplify it and try again.")
        return np.unpackbits(bits, count=self._tokenizer.vocab_size, bitorder="little").view(np.bool_)

    def accept(self, token: int) -> None:
        if not self._free:
            if token not in self._ends:
                self._matcher.consume_token(token)
        elif self._opening and (text := self._opening.feed(token)):
            # If the token that began the call already strays, the parser alone judges the call.
            self._opening, self._free = None, not self.advance(text)

    def advance(self, text: str) -> bool:
        """Take in text that is already written, and say whether the grammar allows it."""
        tokens = self._tokenizer.greedy_tokenize(text)
        return self._matcher.try_consume_tokens(tokens) == len(tokens)


class _Rut:
    """Counts the tokens in a row that each end a phrase of four which was written three times before."""

    def __init__(self) -> None:
        self._phrases: Counter[tuple[int, ...]] = Counter()
        self._phrase: tuple[int, ...] = ()
        self.length = 0

    def add(self, token: int) -> None:
        self._phrase = (*self._phrase[-3:], token)
        self.length = self.length + 1 if self._phrases[self._phrase] >= 3 else 0
        self._phrases[self._phrase] += 1


class Insistent(Constraint):
    """Gets a required JSON call out of an untrained model, which may repeat itself without end.

    Once it is in such a rut, the string or the list that it is writing is closed for it.
    """

    def __init__(self, matcher: "LLMatcher", tokenizer: "LLTokenizer") -> None:
        super().__init__(matcher, tokenizer)
        self._exact = _Rut()
        self._words = _Rut()  # Catches one line that is numbered over and over.
        self._due: list[int] = []

    def allows(self, token: int) -> bool:
        return token == self._due[0] if self._due else super().allows(token)

    def mask(self) -> NDArray[np.bool_]:
        if not self._due:
            return super().mask()
        only = np.zeros(self._tokenizer.vocab_size, np.bool_)
        only[self._due[0]] = True
        return only

    def accept(self, token: int) -> None:
        super().accept(token)
        self._exact.add(token)
        if self._tokenizer.decode_bytes([token])[-1:].isalpha():
            self._words.add(token)
        if self._due:
            self._due = self._due[1:]
            self._exact.length = self._words.length = 0
        elif self._exact.length >= 48 or self._words.length >= 128:
            in_string = self._spell("\\n")
            if not in_string and self._exact.length < 48:  # Records with the same keys are no rut.
                self._words.length = 0
                return
            closers = ('"]', '"}', '",') if in_string else ("]", "}")
            self._due = next(filter(None, map(self._spell, closers)), [])

    def _spell(self, text: str) -> list[int]:
        """The tokens of the text, if it may come next."""
        tokens = self._tokenizer.greedy_tokenize(text)
        return tokens if self._matcher.validate_tokens(tokens) == len(tokens) else []
