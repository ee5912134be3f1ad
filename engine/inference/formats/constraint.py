"""Keeps sampling inside a grammar."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Constraint(Protocol):
    def allows(self, token: int) -> bool: ...
    def mask(self) -> NDArray[np.bool_]: ...
    def accept(self, token: int) -> None: ...
