"""Controls that change something in the engine."""

from collections.abc import Callable

import streamlit as st

from dashboard.safe_markdown import plain
from dashboard.widgets import notices


def switch(
    label: str, value: bool, change: Callable[[bool], object], key: str, disabled: bool = False
) -> None:
    """A toggle that always shows the engine's value, also after a refusal or a change from elsewhere."""

    @notices.shown_later()
    def flip() -> None:
        change(st.session_state[key])

    st.session_state[key] = value
    st.toggle(label, key=key, on_change=flip, disabled=disabled)


def confirmed(label: str, question: str, yes: str, key: str, icon: str | None = None) -> bool:
    """A button that asks once more, for what cannot be undone."""

    def close() -> None:
        st.session_state[key] = False

    with st.popover(label, type="tertiary", icon=icon, key=key, on_change="rerun"):
        st.markdown(plain(question))
        return st.button(yes, f"{key}-yes", type="primary", on_click=close)
