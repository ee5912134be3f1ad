"""How a model file becomes a model that this computer runs."""

import asyncio
import re
from collections.abc import Sequence
from typing import Protocol

from engine.core.messages import Message, Tool
from engine.core.model import HostedModel
from engine.core.paths import Home
from engine.core.settings import Settings
from engine.models import fit, hardware
from engine.models.entries import LocalModel as ModelFile
from engine.models.header import read_header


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
        return await LocalModel.start(
            file.name,
            file.path,
            projector=file.projector,
            cache_dir=self._home.cache,
            log_path=self._home.logs / f"model-{log_name}.log",
            context=self._settings.context,
            threads=self._settings.threads,
        )

    async def fits(self, file: ModelFile, beside: Sequence[ModelFile]) -> bool:
        header, computer = await asyncio.to_thread(lambda: (read_header(file.path), hardware.scan()))
        # Weights are mapped from their files, so the system counts those in use as available memory.
        mapped = 0 if computer.accelerators else sum(other.size for other in beside)
        projector = file.projector.stat().st_size if file.projector else 0
        context = self._settings.context or min(header.context, fit.SMALLEST_CONTEXT)
        return fit.memory_needed(header, context, projector) <= computer.model_bytes - mapped

    async def forget(self, chat_id: str) -> None:
        from engine.inference.disk import forget_chat

        await asyncio.to_thread(forget_chat, self._home.cache, chat_id)
