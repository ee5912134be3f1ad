"""Models that another program runs."""

from engine.providers.attached import AttachedModel, attach

__all__ = ["AttachedModel", "attach"]
