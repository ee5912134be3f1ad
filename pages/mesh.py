"""The mesh: its computers, what passes between them, and invites."""

import streamlit as st

from dashboard import facade, graph, live, routes, wording
from dashboard.safe_markdown import plain
from dashboard.widgets import invites, members, notices
from dashboard.widgets.controls import confirmed, switch


def activity() -> object:
    now = facade.console().mesh_status()
    trips = [wording.round_trip(peer.round_trip_ms or 0) for peer in now.peers]
    work = [
        (member.serving, member.load > 0, member.may_invite, member.owns_mesh)
        for member in (now.me, *now.peers)
    ]
    return trips, work, now.tokens_given, now.tokens_received, now.sharing, facade.console().invites()


def share(**change: bool) -> None:
    facade.console().share(facade.console().mesh_status().sharing.model_copy(update=change))


live.redraw_on_change(activity, every=1.5)
roster = facade.console().mesh_status()
online = 1 + sum(peer.online for peer in roster.peers)

with st.container(gap=None):
    st.title(plain(roster.mesh_name) or "Your mesh", anchor=False)
    st.caption(
        f":material/lock: Invite only · {online} of {wording.count(1 + len(roster.peers), 'computer')} online"
    )
    if roster.notice:
        notices.warning(roster.notice)

# Alone, the invite matters more than a graph of one.
above, picture, below = st.container(), st.container(border=True, gap=None), st.container()
with below if roster.peers else above:
    invites.draw(roster)

with picture:
    seats = graph.seat((peer.id for peer in roster.peers), st.session_state.get("seats", {}))
    st.session_state["seats"] = seats
    st.plotly_chart(
        graph.figure(roster, seats),
        height=170 if len(seats) < 3 else 380,
        theme=None,
        key="graph",
        config={"displayModeBar": False},
        alt="The computers of the mesh and the links between them. The list of members says the same.",
    )
    st.caption(
        ":orange[●] Runs a model &emsp; ● Chats only &emsp; :orange[━]&nbsp;Answering&nbsp;now",
        text_alignment="center",
    )

if roster.mesh_id:
    members.draw(roster)

    st.subheader("This computer", anchor=False)
    with st.grid(2, min_column_width=150):
        st.metric(
            "Written for others", wording.count(wording.words(roster.tokens_given), "word"), border=True
        )
        st.metric(
            "Written by others", wording.count(wording.words(roster.tokens_received), "word"), border=True
        )
    sharing = roster.sharing
    switch("Let members use this computer's models", sharing.enabled, lambda on: share(enabled=on), "share")
    switch(
        "Also while on battery",
        sharing.on_battery,
        lambda on: share(on_battery=on),
        "share_on_battery",
        disabled=not sharing.enabled,
    )

with st.container(horizontal=True):
    if st.button(
        "Join another mesh" if roster.mesh_id else "Join a friend", type="tertiary", icon=":material/login:"
    ):
        routes.go("join")
    question = "This computer leaves the mesh and stops its models. Your chats and downloads stay."
    if roster.mesh_id and confirmed("Leave", question, "Leave the mesh", "leave", ":material/logout:"):
        facade.console().leave()
        routes.go("welcome")
