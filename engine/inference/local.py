"""A model on this computer: it supervises the worker, and starts another when one dies."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.core.deltas import Delta, Finished, Started
from engine.core.errors import ConsoleError, ModelFailed, OutOfMemory, Overloaded
from engine.core.messages import Message, Tool
from engine.core.model import ModelInfo
from engine.core.request import Caller, Request
from engine.inference.process import WorkerProcess
from engine.inference.tuning import tune
from engine.inference.wire import Forget, Load, Submit
from engine.models.fit import SMALLEST_CONTEXT
from engine.models.hardware import scan
from engine.models.header import read_header

MOST_REQUESTS = 512
MOST_FOR_A_CALLER = 128
_STEADY_SECONDS = 30
"""A worker that dies sooner than this is started again only when someone asks, so a crash cannot loop."""


class LocalModel:
    def __init__(self, load: Load, log_path: Path | None = None) -> None:
        self.notices: list[str] = []
        """What the person should know about how the model was loaded."""
        self.tokens_per_second = 0.0
        self._plan = load
        self._log_path = log_path
        self._callers: Counter[Caller] = Counter()
        self._worker: WorkerProcess | None = None
        self._starting: asyncio.Task[WorkerProcess] | None = None
        self._died_at = -float("inf")
        self._opening: Request | None = None
        self._warming: asyncio.Task[None] | None = None
        self._closed = False

    @classmethod
    async def start(
        cls,
        name: str,
        path: Path,
        projector: Path | None = None,
        *,
        others: Iterable[Path] = (),
        cache_dir: Path | None = None,
        log_path: Path | None = None,
        context: int | None = None,
        threads: int | None = None,
    ) -> "LocalModel":
        header, hardware = await asyncio.to_thread(lambda: (read_header(path), scan()))
        load = await asyncio.to_thread(
            tune,
            name,
            path,
            header,
            hardware,
            projector=projector,
            others=others,
            cache_dir=cache_dir,
            pool=context,
            threads=threads,
        )
        model = cls(load, log_path)
        if load.gpu_layers > 0:
            model.notices.append(f"{name} is too big for the graphics card alone, so it will answer slower.")
        elif not load.gpu_layers and any(not gpu.shared for gpu in hardware.gpus):
            model.notices.append(f"{name} runs on the processor, because the graphics card cannot be used.")
        await model._launch()
        return model

    @property
    def info(self) -> ModelInfo:
        assert self._worker
        return self._worker.info

    @property
    def pid(self) -> int:
        assert self._worker
        return self._worker.pid

    @property
    def load(self) -> int:
        return self._callers.total()

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        caller = request.caller
        # The owner's places are kept whatever others send.
        if self._callers[caller] >= MOST_FOR_A_CALLER or (
            self.load >= MOST_REQUESTS and caller.kind != "owner"
        ):
            raise Overloaded(f"Too many requests are waiting for {self._plan.name}; try again in a moment.")
        self._callers[caller] += 1
        try:
            first = 0.0
            async with aclosing((await self._ready()).ask(partial(Submit, request=request))) as deltas:
                async for delta in deltas:
                    if isinstance(delta, Finished):
                        self._measure(delta.usage.completion_tokens, time.monotonic() - first)
                    elif not first and not isinstance(delta, Started):
                        first = time.monotonic()
                    yield delta
        finally:
            self._callers -= Counter([caller])

    async def warm(self, messages: Iterable[Message], tools: Iterable[Tool] = ()) -> None:
        """Have a system prompt and its tools computed in the background, before anyone sends them."""
        opening = (*messages, Message(role="user", content=("Hello",)))
        self._opening = Request(messages=opening, tools=tuple(tools), max_tokens=1)
        self._rewarm()

    def _rewarm(self) -> None:
        if self._opening and (not self._warming or self._warming.done()):
            self._warming = asyncio.create_task(_quietly(self.stream(self._opening)))

    async def forget(self, chat_id: str) -> None:
        if self._worker:
            await _quietly(self._worker.ask(partial(Forget, chat_id=chat_id)))
            self._rewarm()

    async def close(self) -> None:
        self._closed = True
        for task in filter(None, (self._warming, self._starting)):
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        if self._worker:
            await self._worker.close()

    def _measure(self, tokens: int, seconds: float) -> None:
        if tokens >= 8 and self.load == 1 and seconds > 0:
            speed = (tokens - 1) / seconds
            self.tokens_per_second = 0.3 * speed + 0.7 * (self.tokens_per_second or speed)

    async def _ready(self) -> WorkerProcess:
        if not self._closed:
            if self._worker and not self._worker.ended.done():
                return self._worker
            starting = self._restart()
            await asyncio.wait([starting])
            if not starting.cancelled():
                return starting.result()
        raise ModelFailed(f"{self._plan.name} has been unloaded; load it again or choose another model.")

    def _restart(self) -> asyncio.Task[WorkerProcess]:
        if not self._starting or self._starting.done():
            self._starting = asyncio.create_task(self._launch())
            # Whoever asks next hears of a failure.
            self._starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._starting

    def _on_death(self, _: object) -> None:
        self._plan = replace(self._plan, draft=None)  # It may have been the cause, and is only for speed.
        if not self._closed and time.monotonic() - self._died_at > _STEADY_SECONDS:
            self._restart()
            self._rewarm()
        self._died_at = time.monotonic()

    async def _launch(self) -> WorkerProcess:
        """A worker that the system kills while it loads has run out of memory as well."""
        plan = self._plan
        while True:
            try:
                self._worker = await WorkerProcess.start(plan, self._log_path)
                break
            except ConsoleError as error:
                if plan.draft:
                    plan = replace(plan, draft=None)
                    continue
                if plan.pool <= SMALLEST_CONTEXT or not isinstance(error, OutOfMemory | ModelFailed):
                    raise _hopeless(error, plan.name) from None
                pool = max(SMALLEST_CONTEXT, plan.pool // 2)
                plan = replace(plan, pool=pool, context=min(plan.context, pool), shelf_bytes=0)
        if plan.pool < self._plan.pool:
            self.notices.append(f"Memory is short, so {plan.name} has less room for long chats.")
        self._plan = plan
        self._worker.ended.add_done_callback(self._on_death)
        return self._worker


def _hopeless(error: ConsoleError, name: str) -> ConsoleError:
    if not isinstance(error, ModelFailed):
        return error
    return ModelFailed(f"{name} stopped while it was loading; close other programs or choose another model.")


async def _quietly(deltas: AsyncGenerator[Delta, None]) -> None:
    with suppress(ConsoleError):
        async for _ in deltas:
            pass
