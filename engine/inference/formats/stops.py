"""Ends a stream of text at the first stop string, however the stream is cut."""

from collections.abc import Iterable


class Stops:
    """Holds text back for as long as it could still become a stop string."""

    def __init__(self, stops: Iterable[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self._initials = {stop[0] for stop in self._stops}
        self._held = ""
        self.found: str | None = None

    def feed(self, text: str) -> str:
        if self.found:
            return ""
        if not self._held and self._initials.isdisjoint(text):
            return text
        text = self._held + text
        # The stop that is complete first wins, as it would if the text came a character at a time.
        hits = [(at + len(stop), at, stop) for stop in self._stops if (at := text.find(stop)) >= 0]
        if hits:
            _, at, self.found = min(hits)
            self._held = ""
            return text[:at]
        cut = min(unfinished(text, stop) for stop in self._stops)
        self._held = text[cut:]
        return text[:cut]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held


def unfinished(text: str, word: str) -> int:
    """Where the longest end of `text` that begins `word` starts; the length of `text` if none does."""
    at = text.find(word[0], max(len(text) - len(word) + 1, 0))
    while at >= 0 and not word.startswith(text[at:]):
        at = text.find(word[0], at + 1)
    return at if at >= 0 else len(text)
