"""The one door from the pages to the engine."""

import streamlit as st

from engine.client.protocol import Console
from engine.core.chats import THIS_COMPUTER, Chat, Entry, History
from engine.core.errors import ConsoleError, NeedsConsent, NotFound
from engine.core.state import Progress, State

__all__ = [
    "THIS_COMPUTER",
    "Chat",
    "ConsoleError",
    "Entry",
    "History",
    "NeedsConsent",
    "NotFound",
    "Progress",
    "State",
    "console",
]


@st.cache_resource(show_spinner=False)
def console(_engine: Console | None = None) -> Console:
    """The engine. The entry script hands it over, and every other caller gets that one back."""
    assert _engine is not None
    return _engine
