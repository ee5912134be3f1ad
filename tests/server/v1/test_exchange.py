"""What every dialect does on the wire: refusals, hang-ups and long silences."""

import asyncio

import anthropic
import httpx
import openai
import pytest

from engine.core.deltas import Started
from engine.core.errors import ModelFailed, Overloaded, PeerLost, PromptTooLong, UnknownModel
from engine.core.request import Caller
from engine.server.v1 import v1_app
from tests.scripted import Hold, until
from tests.server.v1.serving import GENERATING, HI, events, listening, serving

each_route = pytest.mark.parametrize(("path", "body"), GENERATING.items(), ids=GENERATING)
streamed_or_not = pytest.mark.parametrize("stream", [True, False])


@each_route
@streamed_or_not
async def test_the_header_names_the_node_that_began_the_answer(api, model, path, body, stream):
    model.replies.append([Started(model="scripted", node_id="ab12"), "Hi"])
    response = await api.http.post(path, json={**body, "stream": stream})
    assert response.headers["X-Mesh-Node"] == "ab12"


async def test_no_text_can_break_an_event_in_two(api, model):
    model.replies.append([text := "거북이👍\u2028\x85\r\n\ndata: [DONE]"])
    response = await api.http.post("/completions", json={"prompt": "Hi", "stream": True})
    assert events(response)[0]["choices"][0]["text"] == text


@each_route
@streamed_or_not
async def test_a_full_queue_is_a_429_that_says_when_to_retry(api, model, path, body, stream):
    model.replies.append(Overloaded("The queue is full."))
    response = await api.http.post(path, json={**body, "stream": stream})
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    assert response.json()["error"]["type"] == "rate_limit_error"
    assert (response.json().get("type") == "error") == (path == "/messages")


@pytest.mark.parametrize(
    ("error", "status"),
    [(PromptTooLong("Long."), 400), (UnknownModel("Who?"), 404), (ModelFailed("Died."), 503)],
)
async def test_a_refusal_keeps_its_status_code_and_sentence(api, model, error, status):
    model.replies.append(error)
    with pytest.raises(openai.APIStatusError) as refused:
        await api.openai.chat.completions.create(model="auto", messages=HI, stream=True)
    assert (refused.value.status_code, refused.value.code) == (status, error.code)
    assert refused.value.body["message"] == str(error)


async def test_a_failure_in_mid_answer_raises_in_both_sdks(api, model):
    model.replies += [["Hel", PeerLost("The laptop went away.")]] * 3
    ask = {"model": "auto", "messages": HI, "max_tokens": 9}
    with pytest.raises(openai.APIError, match="went away"):
        [_ async for _ in await api.openai.chat.completions.create(**ask, stream=True)]
    with pytest.raises(anthropic.APIError, match="went away"):
        [_ async for _ in await api.anthropic.messages.create(**ask, stream=True)]
    with pytest.raises(openai.InternalServerError, match="went away"):
        await api.openai.chat.completions.create(**ask)


async def test_a_bug_behind_the_api_is_logged_and_not_shown(api, model, caplog):
    model.replies.append(["Hel", KeyError("secret")])
    response = await api.http.post("/chat/completions", json={"messages": HI, "stream": True})
    assert events(response)[-1]["error"]["type"] == "server_error"
    assert "secret" in caplog.text
    assert "secret" not in response.text


@each_route
@streamed_or_not
async def test_hanging_up_closes_the_models_stream(api, model, path, body, stream):
    model.replies.append(["Hel", hold := Hold()])
    asking = asyncio.create_task(api.http.post(path, json={**body, "stream": stream}))
    await until(hold.reached.is_set)
    asking.cancel()
    await until(lambda: model.cancelled)
    assert model.load == 0


async def test_hanging_up_before_the_request_is_accepted_withdraws_it(api, model):
    model.replies.append([hold := Hold(), Started(model="scripted")])
    asking = asyncio.create_task(api.http.post("/chat/completions", json={"messages": HI}))
    await until(hold.reached.is_set)
    asking.cancel()
    await until(lambda: model.cancelled)
    assert model.load == 0


@pytest.mark.parametrize("second", [Overloaded("Full."), ["b", PeerLost("Gone.")]])
async def test_one_failed_choice_stops_the_others(api, model, second):
    model.replies += [[Hold()], second]
    response = await api.http.post("/chat/completions", json={"messages": HI, "n": 2})
    assert (response.is_error, model.load) == (True, 0)


@each_route
@streamed_or_not
async def test_bytes_keep_coming_during_a_long_prompt(model, path, body, stream):
    model.replies.append([hold := Hold(), "Finally"])
    async with (
        serving(model, heartbeat=0.002) as api,
        api.http.stream("POST", path, json={**body, "stream": stream}) as response,
    ):
        received = []
        async for chunk in response.aiter_text():
            received.append(chunk)
            if len(received) == 5:
                hold.release()
    assert "Finally" in "".join(received[5:])


async def test_the_sdks_read_past_signs_of_life(model):
    model.pace = 0.03
    ask = {"model": "auto", "messages": HI, "max_tokens": 9}
    async with serving(model, heartbeat=0.002) as api:
        texts = [(await api.openai.chat.completions.create(**ask)).choices[0].message.content]
        async with api.openai.chat.completions.stream(**ask) as stream:
            texts.append((await stream.get_final_completion()).choices[0].message.content)
        async with api.openai.responses.stream(model="auto", input="Hi") as stream:
            texts.append((await stream.get_final_response()).output_text)
        async with api.anthropic.messages.stream(**ask) as stream:
            texts.append(await stream.get_final_text())
    assert texts == ["You said: Hi"] * 4


async def test_a_failure_after_the_status_line_never_looks_like_an_answer(model):
    model.replies.append([hold := Hold(), ModelFailed("Died.")])
    async with (
        serving(model, heartbeat=0.002) as api,
        api.http.stream("POST", "/chat/completions", json={"messages": HI}) as response,
    ):
        hold.release()
        with pytest.raises(httpx.RemoteProtocolError):
            await response.aread()


async def test_the_caller_comes_from_the_guard_and_never_from_the_body(model):
    app, key = v1_app(model, list), Caller(kind="key", id="7")

    async def guard(scope, receive, send):
        await app({**scope, "caller": key} if scope["query_string"] else scope, receive, send)

    body = {"messages": HI, "caller": {"kind": "owner"}, "chat_id": "mine"}
    async with listening(guard) as url, httpx.AsyncClient(base_url=url) as http:
        assert (await http.post("/v1/chat/completions", json=body)).status_code == 401
        await http.post("/v1/chat/completions?known", json=body)
    assert [(request.caller, request.chat_id) for request in model.requests] == [(key, "")]
