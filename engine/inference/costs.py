"""Learns what a step of writing costs on this computer, by its width."""

import numpy as np
from numpy.typing import NDArray

_TILE = 64
_FADING = 0.995
_REFIT_STEPS = 16
# In units of a step for one token: a step, being wider than one, a token, a token left over from a group
# of four (the CPU's kernels take four at a time), and a thousand cells attended to without and with tiles.
_FIRST_GUESS = {False: (0.8, 0.6, 0.2, 0.0, 0.05, 0.02), True: (1.0, 0.05, 0.015, 0.0, 0.001, 0.001)}


class Costs:
    """A least-squares fit of relative error, held near a first guess until there is evidence."""

    def __init__(self, accelerated: bool) -> None:
        self._first = np.array(_FIRST_GUESS[accelerated])
        self._weights = self._first
        self._unit = 0.0
        self._moments = np.zeros((len(self._first), len(self._first)))
        self._sums = np.zeros(len(self._first))
        self._unfitted: list[tuple[int, float, float]] = []

    def predict(self, widths: NDArray[np.int64], context: float) -> NDArray[np.float64]:
        """`context` is the mean length of the sequences. Only ratios of the results have a meaning."""
        return (_features(widths, np.asarray(context)) @ self._weights).clip(min=0.01)

    def measure(self, width: int, context: float, seconds: float) -> None:
        self._unfitted.append((width, context, seconds))
        if len(self._unfitted) < _REFIT_STEPS:
            return
        widths, contexts, times = map(np.array, zip(*self._unfitted, strict=True))
        self._unfitted.clear()
        features = _features(widths, contexts)
        self._unit = self._unit or float(np.median(times / (features @ self._first)))
        rows = features / (times / self._unit)[:, None]
        self._moments = _FADING**_REFIT_STEPS * self._moments + rows.T @ rows
        self._sums = _FADING**_REFIT_STEPS * self._sums + rows.sum(axis=0)
        pull = 0.02 * np.eye(len(self._first))
        fitted = np.linalg.solve(self._moments + pull, self._sums + pull @ self._first)
        self._weights = np.maximum(fitted, 0)


def _features(widths: NDArray[np.int64], context: NDArray[np.float64]) -> NDArray[np.float64]:
    wide, tiled, cells = widths > 1, widths >= _TILE, widths * context / 1000
    return np.array([widths > 0, wide, widths, wide * (widths % 4), ~tiled * cells, tiled * cells], float).T
