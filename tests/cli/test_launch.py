"""Each program is played by a script that records what it was started with."""

import asyncio
import json
import sys

import pytest

from engine.cli.launch import Program, launch
from engine.core.errors import NotFound, Unavailable, UnknownModel
from tests.scripted import ScriptedModel
from tests.server.v1.serving import serving

RECORDER = """
import json, os, pathlib, sys
arguments = sys.argv[1:]
settings = json.loads(pathlib.Path(arguments[1]).read_text()) if "--settings" in arguments else None
seen = {"arguments": arguments, "env": dict(os.environ), "settings": settings}
pathlib.Path(__file__).with_name("seen.json").write_text(json.dumps(seen))
sys.exit(7)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (script := tmp_path / "recorder.py").write_text(RECORDER)
    for program in Program:
        (tmp_path / f"{program}.cmd").write_text(f'@"{sys.executable}" "{script}" %*')
        (tmp_path / program).write_text(f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"')
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


@pytest.fixture
def run(installed):
    async def run(program, *arguments, model="auto"):
        async with serving(ScriptedModel(context=32768)) as api:
            assert await asyncio.to_thread(launch, program, api.url, model, list(arguments)) == 7
        return api.url, json.loads((installed / "seen.json").read_text())

    return run


async def test_claude_is_pointed_at_the_mesh_over_any_saved_choice(run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    url, seen = await run(Program.CLAUDE, "-p", "two words", model="scripted")
    env = seen["settings"]["env"]
    assert env.items() <= seen["env"].items()
    assert (env["ANTHROPIC_BASE_URL"] + "/v1", env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"]) == (url, "32768")
    assert {env[f"ANTHROPIC_DEFAULT_{tier}_MODEL"] for tier in ("OPUS", "SONNET", "HAIKU")} == {"scripted"}
    assert env["ANTHROPIC_AUTH_TOKEN"]
    assert env["ANTHROPIC_API_KEY"] == env["CLAUDE_CODE_USE_BEDROCK"] == ""
    assert seen["arguments"][2:] == ["-p", "two words"]


async def test_codex_gets_a_provider_on_its_command_line(run):
    url, seen = await run(Program.CODEX, "exec", "hi")
    assert seen["arguments"][-2:] == ["exec", "hi"]
    assert set(seen["arguments"]) >= {
        "--config=model=auto",
        "--config=model_provider=mesh-console",
        f"--config=model_providers.mesh-console.base_url={url}",
        "--config=model_context_window=32768",
    }


async def test_opencode_gets_the_real_context_size_and_no_other_provider(run):
    url, seen = await run(Program.OPENCODE)
    settings = json.loads(seen["env"]["OPENCODE_CONFIG_CONTENT"])
    provider = settings["provider"]["mesh-console"]
    assert (provider["options"]["baseURL"], provider["models"]["auto"]["limit"]["context"]) == (url, 32768)
    assert (settings["small_model"], settings["enabled_providers"]) == ("mesh-console/auto", ["mesh-console"])


async def test_prompts_go_around_a_proxy(run, monkeypatch):
    monkeypatch.setenv("no_proxy", "intranet")
    assert (await run(Program.CODEX))[1]["env"]["NO_PROXY"] == "intranet,127.0.0.1"


async def test_an_unknown_model_is_answered_with_the_known_ones(run):
    with pytest.raises(UnknownModel, match="'scripted', 'auto'"):
        await run(Program.CLAUDE, model="typo")


async def test_nothing_starts_without_a_model_or_without_the_app(installed):
    async with serving(ScriptedModel(), []) as api:
        with pytest.raises(UnknownModel, match="Host one or join"):
            await asyncio.to_thread(launch, Program.CODEX, api.url, "auto", [])
    with pytest.raises(Unavailable, match="Start it"):
        launch(Program.CODEX, api.url, "auto", [])
    assert not (installed / "seen.json").exists()


def test_a_missing_program_comes_with_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NotFound, match="npm install -g opencode-ai"):
        launch(Program.OPENCODE, "", "auto", [])
