"""Two ways to run blocking work from a task that may be cancelled."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def to_the_end(work: Callable[[], T], stop: Callable[[], None] | None = None) -> T:
    """A cancellation calls `stop` and waits, so no file is written after its owner has let go of it."""
    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        if stop:
            stop()
        await asyncio.gather(future, return_exceptions=True)
        raise


async def detached(work: Callable[[], T]) -> T:
    """A cancellation leaves the work behind, and it does not hold up the program's exit either."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
