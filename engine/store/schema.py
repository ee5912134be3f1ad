"""Bring a database file up to this release's schema, or refuse it untouched."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Engine

from engine.core.errors import VersionMismatch

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(engine: Engine, path: Path, migrations: Path = MIGRATIONS) -> None:
    """Back up, then apply all missing migrations in one transaction, so that a kill changes nothing."""
    # Revisions are read from the file names, which spares most starts the import of alembic.
    known = sorted(script.name.partition("_")[0] for script in migrations.glob("versions/[0-9]*.py"))
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as original:
        revision = _revision(original)
        if revision == known[-1]:
            return
        if revision is not None:
            if revision not in known:
                raise VersionMismatch(
                    f"{path} was written by a newer Mesh Console. Update this one to open your chats."
                )
            _back_up(original, path.with_name(f"{path.name}.{revision}.backup"))

    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(migrations).replace("%", "%%"))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _revision(database: sqlite3.Connection) -> str | None:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
        return None
    return str(database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])


def _back_up(database: sqlite3.Connection, target: Path) -> None:
    target.touch(mode=0o600)
    with closing(sqlite3.connect(target)) as copy:
        database.backup(copy)
