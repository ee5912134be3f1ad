"""The models that this computer holds in memory, and the attached servers that it offers as its own."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from engine.core.errors import Conflict, ConsoleError, OutOfMemory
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

    def offered(self) -> list[HostedModel]:
        return [*(loaded.worker for loaded in self._loaded.values()), *self._attached.values()]

    def files(self) -> list[ModelFile]:
        return [loaded.file for loaded in self._loaded.values()]

    def notices(self) -> list[str]:
        return [notice for loaded in self._loaded.values() for notice in loaded.worker.notices]

    async def attach(self, models: Iterable[ClosableModel]) -> None:
        for model in models:
            replaced = self._attached.get(model.info.name)
            self._attached[model.info.name] = model
            self._on_change()
            if replaced:
                await replaced.close()

    async def load(self, file: ModelFile, replacing: str = "", kept: bool = True) -> None:
        """The model named by `replacing` keeps answering until the new one is ready, if both fit."""
        async with self._loading:
            present = self._loaded.get(file.name)
            if present and present.file.path == file.path:
                present.kept |= kept
            elif present and file.name != replacing:
                raise Conflict(f"Another model named {file.name} is loaded. Unload it, or rename this file.")
            else:
                await self._make_room(file, replacing, kept)
                worker = await self._workers.start(file)
                replaced = self._loaded.pop(file.name, None)
                self._loaded[file.name] = Loaded(file, worker, kept)
                self._on_change()
                if replaced:
                    await replaced.worker.close()
                await _warm(worker)
            if replacing != file.name and replacing in self._loaded:
                await self.unload(replacing)

    async def load_on_demand(self, file: ModelFile) -> None:
        """Requests share one load, which goes on if they hang up, so that their next try finds it ready."""
        if file.name not in self._on_demand:
            task = self._on_demand[file.name] = asyncio.create_task(self.load(file, kept=False))
            task.add_done_callback(lambda _: self._on_demand.pop(file.name))
        await asyncio.shield(self._on_demand[file.name])

    async def unload(self, name: str) -> None:
        loaded = self._loaded.pop(name, None)
        if model := loaded.worker if loaded else self._attached.pop(name, None):
            self._on_change()
            await asyncio.shield(model.close())

    async def unload_all(self) -> None:
        for task in self._on_demand.values():
            task.cancel()
        await asyncio.gather(*self._on_demand.values(), return_exceptions=True)
        await asyncio.gather(*(self.unload(name) for name in [*self._loaded, *self._attached]))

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


async def _warm(worker: Worker) -> None:
    if worker.info.kind == "chat":
        # Only the speed of the first answer depends on this, and that answer will report any fault.
        with suppress(ConsoleError):
            await worker.warm((prompt.SYSTEM,), ())
