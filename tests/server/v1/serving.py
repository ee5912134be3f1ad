"""The model API on a real loopback socket, with the official SDKs pointed at it."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from types import SimpleNamespace

import anthropic
import httpx
import openai
import uvicorn

from engine.core.deltas import Call
from engine.core.messages import ToolCall
from engine.core.request import OWNER
from engine.server.v1 import v1_app

HI = [{"role": "user", "content": "Hi"}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TWO_CALLS = [
    Call(call=ToolCall(id="call_1", name="weather", arguments='{"city":"Oslo"}')),
    Call(call=ToolCall(id="call_2", name="weather", arguments='{"city":"東京"}')),
]
GENERATING = {
    "/chat/completions": {"messages": HI},
    "/completions": {"prompt": "Hi"},
    "/responses": {"input": "Hi"},
    "/messages": {"messages": HI, "max_tokens": 9},
}
# Building a context for each client would take longer than the tests do.
TLS = httpx.create_ssl_context()


def as_owner(app):
    async def guarded(scope, receive, send):
        await app({**scope, "caller": OWNER}, receive, send)

    return guarded


@asynccontextmanager
async def listening(app):
    """Serve an ASGI app on this loop, and yield its address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(app, lifespan="off", log_config=None, ws="none")
        config.load()
        server = uvicorn.Server(config)
        server.lifespan = config.lifespan_class(config)
        await server.startup([listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.servers[0].close()
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            await asyncio.gather(*server.server_state.tasks)


@asynccontextmanager
async def serving(model, infos=None, **options):
    """The SDKs check every response against their published types."""
    app = v1_app(model, lambda: [model.info] if infos is None else infos, **options)
    strict = {"api_key": "unused", "max_retries": 0, "_strict_response_validation": True}
    async with (
        listening(as_owner(app)) as url,
        httpx.AsyncClient(base_url=f"{url}/v1", timeout=120, verify=TLS) as http,
        openai.AsyncOpenAI(
            base_url=f"{url}/v1", http_client=openai.DefaultAsyncHttpxClient(verify=TLS), **strict
        ) as openai_sdk,
        anthropic.AsyncAnthropic(
            base_url=url, http_client=anthropic.DefaultAsyncHttpxClient(verify=TLS), **strict
        ) as anthropic_sdk,
    ):
        yield SimpleNamespace(url=f"{url}/v1", http=http, openai=openai_sdk, anthropic=anthropic_sdk)


def events(response):
    return [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: {")]
