"""Starts, stops and stores turns. A chat has one writer, and its history stays within its reach."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from sqlmodel import Session

from engine.core.chats import THIS_COMPUTER, Entry, History, Turn
from engine.core.errors import Busy, ConsoleError, Unavailable
from engine.core.request import Request, Sampling
from engine.core.state import Problem
from engine.services.answering import Answering
from engine.services.failures import explain
from engine.services.prompt import conversation
from engine.services.states import States
from engine.services.turn import LiveTurn
from engine.services.typed import MESSAGE_CHARACTERS, REFERENCE_CHARACTERS, checked
from engine.store import chats, entries
from engine.store.database import Database


class _Refused(NamedTuple):
    answer: Entry
    shown: Entry
    """The same, with the reason why it is not saved yet."""


class Turns:
    def __init__(self, database: Database, states: States, answering: Answering, sampling: Sampling) -> None:
        self._sampling = sampling
        self._database = database
        self._states = states
        self._answering = answering
        self._live: dict[str, LiveTurn] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._refused_by_disk: dict[str, _Refused] = {}
        self._writing = asyncio.Lock()

    async def send(self, chat_id: str, text: str, model: str, edit: str = "") -> LiveTurn:
        """The message is on the disk when this returns."""
        checked(text, "message", MESSAGE_CHARACTERS)
        return await self._begin(
            chat_id, model, lambda db, reach: entries.ask(db, chat_id, text, edit, reach)
        )

    async def retry(self, chat_id: str, entry_id: str, model: str) -> LiveTurn:
        return await self._begin(
            chat_id, model, lambda db, reach: entries.ask_again(db, chat_id, entry_id, reach)
        )

    async def wait(self, chat_id: str, after: int, timeout: float) -> Turn | None:
        turn = self._live.get(chat_id)
        return await turn.wait(after, timeout) if turn else None

    async def stop(self, chat_id: str) -> None:
        async with self._writing:
            turn = self._live.get(chat_id)
        if turn:
            turn.stop()
            await turn.finished()

    def unsaved(self, chat_id: str) -> dict[str, Entry]:
        """The answers, by id, of which the store has only an older draft."""
        live = [turn.snapshot().answer] if (turn := self._live.get(chat_id)) else []
        return {answer.id: answer for answer in (*(r.shown for r in self._refused_by_disk.values()), *live)}

    @asynccontextmanager
    async def writer(self, chat_id: str) -> AsyncIterator[None]:
        """Keep turns from starting, or raise `Busy` if this chat has one."""
        async with self._writing:
            if chat_id in self._live:
                raise Busy("This chat is still being answered. Wait for the answer, or stop it.")
            yield

    def keep_within(self, mesh_id: str) -> None:
        """End the turns that began in another mesh, before a failover can take them to this one."""
        for turn in self._live.values():
            if turn.reach not in (THIS_COMPUTER, mesh_id):
                turn.cut_short(Unavailable("This computer left the mesh in mid-answer. Ask again."))

    async def close(self) -> None:
        async with self._writing:
            for turn in self._live.values():
                turn.cut_short(Unavailable(entries.INTERRUPTED))
            await asyncio.gather(*self._tasks)
            with suppress(ConsoleError):
                await self._save_refused()

    async def _begin(self, chat_id: str, model: str, append: Callable[[Session, str], History]) -> LiveTurn:
        checked(model, "model name", REFERENCE_CHARACTERS)
        await self._answering.prepare(model)
        async with self.writer(chat_id):
            pinned = await self._database.run(lambda db: chats.find(db, chat_id).reach)
            reach = self._answering.reach_for(pinned, model)
            await self._save_refused()
            *branch, answer = (await self._database.run(append, reach)).messages
            request = Request(
                model=model, messages=conversation(branch), sampling=self._sampling, chat_id=chat_id
            )
            reach, stream = self._answering.stream_within(reach, request)
            turn = self._live[chat_id] = LiveTurn(chat_id, reach, answer, stream)
            task = asyncio.create_task(self._run(turn))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._states.change_chats(session_id=chat_id, answering=tuple(self._live))
        return turn

    async def _run(self, turn: LiveTurn) -> None:
        answer = await turn.write(self._save)
        try:
            await self._save(answer)
        except Exception as error:
            shown = answer.model_copy(update={"error": Problem.of(explain(error))})
            self._refused_by_disk[answer.id] = _Refused(answer, shown)
            answer = shown
        del self._live[turn.session_id]
        self._states.change_chats(answering=tuple(self._live))
        turn.close(answer)

    async def _save(self, answer: Entry) -> None:
        await self._database.run(entries.save_answer, answer)

    async def _save_refused(self) -> None:
        for answer, _ in list(self._refused_by_disk.values()):
            await self._save(answer)
            del self._refused_by_disk[answer.id]
