"""Reports a job's bytes and rate, and holds it to a speed limit."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Literal

from engine.core.state import Progress

Report = Callable[[Progress], None]

_RATE_WINDOW = 5.0


class Meter:
    def __init__(self, report: Report, limit: float | None = None) -> None:
        self.limit = limit
        self._report = report
        self._stage = ""
        self._samples: deque[tuple[float, int]] = deque()
        self._free_at = 0.0

    def show(self, stage: Literal["downloading", "verifying", "converting"], done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage = stage
            self._samples.clear()
        self._samples.append((now, done))
        while len(self._samples) > 2 and now - self._samples[0][0] > _RATE_WINDOW:
            self._samples.popleft()
        then, before = self._samples[0]
        rate = (done - before) / (now - then) if now > then else 0
        self._report(Progress(stage=stage, done=done, total=total, bytes_per_second=rate))

    async def pace(self, size: int) -> None:
        if self.limit:
            now = time.monotonic()
            # A little credit makes up for sleeps that overshoot.
            self._free_at = max(self._free_at, now - 0.05) + size / self.limit
            await asyncio.sleep(self._free_at - now)
