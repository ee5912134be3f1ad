"""The models that this computer holds in memory, and the attached servers that it offers as its own."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from engine.core.errors import Conflict, ConsoleError, OutOfMemory, Unavailable
from engine.core.model import HostedModel
from engine.models.entries import LocalModel as ModelFile
from engine.services import prompt
from engine.services.workers import ClosableModel, Worker, Workers


@dataclass
class Loaded:
    file: ModelFile
    worker: Worker
    kept: bool
    """The person asked for it. A model that a request loaded gives way when memory is short."""


class LoadedModels:
    def __init__(self, workers: Workers, on_change: Callable[[], None]) -> None:
        self._workers = workers
        self._on_change = on_change
        self._loaded: dict[str, Loaded] = {}
        self._attached: dict[str, ClosableModel] = {}
        self._loading = asyncio.Lock()
        self._on_demand: dict[str, asyncio.Task[None]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def offered(self) -> list[HostedModel]:
        return [*(loaded.worker for loaded in self._loaded.values()), *self._attached.values()]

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
                loaded = Loaded(file, await self._start(file), kept)
            # Nothing is awaited from here on, so a cancel leaves the old model or the new, and never both.
            if replaced := self._loaded.pop(replacing, None):
                self._close(replaced.worker)
            self._loaded[file.name] = loaded
            self._on_change()

    async def load_on_demand(self, file: ModelFile) -> None:
        """Requests share one load, which goes on if they hang up, so that their next try finds it ready."""
        if (task := self._on_demand.get(file.name)) is None:
            task = self._on_demand[file.name] = asyncio.create_task(self.load(file, kept=False))
            task.add_done_callback(lambda _: self._on_demand.pop(file.name))
        await asyncio.wait([task])
        if task.cancelled():
            raise Unavailable(f"The loading of {file.name} was stopped. Try again.")
        task.result()

    async def unload(self, name: str) -> None:
        loaded = self._loaded.pop(name, None)
        if model := loaded.worker if loaded else self._attached.pop(name, None):
            self._on_change()
            await asyncio.wait([self._close(model)])

    async def unload_all(self) -> None:
        for task in self._on_demand.values():
            task.cancel()
        unloads = [self.unload(name) for name in [*self._loaded, *self._attached]]
        await asyncio.gather(*self._on_demand.values(), *self._closing, *unloads, return_exceptions=True)

    async def forget(self, chat_id: str) -> None:
        """Remove a deleted chat from the caches, in memory and on the disk."""
        await asyncio.gather(*(loaded.worker.forget(chat_id) for loaded in self._loaded.values()))
        await self._workers.forget(chat_id)

    async def _make_room(self, file: ModelFile, replacing: str, asked_for: bool) -> None:
        while not await self._workers.fits(file, self.files()):
            idle = (name for name, other in self._loaded.items() if not other.kept and not other.worker.load)
            if leaving := next(idle, replacing if replacing in self._loaded else ""):
                await self.unload(leaving)
            elif self._loaded:
                names = ", ".join(self._loaded)
                raise OutOfMemory(f"{file.name} does not fit in memory beside {names}. Unload one first.")
            elif asked_for:
                return
            else:
                raise OutOfMemory(f"{file.name} does not fit in the free memory. Choose a smaller model.")

    async def _start(self, file: ModelFile) -> Worker:
        worker = await self._workers.start(file)
        try:
            if worker.info.kind == "chat":
                # Only the speed of the first answer depends on this, and that answer will report any fault.
                with suppress(ConsoleError):
                    await worker.warm((prompt.SYSTEM,), ())
        except BaseException:
            self._close(worker)
            raise
        return worker

    def _close(self, model: ClosableModel) -> asyncio.Task[None]:
        task = asyncio.create_task(model.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        return task
