"""The foot of the chat page: the message box, Stop, and who answers."""

import streamlit as st

from dashboard import tab
from dashboard.facade import History, ModelInfo, NeedsConsent, Roster, chat_models, console
from dashboard.safe_markdown import plain
from dashboard.widgets import notices, transcript
from dashboard.widgets.controls import switch


def draw(history: History | None, roster: Roster) -> None:
    local = history.session.reach not in ("", roster.mesh_id) if history else tab.this().keep_local
    with st.bottom, st.container(gap="xsmall"):
        with st.container():
            if (refusal := tab.this().refusal) and refusal.still_holds():
                _refused(refusal)
        st.chat_input("Ask anything", key=tab.COMPOSER, on_submit=tab.submit)
        with st.container(key="toolbar", horizontal=True, wrap=False, vertical_alignment="center"):
            with st.popover("Options", icon=":material/tune:", type="tertiary", size="medium"):
                _options(history, roster, local)
            st.caption(_audience(roster, local), wrap=False)
            if history and transcript.is_answering(history):
                st.button(
                    "Stop",
                    icon=":material/stop_circle:",
                    shortcut="Esc",
                    size="medium",
                    on_click=notices.shown_later()(console().stop),
                    args=(history.session.id,),
                )


def _refused(refusal: tab.Refusal) -> None:
    if not isinstance(refusal.error, NeedsConsent):
        notices.problem(str(refusal.error))
        return
    with st.container(border=True):
        st.markdown("**Send this chat further?**")
        st.markdown(plain(str(refusal.error)))
        with st.container(horizontal=True, gap="xsmall"):
            st.button("Send it to the mesh", type="primary", on_click=tab.consent, args=(refusal,))
            st.button("Not now", on_click=tab.dismiss)


def _audience(roster: Roster, local: bool) -> str:
    if local or not roster.mesh_id:
        return ":material/lock: Stays on this computer"
    return ":material/group: Whoever answers can read this chat"


def _options(history: History | None, roster: Roster, local: bool) -> None:
    models = chat_models(roster, local)
    chosen = st.session_state.get("model", "auto")
    st.selectbox(
        "Model",
        # A chosen model stays chosen while its computer is away, so that nothing is swapped silently.
        list(dict.fromkeys(["auto", *models, chosen])),
        key="model",
        format_func=lambda name: "Auto (the best one available)" if name == "auto" else name,
        filter_mode=None,
        persist_state="session",
    )
    if roster.mesh_id:
        impossible = not local and not chat_models(roster, local=True)
        switch("Keep this chat on this computer", local, tab.keep_local, "keep_local", disabled=impossible)
        st.caption("When this is off, the whole chat may be sent to another computer in your mesh.")
    if history:
        _meter(history, models)


def _meter(history: History, models: dict[str, ModelInfo]) -> None:
    last = next((entry for entry in reversed(history.messages) if entry.prompt_tokens), None)
    if last and last.model in models:
        share = min((last.prompt_tokens + last.completion_tokens) / models[last.model].context, 1)
        st.progress(share, f"This chat fills {share:.0%} of what the model can keep in mind")
