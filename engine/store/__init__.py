"""The SQLite database: chats, their search index, and what to resume after a restart."""
