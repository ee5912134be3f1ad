"""The database's one connection and thread. A write waits for the disk, so none runs on the loop."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, StaticPool, event
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, create_engine

from engine.core.errors import DiskFull, Unavailable
from engine.store import search
from engine.store.schema import MIGRATIONS, migrate

P = ParamSpec("P")
T = TypeVar("T")


class Database:
    def __init__(self, path: Path, migrations: Path = MIGRATIONS) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=StaticPool, hide_parameters=True
        )
        event.listen(self._engine, "begin", _begin)
        if not path.exists():
            path.touch(mode=0o600)
        with self._explained():
            migrate(self._engine, path, migrations)

    async def run(self, job: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `job` as one transaction, which is on the disk when this returns. Jobs run in order."""

        def transact() -> T:
            with self._explained(), Session(self._engine) as session, session.begin():
                return job(session, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._thread, transact)

    async def erase_deleted(self) -> None:
        """Clear the search index and the write-ahead log of the text of whatever was deleted."""
        first = True
        while await self.run(search.purge, first):
            first = False

        def checkpoint() -> None:
            with self._explained(), closing(self._engine.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await asyncio.get_running_loop().run_in_executor(self._thread, checkpoint)

    def close(self) -> None:
        self._thread.shutdown()
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            code = getattr(cause, "sqlite_errorcode", 0)
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
                raise DiskFull(
                    f"The disk that holds {self._path.parent} is full. Free some space and try again."
                ) from None
            if code & 0xFF in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise Unavailable(
                    f"{self._path} is damaged. Put back a copy of it, or move it away to start with no chats."
                ) from None
            if isinstance(cause, sqlite3.OperationalError):
                raise Unavailable(
                    f"{self._path} cannot be used ({cause}). Check its disk and permissions, and try again."
                ) from None
            raise


def _begin(connection: Connection) -> None:
    # Left to itself, the driver begins no transaction for a change of schema.
    connection.exec_driver_sql("BEGIN")
