"""Keeping an open page true to the engine without redrawing it all the time."""

from collections.abc import Callable

import streamlit as st


def redraw_on_change(read: Callable[[], object], every: float) -> None:
    """Rerun the page when `read()` stops giving what it gives now. Call it before drawing from that."""
    drawn = read()

    @st.fragment(run_every=every)
    def watch() -> None:
        if read() != drawn:
            st.rerun()

    with st.container(key=f"unseen-{read.__name__}"):
        watch()
