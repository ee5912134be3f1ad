"""The API of a computer that holds no model, with a real mesh between it and the host."""

import asyncio

import httpx
import pytest

from tests.nodes import in_process
from tests.scripted import Hold, ScriptedModel, until
from tests.server.v1.serving import GENERATING, HI


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("pair"), ScriptedModel()
    with in_process(folder / "host", model) as host, in_process(folder / "guest") as guest:
        guest.console.join(host.console.invite().token)
        yield model, host, guest.ready()


@pytest.mark.parametrize(("path", "body"), GENERATING.items(), ids=GENERATING)
def test_every_dialect_is_answered_by_the_host(pair, path, body):
    _, host, guest = pair
    response = httpx.post(guest.api_url + path, json=body, timeout=120)
    assert "You said: Hi" in response.text
    assert response.headers["X-Mesh-Node"] == host.http.get("/api/status").json()["id"]


@pytest.mark.parametrize("stream", [True, False])
async def test_hanging_up_stops_the_hosts_work(pair, stream):
    model, _, guest = pair
    model.cancelled.clear()
    model.replies.append(["Hel", hold := Hold()])
    async with httpx.AsyncClient(base_url=guest.api_url, timeout=120) as http:
        asking = asyncio.create_task(http.post("/chat/completions", json={"messages": HI, "stream": stream}))
        await until(hold.reached.is_set)
        asking.cancel()
        await until(lambda: model.cancelled)
    assert model.cancelled[0].caller.kind == "peer"
