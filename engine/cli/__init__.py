"""The `mesh-console` command. Each command imports what it needs when it runs, so that all start quickly."""

from engine.cli.app import build

__all__ = ["build"]
