import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.store import chats
from engine.store.search import search


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("A Café in Zürich", "CAFE zurich"),
        ("plain cafe", "café"),
        ("Cafe\u0301 decomposed", "café"),
        ("Straße", "STRASSE"),
        ("Łódź and København", "lodz kobenhavn"),
        ("İstanbul", "istanbul"),
        ("Καλημέρα κόσμος", "καλημερα ΚΟΣΜΟΣ"),
        ("我想去北京旅游", "北京"),
        ("我想去北京旅游", "京"),
        ("明日は東京でラーメンを食べます", "ラーメン 東京"),
        ("ﾗｰﾒﾝとＰｙｔｈｏｎ", "ラーメン python"),
        ("用Python写代码", "python"),
        ("거북이가 좋아요", "거북이"),
        ("मुझे किताब चाहिए", "किताब"),
        ("🥳well done", "well"),
        ("photosynthesis", "photo"),
        ('call foo.bar("x") OR NOT', 'foo.bar( "OR" NOT'),
    ],
)
async def test_a_message_is_found_however_it_is_typed(database, chat_with, text, query):
    await chat_with("something else 南方")
    history = await chat_with(text)
    [hit] = await database.run(search, query)
    assert (hit.session_id, hit.entry_id) == (history.session.id, history.messages[1].id)


@pytest.mark.parametrize(
    ("text", "query"), [("京北", "北京"), ("かき", "かぎ"), ("red apple", "red pear"), ("किताब", "कातिब")]
)
async def test_other_words_are_not_found(database, chat_with, text, query):
    await chat_with(text)
    assert await database.run(search, query) == []


async def test_the_snippet_shows_the_match_as_it_was_written(database, chat_with):
    await chat_with("ß " * 3000 + "Crème Brûlée" + " after" * 3000)
    [hit] = await database.run(search, "creme")
    assert "Crème Brûlée" in hit.snippet
    assert len(hit.snippet) < 200


async def test_a_chat_is_found_by_its_present_title_only(database, chat_with):
    chat = (await chat_with("answer")).session
    await database.run(chats.rename, chat.id, "Holiday")
    await database.run(chats.rename, chat.id, "Taxes")
    assert [hit.session_id for hit in await database.run(search, "taxes")] == [chat.id]
    assert await database.run(search, "holiday") == []


@settings(max_examples=100)
@given(
    query=st.text(st.sampled_from("\"*^:(){}-+,'\\%\0 a京\u0301") | st.characters(codec="utf-8"), max_size=12)
)
async def test_no_query_is_taken_for_search_syntax(database, query):
    assert await database.run(search, query) == []
