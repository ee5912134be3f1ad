"""What scheduling needs from llama.cpp, so that it can be tested without it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from engine.inference.vocabulary import Tokens

Logits = NDArray[np.float32]

CANDIDATES = 64
"""How many of the likeliest tokens come back from a device that narrows the logits itself."""


@dataclass(frozen=True, slots=True)
class Piece:
    """One sequence's part of a batch. Logits are wanted for its last `outputs` tokens."""

    sequence: int
    start: int
    tokens: Tokens
    outputs: int


class Runtime(Protocol):
    """One pool of `size` cells, a cell a token, which numbered sequences share."""

    size: int
    sequences: int
    batch: int
    """The most tokens in one step."""
    chunk: int
    """Prompts are computed fastest in multiples of this."""
    accelerated: bool
    rewinds: bool
    """Any sequence can be cut to any length. This is true of full attention alone."""
    undoes: bool
    """The tokens of the latest step can be taken back. This is false where there is recurrent state."""

    def decode(self, pieces: Sequence[Piece]) -> None: ...

    def logits(self, piece: int, output: int) -> tuple[Logits, Tokens | None]:
        """One row from the latest step: every token's logit, or the likeliest ones and their ids."""
        ...

    def narrow(self, sequence: int, wanted: bool) -> None:
        """Say whether `CANDIDATES` logits, for one token a step, are enough for this sequence."""
        ...

    def floor(self, sequence: int) -> int:
        """The earliest position from which a window still lets this sequence be continued exactly."""
        ...

    def fork(self, source: int, target: int) -> None: ...

    def cut(self, sequence: int, position: int) -> None: ...

    def save(self, sequence: int) -> memoryview: ...

    def restore(self, sequence: int, state: memoryview) -> bool: ...
