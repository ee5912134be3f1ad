"""Decides how many tokens a draft model or prediction head guesses, from what its guesses have earned."""

import time
from typing import Protocol

import numpy as np

from engine.inference.costs import Costs
from engine.inference.job import Job
from engine.inference.vocabulary import Tokens

_LONGEST = 7
_MARGIN = 1.1
_FADING = 0.98
_TRIAL_GUESSES = 8
_REST_STEPS = 1024
"""While guessing does not pay, it is tried again this often."""


class Drafter(Protocol):
    def reset(self) -> None:
        """What follows is another conversation."""

    def note(self, piece: int, output: int) -> None:
        """The conversation's next token was sampled from this row of the model's latest step."""

    def guess(self, tokens: Tokens, count: int) -> Tokens: ...


class Drafting:
    """It serves a job that is alone in its steps. With more, the model's time is better spent on them."""

    def __init__(self, drafter: Drafter, costs: Costs) -> None:
        self._drafter = drafter
        self._costs = costs
        self._job: Job | None = None
        self._noted = 0
        self._last: tuple[int, Tokens] | None = None
        self._trials = _TRIAL_GUESSES
        self._rested = 0
        self._tries = self._hits = self._guessed = self._seconds = 0.0

    def note(self, job: Job, piece: int, output: int) -> None:
        if job is not self._job or job.length != self._noted + 1:
            self._drafter.reset()
            self._job, self._last = job, None
        self._noted = job.length
        self._drafter.note(piece, output)

    def guess(self, job: Job, most: int) -> Tokens | None:
        if job is not self._job or job.length != self._noted or not self._costs.unit:
            return None
        self._learn(job)
        count = min(most, self._length(job))
        if not count:
            return None
        began = time.perf_counter()
        tokens = self._drafter.guess(job.tokens, count)
        self._seconds = _FADING * self._seconds + time.perf_counter() - began
        self._guessed = _FADING * self._guessed + count
        self._last = job.length, tokens
        return tokens if len(tokens) else None

    def _learn(self, job: Job) -> None:
        if self._last:
            length, guessed = self._last
            right = int(
                np.append(job.tokens[length:][: len(guessed)] == guessed[: job.length - length], 0).argmin()
            )
            self._hits = _FADING * self._hits + right
            self._tries = _FADING * self._tries + min(right + 1, len(guessed))
            self._last = None

    def _length(self, job: Job) -> int:
        if self._trials:
            self._trials -= 1
            return 3
        counts = np.arange(_LONGEST + 1)
        chances = np.float_power(self._hits / (self._tries + 0.5), counts, dtype=np.float64)
        guessing = counts * self._seconds / self._guessed / self._costs.unit
        speeds = chances.cumsum() / (self._costs.of_drafts(1, chances[1:], job.computed) + guessing)
        if speeds.max() >= _MARGIN * speeds[0]:
            return int(speeds.argmax())
        self._rested += 1
        if self._rested == _REST_STEPS:
            self._trials, self._rested = _TRIAL_GUESSES, 0
            self._tries = self._hits = self._guessed = self._seconds = 0.0
        return 0
