from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlmodel import text

from engine.core.deltas import Finished, Reasoning
from engine.core.errors import (
    BadRequest,
    Busy,
    ModelFailed,
    PromptTooLong,
    TooLarge,
    Unavailable,
    UnknownModel,
)
from tests.nodes import answer, ask, eventually, in_process
from tests.scripted import Hold


@pytest.fixture
def chat(node):
    return node.console.create_chat().id


def held_turn(console, model, chat, rest=" world"):
    hold = Hold()
    model.replies.append(["Hello", hold, rest])
    console.send(chat, "hi")
    eventually(lambda: console.wait_turn(chat).answer.text)
    return hold


def test_an_answer_records_who_made_it(console, model, chat):
    model.replies.append([Reasoning(text="hm"), "Hello", " there"])
    entry = ask(console, chat, "hi")
    me = console.mesh_status()
    assert (entry.text, entry.reasoning, entry.outcome) == ("Hello there", "hm", "complete")
    assert (entry.model, entry.node_id, entry.node_name) == ("scripted", me.id, me.name)
    assert model.requests[0].chat_id == chat


def test_a_later_prompt_starts_with_the_earlier_one(node, model, chat):
    ask(node.console, chat, "one")
    ask(node.console, chat, "two")
    first, second = (request.messages for request in model.requests)
    assert second[: len(first)] == first
    assert [message.text for message in second[len(first) :]] == ["You said: one", "two"]


def test_a_running_turn_shows_in_the_state_and_the_history(console, model, chat):
    hold = held_turn(console, model, chat)
    live = console.history(chat).messages[-1]
    assert (live.text, live.outcome, console.state().answering) == ("Hello", "writing", (chat,))
    hold.release()
    assert (answer(console, chat).text, console.state().answering) == ("Hello world", ())


def test_stop_keeps_the_partial_answer_and_frees_the_model(console, model, chat):
    held_turn(console, model, chat)
    console.stop(chat)
    entry = console.history(chat).messages[-1]
    assert (entry.text, entry.outcome, entry.error) == ("Hello", "stopped", None)
    assert model.cancelled == model.requests


def test_a_second_writer_is_told_busy_and_stores_nothing(console, model, chat):
    held_turn(console, model, chat)
    with pytest.raises(Busy):
        console.send(chat, "me too")
    assert len(console.history(chat).messages) == 2
    assert ask(console, console.create_chat().id, "elsewhere").outcome == "complete"


def test_of_many_writers_at_once_one_wins(node, model, chat):
    model.replies.append([Hold()])
    with ThreadPoolExecutor(8) as pool:
        sends = [pool.submit(node.console.send, chat, "hi") for _ in range(8)]
    assert sorted(type(send.exception()).__name__ for send in sends) == ["Busy"] * 7 + ["NoneType"]


def test_deleting_a_chat_stops_its_turn(node, model, chat):
    held_turn(node.console, model, chat)
    node.console.delete(chat)
    assert (len(model.cancelled), node.console.chats()) == (1, [])


@pytest.mark.parametrize(
    ("reply", "kept", "outcome", "code"),
    [
        (["Hel", ModelFailed("It died.")], "Hel", "cut_short", "model_failed"),
        (BadRequest("No."), "", "failed", "invalid_request"),
        (["Hel", KeyError("a bug")], "Hel", "cut_short", "error"),
        (["Hel", Finished(reason="length")], "Hel", "length", None),
    ],
)
def test_an_answer_that_ends_early_says_so_and_keeps_its_text(node, model, chat, reply, kept, outcome, code):
    model.replies.append(reply)
    entry = ask(node.console, chat, "hi")
    assert (entry.text, entry.outcome, entry.error and entry.error.code) == (kept, outcome, code)


def test_a_message_whose_answer_failed_is_read_with_the_next(node, model, chat):
    model.replies.append(ModelFailed("It died."))
    ask(node.console, chat, "one")
    ask(node.console, chat, "two")
    assert [(m.role, m.content) for m in model.requests[-1].messages[1:]] == [("user", ("one", "two"))]


def test_a_message_that_is_too_long_is_kept_and_does_not_block_the_chat(node, model, chat):
    model.replies.append(PromptTooLong("Too long."))
    assert "will not see it" in ask(node.console, chat, "a whole book").error.message
    assert ask(node.console, chat, "short").text == "You said: short"
    assert node.console.history(chat).messages[0].text == "a whole book"


@pytest.mark.parametrize(
    ("message", "name", "error"),
    [
        (" \n", "auto", BadRequest),
        ("\ud800", "auto", BadRequest),
        ("x" * 1_000_001, "auto", TooLarge),
        ("hi", "gpt-9", UnknownModel),
    ],
    ids=["blank", "not Unicode", "huge", "unknown model"],
)
def test_a_refused_message_stores_nothing(console, chat, message, name, error):
    with pytest.raises(error):
        console.send(chat, message, name)
    assert console.history(chat).messages == ()


def test_with_no_model_a_message_is_refused_with_what_to_do(home):
    with in_process(home) as node, pytest.raises(Unavailable, match="Host one"):
        node.console.send(node.console.create_chat().id, "hi")


def test_closing_the_engine_keeps_a_running_answer_as_cut_short(home, model):
    with in_process(home, model) as node:
        chat = node.console.create_chat().id
        held_turn(node.console, model, chat)
    with in_process(home) as node:
        entry = answer(node.console, chat)
    assert (entry.text, entry.outcome) == ("Hello", "cut_short")


def test_an_answer_that_the_disk_refused_is_saved_once_there_is_room(home, model):
    def limit_pages(console, count):
        pragma = text(f"PRAGMA max_page_count = {count}")
        console.thread.call(console.engine.database.run(lambda db: db.connection().execute(pragma).all()))

    with in_process(home, model) as node:
        chat = node.console.create_chat().id
        hold = held_turn(node.console, model, chat, rest=" word" * 50_000)
        limit_pages(node.console, 1)
        hold.release()
        entry = answer(node.console, chat)
        assert (len(entry.text), entry.error.code) == (250_005, "disk_full")
        limit_pages(node.console, 10**6)
    with in_process(home) as node:
        entry = answer(node.console, chat)
    assert (len(entry.text), entry.outcome, entry.error) == (250_005, "complete", None)


def test_chats_use_the_temperature_of_the_settings(home, model):
    with in_process(home, model, temperature=0) as node:
        ask(node.console, node.console.create_chat().id, "Hello")
    assert model.requests[0].sampling.temperature == 0
