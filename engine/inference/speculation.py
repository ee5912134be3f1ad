"""Adds guessed tokens to a step while they are expected to pay for themselves.

Every token is still sampled from the model's own logits, and a guess counts only while it equals what was
sampled. So guesses change the speed and never the distribution.
"""

from collections.abc import Mapping

import numpy as np

from engine.inference.costs import Costs
from engine.inference.drafting import Drafter, Drafting
from engine.inference.job import Job
from engine.inference.lookup import Guess, Lookup
from engine.inference.runtime import Runtime
from engine.inference.vocabulary import Tokens

_WIDEST = 64
_HOPELESS = 0.3
_MARGIN = 1.1
_SHARED_MARGIN = 1.25  # One answer's guesses lengthen everyone's step, and put answers out of step.


class Speculation:
    def __init__(self, runtime: Runtime, drafter: Drafter | None = None) -> None:
        self._runtime = runtime
        self.costs = Costs(runtime, measured=True)
        self._fixed_costs = Costs(runtime, measured=False)
        self.drafting = Drafting(drafter, self.costs) if drafter else None

    def drafts(self, lookups: Mapping[Job, Lookup]) -> dict[Job, Tokens]:
        """`lookups` has every job of the step. What the context suggests is free, so it comes first."""
        drafts = self._choose({job: lookup.guess(_room(job)) for job, lookup in lookups.items()})
        if self.drafting and not drafts and len(lookups) == 1:
            (job,) = lookups
            if not job.repeatable and (tokens := self.drafting.guess(job, _room(job))) is not None:
                return {job: tokens}
        return drafts

    def _choose(self, guesses: Mapping[Job, Guess | None]) -> dict[Job, Tokens]:
        """The share of each guess that gives the most tokens for the time."""
        hopeful = {job: guess for job, guess in guesses.items() if guess and guess.chances[0] > _HOPELESS}
        # Tiles would have several sequences attend to one another's cells.
        room = min(_WIDEST - (len(guesses) > 1), self._runtime.batch) - len(guesses)
        if not hopeful or room <= 0:
            return {}
        chances = np.concatenate([guess.chances for guess in hopeful.values()])
        order = np.argsort(-chances, kind="stable")[:room]
        tokens = len(guesses) + np.concatenate([[0], chances[order].cumsum()])
        context = sum(job.computed for job in guesses) / len(guesses)
        # Measured costs would make a repeatable job's batches depend on the clock.
        costs = self._fixed_costs if any(job.repeatable for job in guesses) else self.costs
        speeds = tokens / costs.of_drafts(len(guesses), chances[order], context)
        best = int(speeds.argmax())
        if speeds[best] < (_MARGIN if len(guesses) == 1 else _SHARED_MARGIN) * speeds[0]:
            return {}
        owners = np.repeat(np.arange(len(hopeful)), [len(guess.tokens) for guess in hopeful.values()])
        counts = np.bincount(owners[order[:best]], minlength=len(hopeful))
        return {job: guess.tokens[:n] for (job, guess), n in zip(hopeful.items(), counts, strict=True) if n}


def _room(job: Job) -> int:
    """A first token waits for no guess."""
    return min(_WIDEST - 1, job.limit - job.length - 1) if job.length > job.prompt_length else 0
