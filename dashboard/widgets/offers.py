"""Models that this computer could run, and how well."""

from collections.abc import Sequence

import streamlit as st

from dashboard import facade, setup, wording
from dashboard.facade import Hardware, Option, readable
from dashboard.safe_markdown import plain
from dashboard.widgets import notices

FIT_COLOURS = {"Comfortable": "green", "Snug": "yellow", "Runs slower": "orange", "Too big": "red"}


def computer(hardware: Hardware) -> None:
    graphics = ", ".join(gpu.name for gpu in hardware.accelerators)
    with st.container(border=True, gap="xsmall"):
        with st.grid(3, min_column_width=90, gap="xsmall"):
            st.metric("Free memory", readable(hardware.model_bytes))
            st.metric("Free disk", readable(hardware.disk_free_bytes))
            st.metric("Runs on", "Graphics" if graphics else wording.count(hardware.cores, "core"))
        st.caption(plain(graphics or hardware.processor))


def audience() -> None:
    if facade.console().mesh_status().peers:
        st.caption(":material/group: Members can use what runs here, unless you pause that on the Mesh page.")
    else:
        st.caption(":material/lock: Invite only. Nobody else can use what runs here until you invite them.")


def fit(option: Option) -> str:
    return f":{FIT_COLOURS[option.label]}-badge[{option.label}]"


def facts(option: Option) -> str:
    size = "Already downloaded" if option.downloaded else f"{readable(option.download_size)} download"
    return size if option.label == "Too big" else f"{size} · {wording.speed(option.tokens_per_second)}"


def start(model: str, page: str) -> None:
    with notices.shown_here():
        setup.begin(setup.Attempt(page, model))


def rows(options: Sequence[Option], page: str, key: str, recommended: str | None = None) -> None:
    with st.container(gap=None):
        for option in options:
            row = st.container(key=f"line-{key}-{option.id}", horizontal=True, vertical_alignment="center")
            with row.container(gap=None):
                best = ":primary-badge[Recommended]" if option.id == recommended else ""
                st.markdown(f"**{plain(option.name)}** {fit(option)} {best}")
                st.caption(facts(option))
            label = "Use" if option.downloaded else "Download"
            if row.button(label, f"{key}-{option.id}", disabled=option.label == "Too big"):
                start(option.id, page)


def any_model(page: str) -> None:
    """Search Hugging Face, or name a model. Nothing is fetched until the person asks."""
    with st.form("any-model", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input(
            "Search Hugging Face, or give a link or a GGUF file's path", placeholder="owner/repo:Q4_K_M"
        ).strip()
        st.form_submit_button("Find", icon=":material/search:")
    with notices.shown_here():
        ref = text if not text or {"/", "\\"} & set(text) else _pick(text)
        if ref:
            rows([facade.assess(ref)], page, "found")


def _pick(text: str) -> str | None:
    hits = {hit.ref: hit for hit in facade.search_models(text)[:10]}
    if not hits:
        st.caption("No model has that name. Try fewer words.")
        return None
    return st.radio(
        "Choose one to see whether it fits",
        list(hits),
        index=None,
        format_func=plain,
        captions=[
            wording.count(hit.downloads, "download") + (" · needs a Hugging Face token" if hit.gated else "")
            for hit in hits.values()
        ],
    )
