"""A button that asks once more before something that cannot be undone."""

import streamlit as st

from dashboard.safe_markdown import plain


def confirmed(label: str, question: str, yes: str, key: str, icon: str | None = None) -> bool:
    def close() -> None:
        st.session_state[key] = False

    with st.popover(label, type="tertiary", icon=icon, key=key, on_change="rerun"):
        st.markdown(plain(question))
        return st.button(yes, f"{key}-yes", type="primary", on_click=close)
