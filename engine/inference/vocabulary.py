"""What prompts, replies and grammars need to know about a model's tokens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]

UNPLACED = -1
"""Stands for a cell of a picture that takes no position."""


def positions(tokens: Tokens) -> int:
    return int(np.count_nonzero(tokens != UNPLACED))


@dataclass(frozen=True)
class Vocabulary:
    pieces: Sequence[bytes]
    """The bytes that each token stands for, by id; a control token's are its spelling."""
    controls: Mapping[str, int]
    """Tokens that only a template may produce, by spelling."""
    markers: Mapping[str, int]
    """Added tokens such as `<think>`, which `encode` recognises in plain text too."""
    strips: frozenset[int]
    """Control tokens that swallow the white space after them."""
    ends: frozenset[int]
    """Tokens that end an answer."""
    bos: int | None
    eos: int | None
    adds_bos: bool
    infill: tuple[int, int, int] | None
    """The prefix, suffix and middle tokens, if the model can fill a gap."""
    encode: Callable[[str], Tokens]
    """Tokenise plain text: it adds no BOS, and a control token's spelling stays text."""
