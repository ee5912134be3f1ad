"""Pictures in each dialect reach a real worker with a tiny random projector, also through a peer."""

import base64
import shutil

import httpx
import pytest

from tests.inference.test_pictures import encoded, noise, write_projector
from tests.nodes import serve


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, tiny_models):
    folder = tmp_path_factory.mktemp("seeing")
    model = shutil.copy(tiny_models["window"], folder / "tiny.gguf")
    write_projector(folder / "mmproj-tiny.gguf", "gemma3")
    with serve(folder / "host", env={"MESH_CONSOLE_CONTEXT": "2048"}) as host:
        host.http.post("/app/host", json={"model": str(model), "visibility": "private", "mesh_name": "Home"})
        with serve(folder / "guest", "--join", host.ready().run("invite").stdout, "--chat-only") as guest:
            yield {"host": host, "guest": guest.ready()}


def post(node, path, **body):
    return httpx.post(f"{node.api_url}{path}", json=body, timeout=120, trust_env=False)


def said(part):
    return [{"role": "user", "content": [part]}]


def data_url(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def look(node, data):
    messages = said({"type": "image_url", "image_url": {"url": data_url(data)}})
    return post(node, "/chat/completions", messages=messages, max_tokens=1, temperature=0)


@pytest.mark.parametrize("where", ["host", "guest"])
def test_every_dialect_shows_the_model_the_same_picture(nodes, where):
    node, data = nodes[where], encoded(noise(1)).data
    assert httpx.get(f"{node.api_url}/models/auto", trust_env=False).json()["images"]
    size = look(node, data).json()["usage"]["prompt_tokens"]
    other = look(node, encoded(noise(2)).data).json()["usage"]
    assert other["prompt_tokens_details"]["cached_tokens"] < size - 16

    part = {"type": "input_image", "image_url": data_url(data)}
    responses = post(node, "/responses", input=said(part), max_tokens=1).json()["usage"]
    assert responses["input_tokens_details"]["cached_tokens"] > size - 16

    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(data).decode()}
    messages = said({"type": "image", "source": source})
    assert post(node, "/messages/count_tokens", messages=messages).json()["input_tokens"] == size
    assert post(node, "/messages", messages=messages, max_tokens=1).json()["usage"]["input_tokens"] < 16


@pytest.mark.parametrize("where", ["host", "guest"])
def test_a_picture_that_cannot_be_used_is_refused_and_the_next_is_seen(nodes, where):
    good = encoded(noise(3))
    huge = encoded(noise(3).convert("1").resize((9000, 9000)))
    sent = good.data[:200], encoded(noise(3), "TIFF").data, huge.data, good.data
    assert [look(nodes[where], data).status_code for data in sent] == [400, 400, 413, 200]
