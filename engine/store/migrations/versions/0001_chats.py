"""Chats, their entries, notes and the search index."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "chat",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("title", "workspace", "reach")),
        sa.Column("archived", sa.Boolean, nullable=False),
        sa.Column("created", sa.Float, nullable=False),
        sa.Column("updated", sa.Float, nullable=False),
        sa.Column("head_id", sa.String),
    )
    labels = ("role", "outcome", "error_code", "error_message", "model", "node_id", "node_name")
    op.create_table(
        "entry",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("chat_id", sa.String, sa.ForeignKey("chat.id", ondelete="CASCADE"), nullable=False),
        sa.Column("parent_id", sa.String),
        sa.Column("depth", sa.Integer, nullable=False),
        sa.Column("created", sa.Float, nullable=False),
        sa.Column("continued_by", sa.JSON, nullable=False),
        sa.Column("prompt_tokens", sa.Integer, nullable=False),
        sa.Column("completion_tokens", sa.Integer, nullable=False),
        sa.Column("tokens_per_second", sa.Float, nullable=False),
        *(sa.Column(name, sa.String, nullable=False) for name in (*labels, "text", "reasoning")),
    )
    op.create_index("entry_by_depth", "entry", ["chat_id", "depth"])
    op.create_index("entry_unfinished", "entry", ["outcome"], sqlite_where=sa.text("outcome = 'writing'"))
    op.execute(
        "CREATE TRIGGER entry_is_final BEFORE UPDATE ON entry WHEN old.outcome != 'writing' "
        "BEGIN SELECT RAISE(ABORT, 'a finished entry never changes'); END"
    )
    op.create_table(
        "note", sa.Column("key", sa.String, primary_key=True), sa.Column("value", sa.String, nullable=False)
    )
    for table in ("chat", "entry"):
        # Marks count as letters, or Hindi and Thai words would fall apart at every vowel.
        op.execute(
            f"CREATE VIRTUAL TABLE {table}_search USING fts5(words, columnsize=0, "
            "tokenize=\"unicode61 remove_diacritics 0 categories 'L* N* M* Co'\")"
        )
        op.execute(
            f"CREATE TRIGGER {table}_leaves_search AFTER DELETE ON {table} "
            f"BEGIN DELETE FROM {table}_search WHERE rowid = old.number; END"
        )
