"""A button that puts text on the clipboard, which only a script in the browser can do."""

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer

from dashboard import files


def copy_button(label: str, text: str, key: str, look: str = "secondary") -> None:
    """`look` is "primary", "secondary", or "icon" for one whose label is only spoken."""
    _component()(key=key, data={"label": label, "text": text, "look": look}, width="content")


@st.cache_resource(show_spinner=False)
def _component() -> ComponentRenderer:
    script = (files.ASSETS / "copy.js").read_text(encoding="utf-8")
    return st.components.v2.component("copy_button", js=script, isolate_styles=False)
