"""The models that the person wants running. The wish is stored, so that a restart takes it up again."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from engine.core.errors import Conflict, ConsoleError, DiskFull, Unavailable, UnknownModel
from engine.core.frozen import Frozen
from engine.core.state import Progress
from engine.models.entries import LocalModel as ModelFile
from engine.models.library import Library
from engine.services.loaded import LoadedModels
from engine.services.typed import portable
from engine.store import notes
from engine.store.database import Database


class Plan(Frozen):
    model: str = ""
    """The hosted model, as the person named it."""
    others: tuple[str, ...] = ()
    """Models that they loaded beside it."""
    mesh_name: str = ""
    """For the mesh that the first invite will make."""


class Hosting:
    def __init__(
        self,
        database: Database,
        library: Library,
        loaded: LoadedModels,
        report: Callable[[Progress], None],
        on_change: Callable[[], None],
    ) -> None:
        self.plan = Plan()
        self._database = database
        self._library = library
        self._loaded = loaded
        self._report = report
        self._on_change = on_change
        self._hosted_name = self._hosted_ref = ""
        self._other_names: dict[str, str] = {}

    async def recall(self) -> None:
        self.plan = Plan.model_validate_json(await self._database.run(notes.read, "hosting") or "{}")

    async def revise(self, **changes: object) -> None:
        self.plan = self.plan.model_copy(update=changes)
        self._on_change()
        await self._database.run(notes.write, "hosting", self.plan.model_dump_json())

    async def host(self, ref: str) -> None:
        """The wish is stored first, so a download that a kill interrupts goes on at the next start."""
        ref, before = portable(ref), self.plan.model
        running = [file for file in self._loaded.files() if file.name == self._hosted_name]
        try:
            await self.revise(model=ref)
            file = await self.fetch(ref)
            await self._loaded.load(file, replacing=self._hosted_name)
        except Exception as error:
            # A first model that met a passing fault, such as no network, is tried again at the next start.
            passing = isinstance(error, Unavailable) and not before
            with suppress(ConsoleError):
                await self.revise(model=ref if passing else before)
                # The old model may have had to make room for the one that failed.
                for file in running:
                    await self._loaded.load(file)
            raise
        self._hosted_name, self._hosted_ref = file.name, ref

    async def keep_only_running(self) -> None:
        """After a cancel or a reset, so that the next start doesn't take up what the person gave up."""
        running = {file.name for file in self._loaded.files()}
        with suppress(DiskFull):
            await self.revise(
                model=self._hosted_ref if self._hosted_name in running else "",
                others=tuple(ref for ref, name in self._other_names.items() if name in running),
            )

    async def fetch(self, ref: str) -> ModelFile:
        file = await self._library.pull(ref, self._report)
        self._report(Progress(stage="loading"))
        return file

    async def find(self, ref: str) -> ModelFile | None:
        return await asyncio.to_thread(self._library.find, ref)

    async def add(self, ref: str) -> str:
        ref = portable(ref)
        file = await self._library.pull(ref, self._report)
        await self._loaded.load(file)
        if file.name != self._hosted_name:
            self._other_names[ref] = file.name
            await self.revise(others=tuple(dict.fromkeys((*self.plan.others, ref))))
        return file.name

    async def unload(self, name: str) -> None:
        if name not in (model.info.name for model in self._loaded.offered()):
            raise UnknownModel(f"No model named {name} is loaded here. See `mesh-console status` for names.")
        await self.revise(
            model="" if name == self._hosted_name else self.plan.model,
            others=tuple(ref for ref in self.plan.others if self._other_names.get(ref) != name),
        )
        await self._loaded.unload(name)

    async def remove(self, ref: str) -> None:
        file = await self.find(ref)
        if file and any(file.path == loaded.path for loaded in self._loaded.files()):
            raise Conflict(f"{file.name} is in use. Run `mesh-console models unload {file.name}` first.")
        await asyncio.to_thread(self._library.remove, ref)
        await self.revise(
            model="" if ref == self.plan.model else self.plan.model,
            others=tuple(other for other in self.plan.others if other != ref),
        )

    async def clear(self) -> None:
        self._other_names.clear()
        await self._loaded.unload_all()
        await self.revise(**Plan().model_dump())
