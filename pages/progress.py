"""A download, start or join under way, or the reason that it failed."""

from dataclasses import replace

import streamlit as st

from dashboard import facade, live, routes, setup, wording
from dashboard.safe_markdown import plain
from dashboard.widgets import notices
from dashboard.widgets.browser import copy_button


def stage() -> object:
    now = facade.console().state()
    return now.phase, now.progress and now.progress.stage


@st.fragment(run_every=0.3)
def meter() -> None:
    progress = facade.console().state().progress
    if progress and progress.total:
        st.progress(min(progress.done / progress.total, 1))
        st.caption(wording.transfer(progress))


live.redraw_on_change(stage, every=0.3)
state, attempt = facade.console().state(), setup.last()

if state.phase == "running":
    routes.go("chat")
elif state.phase == "idle":
    routes.go("welcome")
elif state.error and state.error.code == facade.NeedsConsent.code and attempt:
    st.title("Switch to another mesh?", anchor=False)
    st.markdown(plain(state.error.message))
    st.caption("No chat goes to the new mesh unless you agree.")
    with st.container(horizontal=True):
        if st.button("Switch", type="primary"):
            setup.begin(replace(attempt, switch=True))
        if st.button("Stay"):
            setup.give_up(facade.console().reset)
elif state.error:
    st.title("That didn't work", anchor=False)
    notices.problem(state.error.message)
    with st.container(horizontal=True, vertical_alignment="center"):
        again = setup.to_retry(state)
        if again and st.button("Try again", type="primary", icon=":material/refresh:"):
            setup.begin(again)
        if st.button("Back", icon=":material/arrow_back:"):
            setup.give_up(facade.console().reset)
        copy_button("Copy this message", state.error.message, "copy-error")
else:
    st.title("Setting up", anchor=False)
    st.markdown(":gray[You can close this page. It carries on, and the chat opens when it is ready.]")
    with st.container(border=True, key="card-steps"):
        for label, status in wording.steps(
            state, bool(attempt and attempt.token), bool(attempt and attempt.model)
        ):
            st.markdown(
                {
                    "done": f":green[:material/check_circle:] &nbsp;{label}",
                    "now": f":primary[:material/radio_button_checked:] &nbsp;**:shimmer[{label}]**",
                    "next": f":gray[:material/circle: &nbsp;{label}]",
                }[status]
            )
            with st.container(gap="xxsmall"):
                if status == "now":
                    meter()
    if st.button("Cancel", icon=":material/close:"):
        setup.give_up(facade.console().cancel)
    if state.phase == "downloading":
        st.caption("If you cancel, the download picks up from here next time.")
