"""Adds guessed tokens to a step while they are expected to pay for themselves.

Every token is still sampled from the model's own logits, and a guess counts only while it equals what was
sampled. So guesses change the speed and never the distribution.
"""

from collections.abc import Mapping

import numpy as np

from engine.inference.costs import Costs
from engine.inference.job import Job
from engine.inference.lookup import Guess
from engine.inference.runtime import Runtime
from engine.inference.vocabulary import Tokens

WIDEST = 64
_HOPELESS = 0.3
_MARGIN = 1.1


class Speculation:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.costs = Costs(runtime.accelerated)
        self._fixed_costs = Costs(runtime.accelerated)

    def choose(self, guesses: Mapping[Job, Guess | None]) -> dict[Job, Tokens]:
        """`guesses` has every job of the step. The answer gives the most tokens for the time."""
        hopeful = {job: guess for job, guess in guesses.items() if guess and guess.chances[0] > _HOPELESS}
        # Tiles would have several sequences attend to one another's cells.
        room = min(WIDEST - (len(guesses) > 1), self._runtime.batch) - len(guesses)
        if not hopeful or room <= 0:
            return {}
        chances = np.concatenate([guess.chances for guess in hopeful.values()])
        order = np.argsort(-chances, kind="stable")[:room]
        tokens = len(guesses) + np.concatenate([[0], chances[order].cumsum()])
        widths = len(guesses) + np.arange(len(tokens))
        context = sum(job.computed for job in guesses) / len(guesses)
        # Measured costs would make a repeatable job's batches depend on the clock.
        model = self._fixed_costs if any(job.repeatable for job in guesses) else self.costs
        costs = model.predict(widths, context)
        if not self._runtime.undoes:
            # After a wrong guess the right tokens before it are computed again, in a step of its own.
            missed = 1 - chances[order]
            costs[1:] += missed * model.predict(np.ceil(tokens[1:]).astype(np.int64), context)
        speeds = tokens / costs
        best = int(speeds.argmax())
        if speeds[best] < _MARGIN * speeds[0]:
            return {}
        owners = np.repeat(np.arange(len(hopeful)), [len(guess.tokens) for guess in hopeful.values()])
        counts = np.bincount(owners[order[:best]], minlength=len(hopeful))
        return {job: guess.tokens[:n] for (job, guess), n in zip(hopeful.items(), counts, strict=True) if n}
