"""Turns a request into a model's prompt, and the model's tokens into text, reasoning and calls."""

from engine.inference.formats.chat import ChatFormat, Prepared
from engine.inference.formats.constraint import Constraint
from engine.inference.formats.reply import Reply

__all__ = ["ChatFormat", "Constraint", "Prepared", "Reply"]
