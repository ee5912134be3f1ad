from dashboard import graph
from engine.core.model import ModelInfo
from engine.mesh.roster import Member, Roster

ME = Member(id="me", name="Desk", models=(ModelInfo(name="qwen", context=4096),))


def drawn(*peers, me=ME, seats=None):
    seats = graph.seat((peer.id for peer in peers), seats or {})
    figure = graph.figure(Roster(me=me, peers=peers), seats)
    return {trace.name: trace for trace in figure.data}, seats


def places(traces):
    return list(zip(traces["computers"].x, traces["computers"].y, strict=True))


def test_members_stay_where_they_are_as_others_come_and_go():
    first, second, third = (Member(id=name, name=name) for name in "zma")
    before, seats = drawn(first, second)
    after, _ = drawn(first, third, seats=seats)
    assert places(after)[:2] == places(before)[:2]


def test_two_hundred_members_each_get_a_place_of_their_own():
    traces, _ = drawn(*(Member(id=str(number), name="PC") for number in range(200)))
    assert len(set(places(traces))) == 201


def test_a_link_lights_up_while_it_carries_an_answer():
    asking, away = Member(id="a", name="A"), Member(id="b", name="B", online=False)
    traces, _ = drawn(asking, away, me=ME.model_copy(update={"serving": ("a", "stranger")}))
    assert [traces[kind].x.count(None) for kind in ("serving", "idle", "away")] == [1, 0, 1]


def test_a_name_cannot_put_markup_in_the_graph():
    traces, _ = drawn(Member(id="a", name='<a href="//e">x</a>'))
    assert "<a" not in traces["computers"].text[1] + traces["computers"].hovertext[1]
