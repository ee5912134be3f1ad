"""Which members a computer stays connected to, so that a large mesh holds together on few connections."""

import heapq
from collections.abc import Collection

SMALL_MESH = 12
"""With up to this many others, everyone connects to everyone."""
_SHORTCUTS = 2


def neighbours(me: str, others: Collection[str]) -> set[str]:
    """The two next to `me` in the ring of ids, and two far ones.

    The ring keeps the mesh connected and every member watched. The shortcuts make a random graph, which news
    crosses in a few hops. Both depend on ids alone, so one arrival or departure moves few connections.
    """
    if len(others) <= SMALL_MESH:
        return set(others)
    after = min((node for node in others if node > me), default=None) or min(others)
    before = max((node for node in others if node < me), default=None) or max(others)
    salt = int(me[-16:], 16) | 1
    far = heapq.nsmallest(_SHORTCUTS, others, key=lambda node: int(node[:16], 16) * salt % 2**64)
    return {after, before, *far}
