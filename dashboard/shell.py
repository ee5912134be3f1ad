"""What surrounds every page."""

import streamlit as st


def draw() -> None:
    st.title("Mesh Console")
