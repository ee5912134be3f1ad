import base64

import openai
import pytest

from engine.core.deltas import Finished, Logprob, Logprobs, Reasoning, Started, Usage
from engine.core.messages import Image, Message, ToolCall
from engine.core.request import Sampling
from tests.server.v1.serving import CITY, HI, TWO_CALLS, events

TOOLS = [{"type": "function", "function": {"name": name, "parameters": CITY}} for name in ("weather", "time")]


async def chat(api, messages=HI, **options):
    return await api.openai.chat.completions.create(model="auto", messages=messages, **options)


async def chunks(api, **options):
    return [chunk async for chunk in await chat(api, stream=True, **options)]


async def test_an_answer_names_its_model_and_counts_cached_tokens(api, model):
    usage = Usage(prompt_tokens=30, cached_tokens=20, completion_tokens=4, reasoning_tokens=1)
    model.replies.append(["Hello", " there", Finished(reason="length", usage=usage)])
    answer = await chat(api)
    assert (answer.model, answer.choices[0].message.content) == ("scripted", "Hello there")
    assert answer.choices[0].finish_reason == "length"
    assert (answer.usage.total_tokens, answer.usage.prompt_tokens_details.cached_tokens) == (34, 20)
    assert answer.usage.completion_tokens_details.reasoning_tokens == 1


async def test_two_streamed_calls_have_their_own_index_and_id(api, model):
    model.replies.append(TWO_CALLS)
    choices = [chunk.choices[0] for chunk in await chunks(api, tools=TOOLS)]
    calls = [call for choice in choices for call in choice.delta.tool_calls or ()]
    assert [(call.index, call.id, call.function.arguments) for call in calls] == [
        (0, "call_1", '{"city":"Oslo"}'),
        (1, "call_2", '{"city":"東京"}'),
    ]
    assert [choice.finish_reason for choice in choices if choice.finish_reason] == ["tool_calls"]


async def test_an_answer_with_calls_can_be_sent_back_as_it_came(api, model):
    model.replies.append([Reasoning(text="Both."), *TWO_CALLS])
    said = (await chat(api, tools=TOOLS)).choices[0].message
    assert said.content is None
    await chat(api, [*HI, said, {"role": "tool", "tool_call_id": "call_1", "content": "Rain"}])
    assert model.requests[1].messages[1:] == (
        Message(role="assistant", reasoning="Both.", calls=tuple(delta.call for delta in TWO_CALLS)),
        Message(role="tool", content=("Rain",), call_id="call_1"),
    )


async def test_arguments_sent_as_an_object_become_json_text(api, model):
    call = {"id": "1", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}
    await chat(api, [*HI, {"role": "assistant", "tool_calls": [call]}])
    assert model.requests[0].messages[1].calls == (
        ToolCall(id="1", name="weather", arguments='{"city":"Oslo"}'),
    )


async def test_usage_comes_in_a_last_empty_chunk_only_when_asked_for(api):
    *content, last = await chunks(api, stream_options={"include_usage": True})
    assert (last.choices, last.usage.completion_tokens) == ([], 3)
    assert all(chunk.choices and chunk.usage is None for chunk in [*content, *await chunks(api)])


async def test_a_stream_ends_with_done(api):
    response = await api.http.post("/chat/completions", json={"messages": HI, "stream": True})
    assert response.text.endswith("\n\ndata: [DONE]\n\n")
    assert events(response)[0]["choices"][0]["delta"]["role"] == "assistant"


async def test_reasoning_is_streamed_apart_from_content(api, model):
    model.replies.append([Reasoning(text="Hmm"), "Hi"])
    deltas = [chunk.choices[0].delta.to_dict() for chunk in await chunks(api)]
    assert deltas[1:3] == [{"reasoning_content": "Hmm"}, {"content": "Hi"}]


