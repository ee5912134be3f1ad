import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from engine.core.errors import PromptTooLong
from tests.nodes import COMMAND, answer, environment, eventually, in_process, run, serve
from tests.scripted import Hold, ScriptedModel

posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs POSIX signals or scripts")


@pytest.fixture(scope="module")
def model():
    return ScriptedModel()


@pytest.fixture(scope="module")
def node(tmp_path_factory, model):
    with in_process(tmp_path_factory.mktemp("commands"), model) as node:
        yield node


def printed(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def complaint(result):
    assert result.returncode == 1
    [sentence] = result.stderr.splitlines()
    return sentence


def imported_by(result):
    return {line.rpartition("|")[2].strip() for line in result.splitlines() if line.startswith("import time")}


def test_status_is_light_and_says_where_the_instance_is(node):
    result = node.run("status", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    status = printed(result)
    assert (status["phase"], status["api_url"], status["peers"]) == ("running", node.api_url, [])
    assert "typer" in imported_by(result.stderr)
    assert not imported_by(result.stderr) & {"fastapi", "sqlalchemy", "httpx", "numpy", "streamlit", "rich"}


def test_chat_prints_the_answer_without_terminal_controls_and_says_who_wrote_it(node, model):
    model.replies.append(["Hi \x1b]0;title\x07", "田中"])
    result = node.run("chat", "hello")
    assert result.stdout == "Hi ]0;title田中\n"
    assert "scripted on commands" in result.stderr


def test_chat_reads_standard_input_and_continues_a_chat(node, model):
    first = printed(node.run("chat", "-", "--json", input="\ufeffZoë"))
    second = printed(node.run("chat", "more", "--continue", "--json"))
    assert (first["text"], second["session_id"]) == ("You said: Zoë", first["session_id"])


def test_a_failed_chat_is_one_sentence_and_a_refused_one_leaves_no_empty_chat(node, model):
    model.replies.append(PromptTooLong("Shorten it."))
    assert complaint(node.run("chat", "a book")).startswith("Shorten it.")
    before = node.client.chats()
    assert "gpt-9" in complaint(node.run("chat", "hi", "--model", "gpt-9"))
    assert node.client.chats() == before


@posix
def test_ctrl_c_in_chat_stops_the_answer(node, model):
    model.replies.append(["Hello", Hold()])
    with subprocess.Popen(
        [*COMMAND, "chat", "hi"], env=environment(node.home), stdout=subprocess.PIPE
    ) as chat:
        assert chat.stdout.read(5) == b"Hello"
        chat.send_signal(signal.SIGINT)
    assert answer(node.client, node.client.state().session_id).outcome == "stopped"


def test_a_second_serve_turns_to_the_running_instance(node):
    assert printed(node.run("serve")) == {"url": node.url, "api_url": node.api_url}
    assert "no-such-model" in node.run("serve", "--model", "no-such-model").stderr
    node.client.reset()


def test_open_prints_a_link_that_signs_in(node):
    link = printed(node.run("open", "--json"))["url"]
    assert httpx.get(link, trust_env=False).cookies


def test_the_library_commands_need_no_running_instance(home, smollm):
    assert run(home, "models", "pull", smollm.name, cwd=smollm.parent).stdout.splitlines()[-1] == str(smollm)
    [listed] = printed(run(home, "models", "list", "--json"))
    assert run(home, "models", "remove", listed["name"]).returncode == 0
    assert smollm.exists()
    catalog = {"MESH_CONSOLE_CATALOG": str(Path(__file__).parents[1] / "models" / "tiny-catalog.toml")}
    assert printed(run(home, "diagnose", "--json", env=catalog))["recommended"] == "smollm2"


def test_a_command_that_needs_an_instance_says_how_to_start_one(home):
    assert "Run `mesh-console`" in complaint(run(home, "invite"))


def test_a_taken_port_is_one_sentence(home):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"Port {port} is taken" in complaint(run(home, "serve", "--no-dashboard", "--port", port))


def test_a_home_that_cannot_be_made_is_one_sentence(tmp_path):
    (tmp_path / "file").touch()
    assert "cannot be used" in complaint(run(tmp_path / "file" / "home", "serve", "--no-dashboard"))


def test_stop_ends_a_server_that_imported_no_streamlit(home):
    with serve(home, env={"PYTHONPROFILEIMPORTTIME": "1"}) as node, node.http.stream("GET", "/app/events"):
        assert node.run("stop").returncode == 0
        assert node.process.wait() == 0
    assert imported_by(node.stderr) & {"streamlit", "iroh", "llama_cpp", "fastapi"} == {"fastapi"}


@posix
def test_the_bare_command_opens_a_signed_in_browser_and_a_second_one_opens_the_same(home, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" >> "{opened}"\n')
    browser.chmod(0o700)
    variables = {"BROWSER": str(browser), "MESH_CONSOLE_PORT": "0", "MESH_CONSOLE_API_PORT": "0"}
    with subprocess.Popen(COMMAND, env=environment(home, variables), stderr=subprocess.PIPE) as first:
        try:
            eventually(opened.exists)
            assert run(home, env=variables).returncode == 0
            with httpx.Client(follow_redirects=True, trust_env=False) as visitor:
                pages = [visitor.get(link) for link in opened.read_text().split()]
        finally:
            first.send_signal(signal.SIGINT)
        assert b"Traceback" not in first.communicate()[1]
    assert [(page.status_code, page.url) for page in pages] == [(200, pages[0].url)] * 2
    assert first.returncode == 0
