"""Learns what a step of writing costs on this computer, by its width."""

import numpy as np
from numpy.typing import NDArray

from engine.inference.runtime import Runtime

_TILE = 64
_FADING = 0.995
_REFIT_STEPS = 16
# In units of a step for one token: a step, being wider than one, a token, a token left over from a group
# of four (the CPU's kernels take four at a time), and a thousand cells attended to without and with tiles.
_ON_A_GPU = 1.0, 0.05, 0.015, 0.0, 0.001, 0.001
_CAUTIOUS = 0.8, 0.6, 0.2, 0.0, 0.05, 0.02
_HOPEFUL = 0.8, 0.0, 0.15, 0.0, 0.05, 0.02


class Costs:
    """A least-squares fit of relative error, held near a first guess until there is evidence."""

    def __init__(self, runtime: Runtime, *, measured: bool) -> None:
        """Costs that will be measured start low, since only a step that is tried can correct them."""
        self._undoes = runtime.undoes
        self._first = np.array(_ON_A_GPU if runtime.accelerated else _HOPEFUL if measured else _CAUTIOUS)
        self._weights = self._first
        self.unit = 0.0
        """The seconds that a cost of 1 stands for, once some steps have been measured."""
        self._moments = np.zeros((len(self._first), len(self._first)))
        self._sums = np.zeros(len(self._first))
        self._unfitted: list[tuple[int, float, float]] = []

    def of_drafts(self, jobs: int, chances: NDArray[np.float64], context: float) -> NDArray[np.float64]:
        """The cost of a step with none, one, two and so on of some guessed tokens, the likeliest first.

        `context` is the mean length of the jobs.
        """
        costs = self._predict(jobs + np.arange(len(chances) + 1), context)
        if not self._undoes:
            # After a wrong guess, the right tokens before it widen the next step.
            again = self._predict(jobs + 1 + chances.cumsum().astype(np.int64), context)
            costs[1:] += (1 - chances) * (again - costs[0])
        return costs

    def _predict(self, widths: NDArray[np.int64], context: float) -> NDArray[np.float64]:
        costs: NDArray[np.float64] = _features(widths, np.asarray(context)) @ self._weights
        return costs.clip(min=0.01)

    def measure(self, width: int, context: float, seconds: float) -> None:
        self._unfitted.append((width, context, seconds))
        if len(self._unfitted) < _REFIT_STEPS:
            return
        widths, contexts, times = map(np.array, zip(*self._unfitted, strict=True))
        self._unfitted.clear()
        features = _features(widths, contexts)
        self.unit = self.unit or float(np.median(times / (features @ self._first)))
        rows = features / (times / self.unit)[:, None]
        self._moments = _FADING**_REFIT_STEPS * self._moments + rows.T @ rows
        self._sums = _FADING**_REFIT_STEPS * self._sums + rows.sum(axis=0)
        pull = 0.02 * np.eye(len(self._first))
        fitted = np.linalg.solve(self._moments + pull, self._sums + pull @ self._first)
        self._weights = np.maximum(fitted, 0)


def _features(widths: NDArray[np.int64], context: NDArray[np.float64]) -> NDArray[np.float64]:
    wide, tiled, cells = widths > 1, widths >= _TILE, widths * context / 1000
    return np.array([widths > 0, wide, widths, wide * (widths % 4), ~tiled * cells, tiled * cells], float).T
