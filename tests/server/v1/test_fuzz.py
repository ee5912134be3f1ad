"""No input gives a 500: a full request of each dialect has its parts replaced at random."""

import asyncio
import copy
import json

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.deltas import Reasoning, Score, Vector
from engine.core.request import Request
from engine.server.v1 import v1_app
from tests.inference.formats import kit
from tests.scripted import ScriptedModel
from tests.server.v1.serving import CITY, TWO_CALLS, as_owner

PICTURE = "data:image/png;base64,AQID"
TEXT = {"type": "text", "text": "Hi"}
FUNCTION = {"name": "weather", "description": "", "parameters": CITY}
FORMAT = {"type": "json_schema", "schema": CITY}
SHARED = {
    "model": "auto",
    "stream": True,
    "max_tokens": 5,
    "stop": ["a"],
    "temperature": 1,
    "top_k": 1,
    "seed": 1,
}
SHARED |= {"logit_bias": {"1": 1}, "chat_template_kwargs": {"enable_thinking": True}}
ANTHROPIC = {
    "system": [TEXT],
    "messages": [
        {
            "role": "user",
            "content": [
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AQID"}}
            ],
        },
        {"role": "user", "content": [{"type": "document", "source": {"type": "content", "content": [TEXT]}}]},
        {
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": "a"}, {"type": "tool_use", "input": {}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "content": [TEXT], "is_error": True}]},
    ],
    "tools": [{"name": "weather", "input_schema": CITY}],
    "tool_choice": {"type": "tool", "name": "weather"},
    "thinking": {"type": "enabled", "budget_tokens": 1},
    "output_config": {"effort": "low", "format": FORMAT},
}
BODIES = {
    "chat/completions": {
        "messages": [
            {"role": "user", "content": [TEXT, {"type": "image_url", "image_url": {"url": PICTURE}}]},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "a", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "1", "content": "a"},
            {"role": "assistant", "reasoning_content": "a", "content": "{"},
        ],
        "tools": [{"type": "function", "function": FUNCTION}],
        "tool_choice": {"allowed_tools": {"mode": "auto", "tools": [{"function": FUNCTION}]}},
        "response_format": {"type": "json_schema", "json_schema": FORMAT},
        "stream_options": {"include_usage": True},
        "continue_final_message": True,
        "top_logprobs": 1,
        "n": 2,
    },
    "completions": {"prompt": ["a", "b"], "suffix": "", "echo": False, "logprobs": 1, "n": 1},
    "responses": {
        "instructions": "a",
        "input": [
            {"role": "user", "content": [{"type": "input_image", "image_url": PICTURE}]},
            {"type": "reasoning", "summary": [TEXT]},
            {"type": "custom_tool_call", "name": "weather", "input": "a", "namespace": "b"},
            {"type": "function_call_output", "output": [TEXT]},
            {
                "type": "additional_tools",
                "tools": [{"type": "custom", "name": "weather", "format": {"definition": "a"}}],
            },
        ],
        "tools": [{"type": "namespace", "name": "a", "tools": [{"type": "function", **FUNCTION}]}],
        "tool_choice": {
            "type": "allowed_tools",
            "mode": "auto",
            "tools": [{"type": "custom", "name": "weather"}],
        },
        "text": {"format": FORMAT},
        "reasoning": {"effort": "low"},
    },
    "messages": ANTHROPIC,
    "messages/count_tokens": ANTHROPIC,
    "embeddings": {"input": ["a"], "dimensions": 1, "encoding_format": "base64"},
    "rerank": {"query": "a", "documents": [{"text": "a"}], "top_n": 1, "return_documents": True},
}


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


PARTS = [part for _, part in places(BODIES)]
NAMES = sorted({path[-1] for path, _ in places(BODIES) if isinstance(path[-1], str)})
ODD = [
    None,
    True,
    -1,
    0,
    2**31,
    2**64,
    10**400,
    1e308,
    float("nan"),
    "",
    "\ud800",
    "\0",
    [],
    {},
    [None],
    [[]],
]
VALUES = st.recursive(
    st.sampled_from(ODD) | st.sampled_from(PARTS) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=2),
    max_leaves=4,
)


class AnyTask:
    async def stream(self, request):
        # A request must survive the trip to a worker or a peer.
        Request.model_validate_json(request.model_dump_json())
        if request.task in ("chat", "count"):
            kit.model(kit.QWEN_XML).format.prepare(request)
        indexes = range(len(request.inputs))
        results = {
            "embed": [Vector(index=index, data=bytes(8)) for index in indexes],
            "rerank": [Score(index=index, score=0) for index in indexes],
        }
        async for delta in ScriptedModel(
            results.get(request.task, [Reasoning(text="a"), "b", *TWO_CALLS])
        ).stream(request):
            yield delta


def post(route, content):
    async def exchange():
        transport = httpx.ASGITransport(as_owner(v1_app(AnyTask(), list)))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return await http.post(f"/v1/{route}", content=content)

    return asyncio.run(exchange())


@pytest.mark.parametrize("route", BODIES)
def test_the_unchanged_request_is_answered(route):
    assert post(route, json.dumps(SHARED | BODIES[route])).status_code == 200


@pytest.mark.parametrize("route", BODIES)
@settings(max_examples=200)
@given(data=st.data())
def test_a_changed_request_is_answered_or_refused(route, data):
    body = json.loads(json.dumps(SHARED | BODIES[route]))
    for _ in range(data.draw(st.integers(1, 3))):
        *parents, last = data.draw(st.sampled_from([path for path, _ in places(body)]))
        holder = body
        for key in parents:
            holder = holder[key]
        holder[last] = copy.deepcopy(data.draw(VALUES))
    response = post(route, json.dumps(body))
    assert response.status_code in (200, 400)
    assert '"server_error"' not in response.text
    assert '"api_error"' not in response.text


@given(route=st.sampled_from(list(BODIES)), content=st.binary())
def test_random_bytes_are_refused(route, content):
    assert post(route, content).status_code == 400
