"""What can be done with chats, other than writing in them."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec

from sqlmodel import Session

from engine.core.chats import THIS_COMPUTER, Chat, History, Hit
from engine.core.errors import BadRequest, Conflict, ConsoleError
from engine.services.loaded import LoadedModels
from engine.services.states import States
from engine.services.turns import Turns
from engine.services.typed import NAME_CHARACTERS, QUERY_CHARACTERS, REFERENCE_CHARACTERS, checked
from engine.store import chats, entries, search
from engine.store.database import Database

P = ParamSpec("P")


class Chats:
    def __init__(
        self, database: Database, states: States, turns: Turns, models: LoadedModels, workspaces: Path
    ) -> None:
        self._database = database
        self._states = states
        self._turns = turns
        self._models = models
        self._workspaces = workspaces
        self._erasing: asyncio.Task[None] | None = None

    async def reopen(self) -> None:
        await self._database.run(entries.close_interrupted)
        self._states.change(session_id=await self._database.run(chats.active))

    async def listing(self, archived: bool) -> list[Chat]:
        return await self._database.run(chats.listing, archived)

    async def history(self, chat_id: str, limit: int | None) -> History:
        # Taken first: a turn may end, and leave this list, while the store is being read.
        unsaved = self._turns.unsaved(chat_id)
        history = await self._database.run(entries.history, chat_id, limit)
        messages = (unsaved.get(e.id, e) if e.outcome == "writing" else e for e in history.messages)
        return history.model_copy(update={"messages": tuple(messages)})

    async def search(self, query: str) -> list[Hit]:
        if not query.strip():
            return []
        return await self._database.run(search.search, checked(query, "search", QUERY_CHARACTERS))

    async def create(self, workspace: str) -> Chat:
        if workspace:
            folder = Path(checked(workspace, "workspace", REFERENCE_CHARACTERS))
            if not (folder.is_absolute() and os.path.isdir(folder)):  # noqa: PTH112  It never raises.
                raise BadRequest(f"{folder} is not a folder. Give the full path of one that exists.")
        chat = await self._change(chats.create, workspace, self._workspaces)
        Path(chat.workspace).mkdir(parents=True, exist_ok=True)
        return chat

    async def activate(self, chat_id: str) -> Chat:
        return await self._change(chats.activate, chat_id)

    async def rename(self, chat_id: str, title: str) -> Chat:
        title = " ".join(checked(title, "title", NAME_CHARACTERS).split())
        return await self._change(chats.rename, chat_id, title)

    async def set_archived(self, chat_id: str, archived: bool) -> Chat:
        return await self._change(chats.set_archived, chat_id, archived)

    async def set_reach(self, chat_id: str, mesh: bool) -> Chat:
        async with self._turns.writer(chat_id):
            reach = self._states.latest.mesh_id if mesh else THIS_COMPUTER
            if not reach:
                raise Conflict("This computer is in no mesh. Join one, or invite someone, first.")
            return await self._change(chats.set_reach, chat_id, reach)

    async def show_branch(self, chat_id: str, entry_id: str) -> Chat:
        async with self._turns.writer(chat_id):
            return await self._change(entries.show_branch, chat_id, entry_id)

    async def delete(self, chat_id: str) -> None:
        await self._turns.stop(chat_id)
        async with self._turns.writer(chat_id):
            chat = await self._change(chats.delete, chat_id)
        self._erasing = asyncio.create_task(self._erase(after=self._erasing))
        await self._models.forget(chat.id)
        # A workspace that holds files is the person's to clear.
        with suppress(OSError):
            (self._workspaces / chat.id).rmdir()

    async def close(self) -> None:
        if self._erasing:
            await self._erasing

    async def _erase(self, after: asyncio.Task[None] | None) -> None:
        """This takes time in step with the whole store, so a deletion doesn't wait for it."""
        if after:
            await after
        # With the disk full, the next deletion finishes the work.
        with suppress(ConsoleError):
            await self._database.erase_deleted()

    async def _change(
        self, job: Callable[Concatenate[Session, P], Chat], *args: P.args, **kwargs: P.kwargs
    ) -> Chat:
        chat, active = await self._database.run(lambda db: (job(db, *args, **kwargs), chats.active(db)))
        self._states.change_chats(session_id=active)
        return chat
