import uuid
from pathlib import Path

import pytest

from engine.core.errors import BadRequest, NotFound
from tests.nodes import answer, ask, in_process


def texts(console, chat, **options):
    return [entry.text for entry in console.history(chat.id, **options).messages]


def test_each_chat_has_a_uuid_and_a_fresh_workspace(console):
    first, second = console.create_chat(), console.create_chat()
    assert uuid.UUID(first.id) != uuid.UUID(second.id)
    assert first.workspace != second.workspace
    assert list(Path(first.workspace).iterdir()) == []


def test_a_workspace_must_be_a_folder(console, tmp_path):
    assert console.create_chat(str(tmp_path)).workspace == str(tmp_path)
    with pytest.raises(BadRequest, match="not a folder"):
        console.create_chat(str(tmp_path / "missing"))


def test_the_first_message_gives_the_title_unless_the_person_did(console):
    plain, named = console.create_chat(), console.create_chat()
    console.rename(named.id, " My\nplans ")
    ask(console, named.id, "hi")
    ask(console, plain.id, "\n  Where is Łódź?\nTell me.")
    assert [chat.title for chat in console.chats()] == ["Where is Łódź?", "My plans"]


def test_an_archived_chat_leaves_the_list_but_is_still_found(console):
    other, chat = console.create_chat(), console.create_chat()
    ask(console, chat.id, "quokka")
    console.archive(chat.id)
    assert [each.id for each in console.chats()] == [other.id] == [console.state().session_id]
    assert [each.id for each in console.chats(archived=True)] == [chat.id]
    assert {hit.session_id for hit in console.search("QUOKKA")} == {chat.id}
    console.restore(chat.id)
    assert console.chats(archived=True) == []


def test_a_deleted_chat_is_gone_from_history_and_search(console):
    chat = console.create_chat()
    ask(console, chat.id, "quokka")
    console.delete(chat.id)
    assert (console.search("quokka"), console.state().session_id) == ([], "")
    with pytest.raises(NotFound):
        console.history(chat.id)


def test_deleting_a_chat_leaves_the_files_in_its_workspace(node):
    chat = node.console.create_chat()
    essay = Path(chat.workspace, "essay.txt")
    essay.write_text("mine")
    node.console.delete(chat.id)
    assert essay.read_text() == "mine"


def test_an_edit_branches_and_the_old_branch_can_be_shown_again(console, model):
    chat = console.create_chat()
    ask(console, chat.id, "one")
    ask(console, chat.id, "two")
    original = console.history(chat.id).messages[0]
    ask(console, chat.id, "uno", edit=original.id)
    edited = console.history(chat.id).messages[0]
    assert texts(console, chat) == ["uno", "You said: uno"]
    assert [message.text for message in model.requests[-1].messages[1:]] == ["uno"]
    assert edited.versions == (original.id, edited.id)
    console.show_branch(chat.id, original.id)
    assert texts(console, chat) == ["one", "You said: one", "two", "You said: two"]


def test_a_retry_keeps_the_first_answer_beside_the_second(console, model):
    chat = console.create_chat()
    model.replies.extend(["first", "second"])
    first = ask(console, chat.id, "hi")
    console.retry(chat.id, first.id)
    second = answer(console, chat.id)
    assert (second.text, second.versions) == ("second", (first.id, second.id))
    assert model.requests[0].messages == model.requests[1].messages


def test_history_gives_the_end_of_a_chat_and_counts_the_rest(console):
    chat = console.create_chat()
    for word in ("a", "b", "c"):
        ask(console, chat.id, word)
    assert texts(console, chat, limit=3) == ["You said: b", "c", "You said: c"]
    assert console.history(chat.id, limit=3).earlier == 3


def test_chats_survive_a_restart_and_the_last_one_reopens(home, model):
    with in_process(home, model) as node:
        chat = node.console.create_chat()
        ask(node.console, chat.id, "remember")
        node.console.create_chat()
        node.console.activate(chat.id)
    with in_process(home) as node:
        assert node.console.state().session_id == chat.id
        assert texts(node.console, chat) == ["remember", "You said: remember"]
