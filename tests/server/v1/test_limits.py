import asyncio
import json

import pytest

from tests.server.v1.serving import HI, listening


def nested(depth):
    return {"type": "string"} if depth == 1 else {"type": "array", "items": nested(depth - 1)}


def with_schema(schema):
    function = {"name": "f", "parameters": schema}
    output = {"format": {"type": "json_schema", "schema": schema}}
    return [
        ("/chat/completions", {"messages": HI, "tools": [{"function": function}]}),
        ("/chat/completions", {"messages": HI, "response_format": {"json_schema": {"schema": schema}}}),
        ("/responses", {"input": HI, "tools": [{"type": "function", **function}]}),
        ("/responses", {"input": HI, "text": output}),
        ("/messages", {"messages": HI, "tools": [{"name": "f", "input_schema": schema}]}),
        ("/messages", {"messages": HI, "output_config": output}),
    ]


@pytest.mark.parametrize(("depth", "status"), [(64, 200), (65, 400)])
async def test_a_schema_may_be_nested_64_deep(api, depth, status):
    responses = [await api.http.post(path, json=body) for path, body in with_schema(nested(depth))]
    assert {response.status_code for response in responses} == {status}


async def test_a_declared_body_over_64_mib_is_refused_before_it_is_sent(api):
    reader, writer = await asyncio.open_connection("127.0.0.1", api.http.base_url.port)
    writer.write(b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 67108865\r\n\r\n")
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_an_undeclared_body_is_refused_once_it_passes_64_mib(api):
    async def body():
        for _ in range(65):
            yield b" " * 2**20

    response = await api.http.post("/chat/completions", content=body())
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")


async def test_a_large_picture_under_the_limit_is_taken(api, model):
    part = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 2**24}}
    await api.http.post("/chat/completions", json={"messages": [{"role": "user", "content": [part]}]})
    assert len(model.requests[0].messages[0].content[0].data) == 2**24 // 4 * 3


async def test_millions_of_tiny_values_are_refused_before_they_are_parsed(api):
    response = await api.http.post("/chat/completions", content=b'{"messages":[' + b"{}," * 2**20 + b"{}]}")
    assert response.status_code == 413


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"{", b"\xff\xfe", b'{"top_p":NaN}', b"[" * 100_000],
    ids=len,
)
async def test_a_body_that_is_not_a_json_object_gets_a_400(api, content):
    response = await api.http.post("/completions", content=content)
    assert (response.status_code, "JSON" in response.json()["error"]["message"]) == (400, True)


async def test_a_wrong_path_or_method_gets_json(api):
    assert (await api.http.get("/typo")).json()["error"]["code"] == "not_found"
    assert (await api.http.get("/messages")).status_code == 405


async def test_a_linked_picture_is_refused_and_never_fetched(api, model):
    fetched = []

    async def site(scope, receive, send):
        fetched.append(scope)

    async with listening(site) as url:
        for path, field, part in [
            ("/chat/completions", "messages", {"type": "image_url", "image_url": {"url": url}}),
            ("/responses", "input", {"type": "input_image", "image_url": url}),
            ("/messages", "messages", {"type": "image", "source": {"type": "url", "url": url}}),
        ]:
            response = await api.http.post(path, json={field: [{"role": "user", "content": [part]}]})
            assert (response.status_code, "never fetches" in response.text) == (400, True)
    assert not fetched
    assert not model.requests


@pytest.mark.parametrize(
    "url", ["data:image/png;base64,@@", "data:image/png;base64,", "data:text/html;base64,AQID"]
)
async def test_a_damaged_picture_is_refused(api, url):
    part = {"type": "image_url", "image_url": url}
    response = await api.http.post(
        "/chat/completions", json={"messages": [{"role": "user", "content": [part]}]}
    )
    assert (response.status_code, "picture" in response.text) == (400, True)


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        (r"a\ud83d", "a\ufffd"),
        (r"\uDC4D\ud83d\uD83D\uDC4D", "\ufffd\ufffd👍"),
        (r"\\ud83d\udc4d", "\\ud83d\ufffd"),
        (r"\\\ud83d \\udc4d", "\\\ufffd \\udc4d"),
    ],
)
async def test_half_an_emoji_does_not_end_a_conversation(api, model, sent, read):
    await api.http.post("/completions", content=f'{{"prompt":"{sent}"}}')
    assert model.requests[0].prompt == read


async def test_a_body_saved_with_a_byte_order_mark_is_read(api, model):
    await api.http.post("/completions", content='{"prompt":"é"}'.encode("utf-8-sig"))
    assert model.requests[0].prompt == "é"


async def test_a_bound_too_large_for_a_float_is_refused(api):
    for path, body in with_schema({"type": "number", "maximum": 12345}):
        response = await api.http.post(path, content=json.dumps(body).replace("12345", "1e999"))
        assert (response.status_code, "1e308" in response.text) == (400, True)
