"""Real processes, the real model and a real mesh."""

import json
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from tests.models.hub import MockHub
from tests.nodes import answer, ask, eventually, serve, settled, workers_of

QUESTION = "What is the capital of France? Answer in one sentence."
LONG = "Write a very long story about a dragon, with ten chapters."


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def in_mid_answer(console, chat, host):
    """Yields the text so far. The workers stand still meanwhile, so that the answer cannot finish."""
    workers = workers_of(host)
    while True:
        turn = console.send(chat, LONG)
        while turn and not turn.done and len(turn.answer.text) < 250:
            turn = console.wait_turn(chat, turn.version, 5)
        for worker in workers:
            worker.suspend()
        try:
            # The answer may have ended before the workers stood still, and is then asked for again.
            if turn and (turn := console.wait_turn(chat, after=10**6, timeout=0.1)) and not turn.done:
                yield turn.answer.text
                return
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.resume()


def test_a_host_downloads_a_model_and_a_friend_chats_with_it_through_kills(home, tmp_path, assets):
    with (
        MockHub(assets / "hub") as hub,
        serve(home, env={"HF_ENDPOINT": hub.url, "HF_TOKEN": "hf_x"}) as host,
    ):
        body = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "visibility": "private", "mesh_name": "Home"}
        assert host.http.post("/app/host", json=body).status_code == 202
        link = host.ready().run("invite", "--uses", 1).stdout
        host_id = host.client.mesh_status().id

        with serve(tmp_path / "guest", "--join", link, "--chat-only") as guest:
            said = json.loads(guest.run("chat", QUESTION, "--json").stdout)
            assert (said["outcome"], said["node_id"], said["node_name"]) == ("complete", host_id, home.name)
            request = {"model": "auto", "temperature": 0, "messages": [{"role": "user", "content": QUESTION}]}
            reply = httpx.post(
                f"{guest.api_url}/chat/completions", json=request, trust_env=False, timeout=120
            )
            assert "Paris" in reply.json()["choices"][0]["message"]["content"]
            assert (guest.client.library(), workers_of(guest)) == ([], [])

            workers = workers_of(host)
            with in_mid_answer(guest.client, said["session_id"], host) as seen:
                host.kill()
            entry = answer(guest.client, said["session_id"])
            assert (entry.outcome, entry.text[: len(seen)]) == ("cut_short", seen)
            eventually(lambda: all(map(is_gone, workers)))
            guest.kill()

    # Neither is told anything again, and the hub is gone.
    with serve(home) as host, serve(tmp_path / "guest") as guest:
        assert host.ready().client.state().mesh_name == "Home"
        eventually(lambda: guest.client.mesh_status().models)
        again = json.loads(guest.run("chat", QUESTION, "--continue", "--json").stdout)
        assert (again["session_id"], again["node_id"]) == (said["session_id"], host_id)
        workers = workers_of(host)
    assert (host.process.returncode, guest.process.returncode) == (0, 0)
    assert all(map(is_gone, workers))
    assert "Traceback" not in host.stderr + guest.stderr


def test_kills_in_mid_answer_keep_the_question_and_most_of_the_answer(home, smollm):
    with serve(home, "--model", smollm) as node:
        chat = node.ready().client.create_chat().id
        with in_mid_answer(node.client, chat, node):
            for worker in workers_of(node):
                worker.kill()
        assert answer(node.client, chat).error.code == "model_failed"

        chat = node.client.create_chat().id
        assert ask(node.client, chat, QUESTION).text, "A new worker answers."
        with in_mid_answer(node.client, chat, node) as seen:
            node.kill()
    with serve(home) as node:
        question, entry = node.client.history(node.client.state().session_id).messages[-2:]
        assert (question.text, entry.outcome) == (LONG, "cut_short")
        assert entry.text.startswith(seen[: len(seen) // 2])
        assert entry.model == node.ready().client.state().models[0].name


def test_stopping_in_mid_answer_ends_a_v1_stream_with_an_error_and_no_traceback(home, smollm):
    body = {"model": "auto", "prompt": "a", "stream": True, "ignore_eos": True, "max_tokens": 4000}
    with (
        serve(home, "--model", smollm) as node,
        node.http.stream("POST", "/v1/completions", json=body) as reply,
    ):
        node.client.quit()
        assert b'"error"' in reply.read()
        assert node.process.wait() == 0
    assert "Traceback" not in node.stderr


@pytest.fixture(scope="module")
def node(tmp_path_factory, smollm):
    """It also shows that a dead invite doesn't keep the model from starting."""
    arguments = ("--model", smollm, "--join", "mesh://join/nonsense")
    with serve(tmp_path_factory.mktemp("real"), *arguments, env={"MESH_CONSOLE_CONTEXT": "1024"}) as node:
        assert settled(node.client).error.code == "bad_invite"
        yield node


def test_a_prompt_that_is_too_long_is_refused_and_the_chat_goes_on(node):
    chat = node.client.create_chat().id
    refused = ask(node.client, chat, "word " * 3000)
    assert (refused.outcome, refused.error.code) == ("failed", "context_length_exceeded")
    assert "1024" in refused.error.message.replace(",", "")
    assert ask(node.client, chat, QUESTION).text


def test_a_chat_model_an_embedder_and_a_reranker_work_together(node, assets):
    embedder, reranker = "all-MiniLM-L6-v2", "ms-marco-MiniLM-L6-v2"
    assert node.run("models", "load", assets / "models" / f"{embedder}.gguf").stdout.strip() == embedder
    node.run("models", "pull", assets / "models" / f"{reranker}.gguf")
    vectors = node.http.post("/v1/embeddings", json={"model": embedder, "input": "hi"}).json()
    documents = ["Bananas are yellow.", "Paris is the capital of France."]
    ranked = node.http.post("/v1/rerank", json={"model": reranker, "query": QUESTION, "documents": documents})
    assert (len(vectors["data"][0]["embedding"]), ranked.json()["results"][0]["index"]) == (384, 1)
    assert [model.kind for model in node.client.state().models] == ["chat", "embedding", "rerank"]


def test_a_gguf_that_is_cut_off_is_named_as_damaged(node, smollm, tmp_path):
    with smollm.open("rb") as whole:
        (tmp_path / "half.gguf").write_bytes(whole.read(20_000_000))
    result = node.run("models", "load", tmp_path / "half.gguf")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "half" in result.stderr