@pytest.mark.parametrize(
    ("fields", "level"),
    [
        ({}, None),
        ({"reasoning_effort": "none"}, "none"),
        ({"reasoning_effort": "xhigh"}, "high"),
        ({"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "high"}, "none"),
        ({"chat_template_kwargs": {"enable_thinking": True}}, "medium"),
    ],
)
async def test_reasoning_can_be_switched(api, model, fields, level):
    await chat(api, extra_body=fields)
    assert model.requests[0].reasoning == level


async def test_sampling_fields_reach_the_model(api, model):
    fields = {"temperature": 0, "top_p": 0.5, "top_k": 7, "min_p": 0.1, "seed": 5, "ignore_eos": True}
    fields |= {"presence_penalty": 1, "frequency_penalty": -1, "repeat_penalty": 1.2, "logit_bias": {7: -100}}
    await chat(api, extra_body=fields, stop="END", max_tokens=9, max_completion_tokens=5)
    request = model.requests[0]
    assert (request.sampling, request.stop, request.max_tokens) == (Sampling(**fields), ("END",), 5)


async def test_null_and_minus_one_leave_a_field_unset(api, model):
    nulls = dict.fromkeys(["tools", "tool_choice", "n", "stop", "presence_penalty", "max_completion_tokens"])
    await chat(api, extra_body={**nulls, "seed": -1, "max_tokens": -1})
    assert (model.requests[0].sampling, model.requests[0].max_tokens) == (Sampling(), None)


@pytest.mark.parametrize("role", ["system", "developer", "user", "assistant", "tool"])
async def test_both_text_parts_are_kept_in_every_role(api, model, role):
    await chat(api, [{"role": role, "content": [{"type": "text", "text": text} for text in ("one", "two")]}])
    assert model.requests[0].messages[0].content == ("one", "two")


async def test_a_picture_arrives_as_bytes(api, model):
    url = "data:image/png;base64," + base64.encodebytes(b"\x89PNG" * 40).decode()
    await chat(api, [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}])
    assert model.requests[0].messages[0].content == (Image(data=b"\x89PNG" * 40, media_type="image/png"),)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("none", ("none", "", 2)),
        ("required", ("required", "", 2)),
        ({"type": "function", "function": {"name": "time"}}, ("required", "time", 2)),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": TOOLS[:1]}}, ("auto", "", 1)),
    ],
)
async def test_tool_choice_reaches_the_model(api, model, choice, expected):
    await chat(api, tools=TOOLS, tool_choice=choice, parallel_tool_calls=False)
    request = model.requests[0]
    assert (request.tool_choice, request.tool_name, len(request.tools)) == expected
    assert not request.parallel_calls


@pytest.mark.parametrize(
    ("response_format", "schema"),
    [
        ({"type": "text"}, None),
        ({"type": "json_object"}, {"type": "object"}),
        ({"type": "json_schema", "json_schema": {"name": "place", "schema": CITY}}, CITY),
    ],
)
async def test_response_format_becomes_a_schema(api, model, response_format, schema):
    await chat(api, response_format=response_format)
    assert model.requests[0].response_schema == schema


async def test_n_choices_share_a_model_but_not_a_seed(api, model):
    model.replies += [[Started(model="picked"), "a"], "b b", "c"]
    answer = await chat(api, n=3, seed=7)
    assert [(choice.index, choice.message.content) for choice in answer.choices] == [
        (0, "a"),
        (1, "b b"),
        (2, "c"),
    ]
    assert [(it.model, it.sampling.seed) for it in model.requests] == [
        ("auto", 7),
        ("picked", 8),
        ("picked", 9),
    ]
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (1, 4)


async def test_the_sdk_reassembles_interleaved_choices(api, model):
    model.replies += ["a b c", "d e"]
    async with api.openai.chat.completions.stream(model="auto", messages=HI, n=2) as stream:
        answer = await stream.get_final_completion()
    assert [choice.message.content for choice in answer.choices] == ["a b c", "d e"]


async def test_logprobs_cover_the_content_and_keep_the_bytes_of_half_a_character(api, model):
    def token(piece):
        return Logprobs(chosen=Logprob(piece=piece, logprob=-1), top=(Logprob(piece=b"x", logprob=-2),))

    model.replies += [[token(b"Hm"), Reasoning(text="Hm"), token(b"\xc3"), token(b"\xa9"), "é"]] * 2
    whole = (await chat(api, logprobs=True, top_logprobs=1)).choices[0].logprobs.content
    assert [(it.token, it.bytes, it.top_logprobs[0].token) for it in whole] == [
        ("\\xc3", [0xC3], "x"),
        ("\\xa9", [0xA9], "x"),
    ]
    assert (await chunks(api, logprobs=True, top_logprobs=1))[2].choices[0].logprobs.content == whole
    assert model.requests[0].logprobs == 1


async def test_a_final_assistant_message_is_continued_only_on_request(api, model):
    messages = [*HI, {"role": "assistant", "content": "Hel"}]
    await chat(api, messages)
    await chat(api, messages, extra_body={"continue_final_message": True})
    assert [request.continue_last for request in model.requests] == [False, True]


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"messages": []}, "at least one message"),
        ({"messages": [{"role": "robot"}]}, "messages.0.role"),
        ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "input_audio"),
        ({"temperature": -1}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"n": 17}, "`n`"),
        ({"tool_choice": "required"}, "no function to call"),
        ({"tools": TOOLS, "tool_choice": {"function": {"name": "other"}}}, "'other'"),
        ({"tools": TOOLS * 2}, "same name"),
        ({"functions": [{"name": "old"}]}, "Send `tools`"),
        ({"response_format": {"type": "json_schema"}}, "needs a `schema`"),
    ],
)
async def test_a_wrong_field_is_named_and_no_work_starts(api, model, fields, advice):
    with pytest.raises(openai.BadRequestError, match=advice):
        await chat(api, extra_body=fields)
    assert not model.requests
