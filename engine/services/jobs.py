"""The one slow thing that the node may be doing: a download, a load or a join."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from engine.core.errors import Busy
from engine.core.state import Problem, Progress
from engine.services.failures import explain

Step = Callable[[], Awaitable[object]]
_REPORT_SECONDS = 0.1


class Jobs:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.progress: Progress | None = None
        self.error: Problem | None = None
        self._on_change = on_change
        self._reported_at = 0.0
        self._task: asyncio.Task[Problem | None] | None = None

    def begin(self, first: Progress, work: Step) -> asyncio.Task[Problem | None]:
        if self._task:
            raise Busy("A download, load or join is under way. Wait for it to finish, or cancel it.")
        self.error = None
        self._task = asyncio.create_task(_outcome(work))
        # A callback, because a task that is cancelled before its first step runs none of its own code.
        self._task.add_done_callback(self._finish)
        self.report(first)
        return self._task

    def report(self, progress: Progress) -> None:
        now = time.monotonic()
        same_stage = (
            self.progress and self.progress.stage == progress.stage and progress.done < progress.total
        )
        if self._task and not (same_stage and now - self._reported_at < _REPORT_SECONDS):
            self.progress, self._reported_at = progress, now
            self._on_change()

    async def cancel(self) -> bool:
        """Whether there was anything to cancel."""
        if task := self._task:
            task.cancel()
            await asyncio.wait([task])
        return task is not None

    def clear_error(self) -> None:
        self.error = None
        self._on_change()

    def _finish(self, task: asyncio.Task[Problem | None]) -> None:
        self._task = self.progress = None
        self.error = None if task.cancelled() else task.result()
        self._on_change()


async def _outcome(work: Step) -> Problem | None:
    try:
        await work()
    except Exception as error:
        return Problem.of(explain(error))
    return None
