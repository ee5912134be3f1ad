"""Tokenises a rendered prompt so that only the template's own text becomes control tokens.

Before rendering, `escape` disguises every control token spelled in a message. After it, the prompt is cut at
the control tokens that remain. llama.cpp cuts at the same places, so each piece between them can be
tokenised once and remembered, and the result equals tokenising the whole.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby, pairwise

import numpy as np
from pydantic import JsonValue

from engine.core.request import Caller
from engine.inference.formats.cache import Cache
from engine.inference.vocabulary import Tokens, Vocabulary

# Rare, but printable: a template that prints a dict would turn any other character into an escape.
IMAGE, _GUARD = "\u2e4d", "\u2e4e"
_DISGUISED = re.compile(f"{_GUARD}([0-9a-fA-F]{{1,5}}){_GUARD}")
_NOTHING: Tokens = np.empty(0, np.int32)


@dataclass(frozen=True)
class Encoded:
    tokens: Tokens
    images: list[int]
    """The token offset of each `IMAGE`."""
    cuts: list[tuple[int, int]]
    """The character offset and the token offset at which each piece starts."""


class Encoder:
    def __init__(self, vocabulary: Vocabulary, sample: str) -> None:
        """`sample` is a rendered conversation, which shows the added tokens that are worth cutting at."""
        self._vocabulary = vocabulary
        marks = {mark: token for mark, token in vocabulary.markers.items() if len(mark.strip()) > 2}
        self._ids = {mark: token for mark, token in marks.items() if mark in sample} | dict(
            vocabulary.controls
        )
        self._cut = re.compile(f"({_any_of([*self._ids, IMAGE])})")
        # llama.cpp counts some turn marks, such as gpt-oss's `<|start|>`, as plain added tokens.
        turn_marks = [mark for mark in marks if "|" in mark or "｜" in mark or marks[mark] in vocabulary.ends]
        self._turn_mark = _initials(turn_marks)
        self._dangerous = _initials([*vocabulary.controls, *turn_marks, IMAGE, _GUARD])
        self._pieces: Cache[Tokens] = Cache(megabytes=32)

    def escape(self, text: str) -> str:
        return self._dangerous.sub(_disguise, text)

    def escape_own(self, text: str) -> str:
        """Disguise only the characters that mean something here, and leave control tokens live."""
        return re.sub(f"[{IMAGE}{_GUARD}]", _disguise, text)

    def escape_json(self, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {self.escape(key): self.escape_json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.escape_json(item) for item in value]
        return self.escape(value) if isinstance(value, str) else value

    def encode(self, text: str, caller: Caller) -> Encoded:
        vocabulary = self._vocabulary
        pieces = self._cut.split(text)
        runs: list[Tokens] = []
        token = None
        for index, piece in enumerate(pieces):
            if index % 2:
                token = self._ids.get(piece)
                runs.append(_NOTHING if token is None else np.array([token], np.int32))
                continue
            if token in vocabulary.strips:
                piece = piece.lstrip(" \t\n\v\f\r")
            make = partial(self._plain, piece)
            runs.append(self._pieces.get(caller, piece, 4 * len(piece), make) if piece else _NOTHING)
        tokens = np.concatenate(runs)
        adds = vocabulary.adds_bos and vocabulary.bos is not None and vocabulary.bos not in tokens[:1]
        offsets = list(accumulate(map(len, runs), initial=int(adds)))
        return Encoded(
            np.concatenate([np.array([vocabulary.bos], np.int32), tokens]) if adds else tokens,
            [offset for piece, offset in zip(pieces, offsets, strict=False) if piece == IMAGE],
            list(zip(accumulate(map(len, pieces), initial=0), offsets, strict=True)),
        )

    def _plain(self, piece: str) -> Tokens:
        encode = self._vocabulary.encode
        parts = _DISGUISED.split(piece)
        parts[1::2] = (chr(int(code, 16)) for code in parts[1::2])
        text = "".join(parts)
        # `encode` would recognise a disguised turn mark, so it never sees one whole.
        revealed = list(accumulate(map(len, parts)))[1::2]
        cuts = [*(end for end in revealed if self._turn_mark.match(text, end - 1)), len(text)]
        runs = [encode(text[: cuts[0]])]
        for start, end in pairwise(cuts):
            # Some tokenizers put a space before any text. A line break takes that space, and is dropped.
            lead, run = encode("\n"), encode("\n" + text[start:end])
            runs.append(
                run[len(lead) :] if np.array_equal(run[: len(lead)], lead) else encode(text[start:end])
            )
        return np.concatenate(runs)


def _disguise(found: re.Match[str]) -> str:
    return f"{_GUARD}{ord(found[0]):x}{_GUARD}"


def _any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of thousands of words, shaped as a tree so that matching stays quick."""
    ordered = sorted({word for word in words if len(word) < 200})
    options = [
        re.escape(initial) + _any_of(word[1:] for word in group)
        for initial, group in groupby(filter(None, ordered), key=lambda word: word[0])
    ]
    pattern = "|".join(options)
    if options and "" in ordered:
        return f"(?:{pattern})?"
    return f"(?:{pattern})" if len(options) > 1 else pattern


def _initials(words: Iterable[str]) -> re.Pattern[str]:
    """Matches the first character of each of the words, even where they overlap."""
    options = [
        f"{re.escape(initial)}(?={_any_of(word[1:] for word in group)})"
        for initial, group in groupby(sorted(words), key=lambda word: word[0])
    ]
    return re.compile("|".join(options) or "(?!)")
