import anthropic
import pytest

from engine.core.deltas import Finished, Reasoning, Usage
from engine.core.errors import PromptTooLong
from engine.core.messages import Image, Message
from tests.server.v1.serving import CITY, HI, TWO_CALLS, events

TOOLS = [{"name": "weather", "description": "Today's weather", "input_schema": CITY}]
THINK = {"type": "adaptive"}


async def create(api, messages=HI, **options):
    return await api.anthropic.messages.create(model="auto", max_tokens=99, messages=messages, **options)


async def test_the_event_stream_adds_up_to_the_whole_message(api, model):
    finished = Finished(
        reason="tool_calls", usage=Usage(prompt_tokens=30, cached_tokens=20, completion_tokens=4)
    )
    model.replies += [
        [Reasoning(text="Two "), Reasoning(text="cities."), "On ", "it.", *TWO_CALLS, finished]
    ] * 2
    whole = await create(api, tools=TOOLS, thinking=THINK)
    async with api.anthropic.messages.stream(
        model="auto", max_tokens=99, messages=HI, thinking=THINK
    ) as stream:
        streamed = await stream.get_final_message()
    for message in (whole, streamed):
        thinking, text, first, second = message.content
        assert (thinking.thinking, thinking.signature, text.text) == ("Two cities.", "unsigned", "On it.")
        assert (first.id, first.input, second.input) == ("call_1", {"city": "Oslo"}, {"city": "東京"})
        usage = message.usage
        assert (usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens) == (10, 20, 4)
        assert message.stop_reason == "tool_use"


async def test_events_are_named_and_come_in_the_documented_order(api, model):
    model.replies.append(["Hi"])
    response = await api.http.post("/messages", json={"messages": HI, "stream": True})
    names = [line.removeprefix("event: ") for line in response.text.split("\n") if line.startswith("event: ")]
    blocks = ["content_block_start", "content_block_delta", "content_block_stop"]
    assert names == ["message_start", *blocks, "message_delta", "message_stop"]
    assert names == [event["type"] for event in events(response)]


async def test_a_tool_turn_can_be_sent_back_as_it_came(api, model):
    model.replies.append([Reasoning(text="Both."), "On it.", *TWO_CALLS])
    said = await create(api, tools=TOOLS, thinking=THINK)
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AQID"}}
    results = [
        {"type": "text", "text": "Be quick."},
        {"type": "tool_result", "tool_use_id": "call_1", "content": [picture]},
        {"type": "tool_result", "tool_use_id": "call_2", "content": "No such city", "is_error": True},
    ]
    await create(
        api, [*HI, {"role": "assistant", "content": said.content}, {"role": "user", "content": results}]
    )
    calls = tuple(delta.call for delta in TWO_CALLS)
    assert model.requests[1].messages[1:] == (
        Message(role="assistant", content=("On it.",), reasoning="Both.", calls=calls),
        Message(role="tool", content=(Image(data=b"\1\2\3", media_type="image/png"),), call_id="call_1"),
        Message(role="tool", content=("Error:", "No such city"), call_id="call_2"),
        Message(role="user", content=("Be quick.",)),
    )


async def test_the_changing_billing_block_never_reaches_the_prompt(api, model):
    billing = "x-anthropic-billing-header: cc_version=2.1; cch={};"
    await create(api, system=[{"type": "text", "text": text} for text in (billing.format(1), "Be brief.")])
    await create(api, system=billing.format(2) + "\nBe brief.")
    assert model.requests[0].messages == model.requests[1].messages
    assert model.requests[0].messages[0] == Message(role="system", content=("Be brief.",))


async def test_a_system_message_after_the_first_turn_keeps_its_place(api, model):
    await create(api, [*HI, {"role": "system", "content": "Plan first."}], system="Be brief.")
    assert [message.role for message in model.requests[0].messages] == ["system", "user", "system"]


async def test_a_last_assistant_message_is_continued(api, model):
    await create(api, [*HI, {"role": "assistant", "content": "{"}])
    assert model.requests[0].continue_last


@pytest.mark.parametrize(
    ("finished", "expected"),
    [
        (Finished(), ("end_turn", None)),
        (Finished(stop="END"), ("stop_sequence", "END")),
        (Finished(reason="length"), ("max_tokens", None)),
    ],
)
async def test_the_stop_reason_says_what_ended_the_answer(api, model, finished, expected):
    model.replies.append(["Hi", finished])
    message = await create(api, stop_sequences=["END"])
    assert (message.stop_reason, message.stop_sequence, model.requests[0].stop) == (*expected, ("END",))


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ({}, "none"),
        ({"thinking": {"type": "disabled"}, "output_config": {"effort": "high"}}, "none"),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, "low"),
        ({"thinking": THINK, "output_config": {"effort": "max"}}, "high"),
    ],
)
async def test_thinking_is_on_only_when_asked_for(api, model, options, level):
    model.replies.append([Reasoning(text="Hmm"), "Hi"])
    message = await create(api, **options)
    assert model.requests[0].reasoning == level
    assert message.content[0].type == ("text" if level == "none" else "thinking")


async def test_tool_choice_and_output_format_reach_the_model(api, model):
    choice = {"type": "tool", "name": "weather", "disable_parallel_tool_use": True}
    output = {"format": {"type": "json_schema", "schema": CITY}}
    await create(api, tools=TOOLS, tool_choice=choice, output_config=output)
    request = model.requests[0]
    assert (request.tool_choice, request.tool_name, request.parallel_calls) == ("required", "weather", False)
    assert request.tools[0].parameters == request.response_schema == CITY


async def test_text_documents_and_search_results_are_read(api, model):
    text = {"type": "text", "media_type": "text/plain", "data": "Body"}
    found = [{"type": "text", "text": "Found"}]
    content = [
        {"type": "document", "title": "Notes", "source": text},
        {"type": "search_result", "title": "Hit", "source": "notes.txt", "content": found},
    ]
    await create(api, [{"role": "user", "content": content}])
    assert model.requests[0].messages[0].content == ("Notes", "Body", "Hit", "notes.txt", "Found")


async def test_a_pdf_and_a_hosted_tool_are_refused_rather_than_dropped(api):
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "AQID"}}
    with pytest.raises(anthropic.BadRequestError, match="Send its text"):
        await create(api, [{"role": "user", "content": [pdf]}])
    with pytest.raises(anthropic.BadRequestError, match="web_search"):
        await create(api, tools=[{"type": "web_search_20250305", "name": "web_search"}])


async def test_count_tokens_measures_without_answering(api, model):
    count = await api.anthropic.messages.count_tokens(
        model="auto", messages=HI, system="Be brief.", tools=TOOLS
    )
    assert (count.input_tokens, model.requests[0].task, len(model.requests[0].tools)) == (3, "count", 1)


async def test_a_long_prompt_is_refused_in_the_words_that_claude_code_looks_for(api, model):
    model.replies.append(PromptTooLong("The prompt has 900 tokens and the model holds 512."))
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long: The prompt has 900"):
        await create(api)


async def test_max_tokens_of_zero_only_fills_the_cache(api, model):
    answer = await api.anthropic.messages.create(model="auto", messages=HI, max_tokens=0)
    assert (answer.content, answer.stop_reason, answer.usage.output_tokens) == ([], "max_tokens", 0)
    assert model.requests[0].max_tokens == 1


async def test_the_result_of_a_tool_search_names_the_tool(api, model):
    found = [{"type": "tool_reference", "tool_name": "weather"}]
    turn = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": found}]}
    await api.anthropic.messages.create(model="auto", messages=[turn], max_tokens=9)
    assert "weather" in model.requests[0].messages[0].text
