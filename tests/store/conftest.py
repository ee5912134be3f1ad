from contextlib import closing

import pytest

from engine.store import chats, entries
from engine.store.database import Database


@pytest.fixture
def path(home):
    home.mkdir()
    return home / "console.db"


@pytest.fixture
def database(path):
    with closing(Database(path)) as database:
        yield database


@pytest.fixture
def chat_with(database, home):
    """Store a chat of one question and its answer, and return its history."""

    async def store(answer, question="?"):
        chat = await database.run(chats.create, "", home)
        draft = (await database.run(entries.ask, chat.id, question, "", "local")).messages[-1]
        await database.run(
            entries.save_answer, draft.model_copy(update={"text": answer, "outcome": "complete"})
        )
        return await database.run(entries.history, chat.id)

    return store
