"""Background tasks that end together."""

import asyncio
import logging
import traceback
from collections.abc import Coroutine
from typing import TypeVar

log = logging.getLogger(__name__)
Result = TypeVar("Result")


def log_fault(error: BaseException) -> None:
    """Log where it happened but not its message, which may quote a peer's prompt."""
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


async def first_to_end(*works: Coroutine[object, object, Result]) -> Result:
    """The result or error of whichever ends first. The others are cancelled and awaited."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return done.pop().result()


class Tasks:
    """Unlike in a task group, one that fails does not end the others."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[object, object, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    async def cancel(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_fault(error)
