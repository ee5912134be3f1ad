"""The messages of a chat, with the running answer live at their end."""

import time

import streamlit as st
from streamlit_extras.scroll_to_element import scroll_to_element

from dashboard import tab, wording
from dashboard.facade import Entry, History, console
from dashboard.safe_markdown import plain
from dashboard.widgets import notices, prose
from dashboard.widgets.browser import copy_button, scroll_to_end

FRAME = 0.07
# An unfinished block is sent whole each time, so a long one is redrawn less often.
CHARACTERS_PER_SECOND = 15_000
FOLD = 1200


def draw(history: History, my_id: str) -> None:
    scroll_to_end(history.messages[-1].id)
    if history.earlier:
        with st.container(horizontal_alignment="center"):
            label = f"Show earlier messages ({history.earlier:,})"
            st.button(label, on_click=tab.show_earlier, args=(_key(history.messages[0]),))
    busy = is_answering(history)
    for entry in history.messages:
        if entry.role == "user":
            _question(history.session.id, entry, busy)
        elif entry.outcome == "writing":
            _running(history.session.id, entry, my_id)
        else:
            _answer(history.session.id, entry, my_id, busy)
    if reading := tab.this().reading:
        tab.this().reading = ""
        scroll_to_element(reading, scroll_mode="instant")


def is_answering(history: History | None) -> bool:
    return history is not None and any(entry.outcome == "writing" for entry in history.messages)


def _key(entry: Entry) -> str:
    return f"{'question' if entry.role == 'user' else 'answer'}-{entry.id}"


def _question(chat_id: str, entry: Entry, busy: bool) -> None:
    with st.container(key=_key(entry), horizontal_alignment="right", gap="xxsmall"):
        if tab.this().editing == entry.id:
            _editor(entry)
            return
        with st.container(key=f"bubble-{entry.id}", width="content"):
            st.text(entry.text[:FOLD])
            if len(entry.text) > FOLD:
                rest = st.expander("Show the rest", type="compact", key=f"rest-{entry.id}", on_change="rerun")
                if rest.open:
                    rest.text(entry.text[FOLD:])
        with st.container(horizontal=True, horizontal_alignment="right", gap=None):
            _versions(chat_id, entry, busy)
            if _icon("Edit", "edit", entry, busy):
                tab.edit(entry.id)
                st.rerun()


def _editor(entry: Entry) -> None:
    key = f"edited-{entry.id}"
    with st.form(f"edit-{entry.id}"):
        st.text_area("Edit your message", entry.text, key=key, height="content")
        st.caption("The earlier version and its answers are kept.")
        with st.container(horizontal=True, horizontal_alignment="right", gap="xsmall"):
            st.form_submit_button("Cancel", on_click=tab.edit, args=("",))
            st.form_submit_button(
                "Send", type="primary", on_click=lambda: tab.send_edit(entry.id, st.session_state[key])
            )


def _answer(chat_id: str, entry: Entry, my_id: str, busy: bool) -> None:
    with st.container(key=_key(entry), gap="xsmall"):
        with st.container():
            if entry.reasoning:
                _reasoning(entry)
            prose.draw(entry.text)
            if entry.error:
                notices.problem(entry.error.message)
            elif entry.outcome in wording.ENDINGS:
                st.caption(f":material/info: {wording.ENDINGS[entry.outcome]}")
            elif not entry.text.strip():
                st.caption("The model gave an empty answer. Try again.")
        with st.container(horizontal=True, gap=None, vertical_alignment="center"):
            if entry.text:
                copy_button("Copy answer", entry.text, f"copy-{entry.id}", "icon")
            if _icon("Try again", "refresh", entry, busy):
                tab.retry(entry.id)
                st.rerun()
            _versions(chat_id, entry, busy)
            with st.container(key=f"byline-{entry.id}"):
                st.caption(plain(wording.byline(entry, my_id)))


def _reasoning(entry: Entry) -> None:
    fold = st.expander("Thoughts", type="compact", key=f"thoughts-{entry.id}", on_change="rerun")
    if fold.open:
        with fold:
            prose.draw(entry.reasoning)


def _versions(chat_id: str, entry: Entry, busy: bool) -> None:
    if len(entry.versions) < 2:
        return
    place, step = entry.versions.index(entry.id), 0
    step -= _icon("Previous version", "chevron_left", entry, busy or place == 0)
    with st.container(key=f"version-{entry.id}", width="content"):
        st.caption(f"{place + 1} / {len(entry.versions)}")
    step += _icon("Next version", "chevron_right", entry, busy or place == len(entry.versions) - 1)
    if step:
        with notices.shown_later():
            console().show_branch(chat_id, entry.versions[place + step])
        st.rerun()


def _icon(label: str, icon: str, entry: Entry, disabled: bool) -> bool:
    key = f"icon-{icon}-{entry.id}"
    return st.button(label, key, icon=f":material/{icon}:", type="tertiary", size="medium", disabled=disabled)


def _running(chat_id: str, entry: Entry, my_id: str) -> None:
    """Draw the answer so far and let the page finish, then follow it from a fragment.

    Following it in the page's own run would leave what the last run drew on screen until the answer ends.
    """
    page_is_drawn = False

    @st.fragment(run_every=0.1)
    def follow() -> None:
        thought, text, byline = st.empty(), prose.Growing(), st.empty()
        version, answer = -1, entry
        while True:
            if page_is_drawn:
                turn = console().wait_turn(chat_id, version, 0.25)
                if turn is None or turn.done or turn.answer.id != entry.id:
                    st.rerun()
                version, answer = turn.version, turn.answer
            if answer.text.strip():
                thought.empty()
            else:
                thought.markdown(_waiting(answer))
            unfinished = text.update(answer.text)
            byline.caption(plain(wording.byline(answer, my_id)))
            if not page_is_drawn:
                return
            time.sleep(min(max(FRAME, unfinished / CHARACTERS_PER_SECOND), 2))

    with st.container(key=f"writing-{entry.id}"):
        follow()
    page_is_drawn = True


def _waiting(answer: Entry) -> str:
    if answer.reasoning:
        return f":shimmer[Thinking] :gray[{plain(answer.reasoning[-160:])}]"
    return ":shimmer[Reading your message]"
