"""Chooses a token from a row of logits."""

import random
from collections import Counter
from collections.abc import Iterable

import numpy as np

from engine.core.request import Sampling
from engine.inference.formats import Constraint
from engine.inference.runtime import CANDIDATES, Logits
from engine.inference.vocabulary import Tokens

USUAL = Sampling(temperature=0.8, top_k=40, top_p=0.95, min_p=0.05)
"""For models whose file recommends nothing."""

_REPEAT_WINDOW = 64


class Sampler:
    """The order is biases and penalties, top-k, temperature, min-p, top-p."""

    def __init__(
        self, asked: Sampling, usual: Sampling, banned: Iterable[int], constraint: Constraint | None = None
    ) -> None:
        chosen = usual.model_copy(update=asked.model_dump(exclude_none=True))
        self._asked = asked
        self._temperature = chosen.temperature or 0
        self._top_k = 1 if self._temperature < 1e-4 else chosen.top_k or 0
        self._top_p = 1 if chosen.top_p is None else chosen.top_p
        self._min_p = chosen.min_p or 0
        self._constraint = constraint
        self._random = random.Random(asked.seed)
        # A bias beyond 100 says no more than 100 does, and could overflow.
        biases = {token: max(-100.0, min(100.0, bias)) for token, bias in asked.logit_bias.items()}
        biases |= dict.fromkeys(banned, -1e9)
        self._biased = np.array(list(biases), np.int32)
        self._biases = np.array(list(biases.values()), np.float32)
        self._counts: Counter[int] = Counter()
        self._penalises = bool(asked.presence_penalty or asked.frequency_penalty or asked.repeat_penalty != 1)
        self.takes_candidates = not (
            constraint or asked.logit_bias or self._penalises
        ) and 0 < self._top_k <= CANDIDATES - len(biases)
        """The likeliest `CANDIDATES` tokens give the same choice as all of them."""

    def sample(self, logits: Logits, ids: Tokens | None, history: Tokens) -> int:
        if ids is not None:
            if len(self._biased):
                logits = np.where((ids[:, None] == self._biased).any(axis=1), -np.inf, logits)
            return int(ids[self._draw(logits)])
        if len(self._biased) or self._penalises:
            logits = self._adjust(logits.copy(), history)
        token = self._draw(logits)
        if self._constraint:
            # A mask costs far more than a check, and most tokens pass.
            if not self._constraint.allows(token):
                token = self._draw(np.where(self._constraint.mask(), logits, -np.inf))
            self._constraint.accept(token)
        if self._penalises:
            self._counts[token] += 1
        return token

    def _adjust(self, logits: Logits, history: Tokens) -> Logits:
        asked = self._asked
        if asked.repeat_penalty != 1:
            recent = history[-_REPEAT_WINDOW:]
            recent = recent[recent >= 0]
            penalty = max(asked.repeat_penalty, 1e-3)
            logits[recent] *= np.where(logits[recent] > 0, 1 / penalty, penalty)
        if self._counts:
            counts = np.fromiter(self._counts.values(), np.float32)
            logits[list(self._counts)] -= asked.presence_penalty + asked.frequency_penalty * counts
        logits[self._biased] += self._biases
        return logits

    def _draw(self, logits: Logits) -> int:
        if self._top_k == 1:
            return int(logits.argmax())
        least = logits.max() + self._temperature * np.log(max(self._min_p, 1e-12))
        kept = np.flatnonzero(logits >= np.float32(least))
        if 0 < self._top_k < len(kept):
            kept = kept[np.argpartition(logits[kept], -self._top_k)[-self._top_k :]]
        kept = kept[np.argsort(-logits[kept], kind="stable")]
        values = logits[kept].astype(np.float64)
        total = np.exp((values - values[0]) / self._temperature).cumsum()
        last = total.searchsorted(self._top_p * total[-1])
        return int(kept[total.searchsorted(self._random.random() * total[last])])


def log_probabilities(logits: Logits, token: int, alternatives: int) -> list[tuple[int, float]]:
    """The model's own figures, before any sampling setting: first for `token`, then for the likeliest."""
    peak = logits.max()
    total = peak + np.log(np.exp(logits - peak).sum())
    top = np.argpartition(-logits, alternatives)[:alternatives]
    ranked = [token, *top[np.argsort(-logits[top])]]
    return [(int(index), max(float(logits[index] - total), -9999.0)) for index in ranked]
