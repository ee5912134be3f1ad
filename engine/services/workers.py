"""How a model file becomes a model that this computer runs."""

import asyncio
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from engine.core.messages import Message, Tool
from engine.core.model import HostedModel
from engine.core.paths import Home
from engine.core.settings import Settings
from engine.inference import disk
from engine.models import fit, hardware
from engine.models.entries import LocalModel as ModelFile
from engine.models.header import read_header
from engine.services.library import open_library


class ClosableModel(HostedModel, Protocol):
    async def close(self) -> None: ...


class Worker(ClosableModel, Protocol):
    @property
    def notices(self) -> Sequence[str]: ...

    async def warm(self, messages: tuple[Message, ...], tools: tuple[Tool, ...]) -> None: ...

    async def forget(self, chat_id: str) -> None: ...


class Workers:
    """The one place where services meet native inference, so tests can put scripted models here."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._settings = settings

    async def start(self, file: ModelFile) -> Worker:
        from engine.inference.local import LocalModel

        self._home.logs.mkdir(exist_ok=True)
        log_name = re.sub(r"[^\w.-]", "_", file.name)[:60]
        # Other apps' models would each need a trial load first, which is too slow for a mere draft model.
        own = open_library(self._home, self._settings.model_copy(update={"other_apps": False}))
        chat_models = [other.path for other in await asyncio.to_thread(own.list) if other.kind == "chat"]
        return await LocalModel.start(
            file.name,
            file.path,
            projector=file.projector,
            others=[path for path in chat_models if path != file.path],
            cache_dir=self._home.cache,
            log_path=self._home.logs / f"model-{log_name}.log",
            context=self._settings.context,
            threads=self._settings.threads,
        )

    async def fitting(
        self, files: Sequence[ModelFile], beside: Sequence[ModelFile], share: float = 1
    ) -> list[ModelFile]:
        """Those of `files` that would each fit in that `share` of the free memory."""

        def choose() -> list[ModelFile]:
            computer = hardware.scan()
            # Weights are mapped from their files, so the system counts those in use as available memory.
            mapped = 0 if computer.accelerators else sum(other.size for other in beside)
            room = share * (computer.model_bytes - mapped)
            return [file for file in files if _least_memory(file, self._settings.context) <= room]

        return await asyncio.to_thread(choose)

    async def forget(self, chat_id: str) -> None:
        await asyncio.to_thread(disk.forget_chat, self._home.cache, chat_id)

    async def trim_cache(self) -> None:
        await asyncio.to_thread(disk.trim, self._home.cache)


@lru_cache(maxsize=1024)
def _least_memory(file: ModelFile, context: int | None) -> int:
    header = read_header(file.path)
    projector = file.projector.stat().st_size if file.projector else 0
    return fit.memory_needed(header, context or min(header.context, fit.SMALLEST_CONTEXT), projector)
