"""Turns sampled tokens into deltas."""

import codecs

from engine.core.deltas import Delta, Text
from engine.inference.formats.stops import Stops
from engine.inference.vocabulary import Vocabulary


class Reply:
    def __init__(self, vocabulary: Vocabulary, stops: tuple[str, ...]) -> None:
        self._pieces = vocabulary.pieces
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._stops = Stops(stops)
        self.done = False
        self.stop: str | None = None
        self.called = False
        self.reasoning_tokens = 0

    def feed(self, token: int) -> list[Delta]:
        text = self._stops.feed(self._decoder.decode(self._pieces[token]))
        self.stop = self._stops.found
        self.done = self.stop is not None
        return [Text(text=text)] if text else []

    def finish(self, truncated: bool) -> list[Delta]:
        text = self._stops.flush()
        return [Text(text=text)] if text else []
