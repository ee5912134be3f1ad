"""The models that this computer holds in memory, and the attached servers that it offers as its own."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass, field

from engine.core.deltas import Delta
from engine.core.errors import Conflict, OutOfMemory
from engine.core.model import HostedModel, ModelInfo
from engine.core.request import Request
from engine.models.entries import LocalModel as ModelFile
from engine.services import prompt
from engine.services.workers import ClosableModel, Worker, Workers


@dataclass
class Loaded:
    """A `HostedModel` that knows when it was last asked."""

    file: ModelFile
    worker: Worker
    kept: bool
    """The person asked for it. A model that a request loaded gives way when it is idle."""
    asked_at: float = field(default_factory=time.monotonic)

    @property
    def info(self) -> ModelInfo:
        return self.worker.info

    @property
    def load(self) -> int:
        return self.worker.load

    @property
    def tokens_per_second(self) -> float:
        return self.worker.tokens_per_second

    @property
    def may_go(self) -> bool:
        return not self.kept and not self.load

    def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        self.asked_at = time.monotonic()
        return self.worker.stream(request)


class LoadedModels:
    def __init__(self, workers: Workers, on_change: Callable[[], None]) -> None:
        self._workers = workers
        self._on_change = on_change
        self._loaded: dict[str, Loaded] = {}
        self._attached: dict[str, ClosableModel] = {}
        self._loading = asyncio.Lock()
        self._closing: set[asyncio.Task[None]] = set()

    def offered(self) -> list[HostedModel]:
        return [*self._loaded.values(), *self._attached.values()]

    def files(self) -> list[ModelFile]:
        return [loaded.file for loaded in self._loaded.values()]

    def notices(self) -> list[str]:
        return [notice for loaded in self._loaded.values() for notice in loaded.worker.notices]

    async def attach(self, models: Iterable[ClosableModel]) -> None:
        for model in models:
            if replaced := self._attached.get(model.info.name):
                self._close(replaced)
            self._attached[model.info.name] = model
        self._on_change()

    async def load(self, file: ModelFile, replacing: str = "", kept: bool = True) -> None:
        """The model named by `replacing` keeps answering until the new one is ready, if both fit."""
        async with self._loading:
            loaded = self._loaded.get(file.name)
            if loaded and loaded.file.path == file.path:
                loaded.kept |= kept
                replacing = "" if replacing == file.name else replacing
            elif loaded and file.name != replacing:
                raise Conflict(f"Another model named {file.name} is loaded. Unload it, or rename this file.")
            else:
                await self._make_room(file, replacing, kept)
                loaded = Loaded(file, await self._workers.start(file), kept)
                if loaded.info.kind == "chat":
                    # This only starts the work.
                    await loaded.worker.warm((prompt.SYSTEM,), ())
            # Nothing is awaited from here on, so a cancel leaves the old model or the new, and never both.
            if replaced := self._loaded.pop(replacing, None):
                self._close(replaced.worker)
            self._loaded[file.name] = loaded
            self._on_change()

    async def unload(self, name: str) -> None:
        loaded = self._loaded.pop(name, None)
        if model := loaded.worker if loaded else self._attached.pop(name, None):
            self._on_change()
            await asyncio.wait([self._close(model)])

    async def review(self, idle_seconds: float) -> None:
        """Unload idle on-demand models, and report any notice that a restarted worker has added."""
        self._on_change()
        for name, loaded in list(self._loaded.items()):
            if loaded.may_go and time.monotonic() - loaded.asked_at > idle_seconds:
                await self.unload(name)

    async def unload_all(self) -> None:
        unloads = [self.unload(name) for name in [*self._loaded, *self._attached]]
        await asyncio.gather(*self._closing, *unloads, return_exceptions=True)

    async def forget(self, chat_id: str) -> None:
        """Remove a deleted chat from the caches, in memory and on the disk."""
        await asyncio.gather(*(loaded.worker.forget(chat_id) for loaded in self._loaded.values()))
        await self._workers.forget(chat_id)

    async def _make_room(self, file: ModelFile, replacing: str, asked_for: bool) -> None:
        while not await self._workers.fitting([file], self.files()):
            idle = (name for name, other in self._loaded.items() if other.may_go)
            if leaving := next(idle, replacing if replacing in self._loaded else ""):
                await self.unload(leaving)
            elif self._loaded:
                names = ", ".join(self._loaded)
                raise OutOfMemory(f"{file.name} does not fit in memory beside {names}. Unload one first.")
            elif asked_for:
                return
            else:
                raise OutOfMemory(f"{file.name} does not fit in the free memory. Choose a smaller model.")

    def _close(self, model: ClosableModel) -> asyncio.Task[None]:
        task = asyncio.create_task(model.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        return task
