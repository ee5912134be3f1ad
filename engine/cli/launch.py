"""Starts a coding agent against the mesh. Its settings are overridden for that run, and never written."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from engine.core.errors import NotFound, Unavailable, UnknownModel

PROVIDER = "mesh-console"


class Program(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    OPENCODE = "opencode"


@dataclass(frozen=True)
class Target:
    api_url: str
    model: str
    context: int
    images: bool

    @property
    def output(self) -> int:
        """The room to keep for an answer. The programs' own figures exceed a small model's context."""
        return min(self.context // 4, 32_000)


@dataclass(frozen=True)
class Overrides:
    arguments: list[str]
    variables: dict[str, str] = field(default_factory=dict)


def _claude(target: Target, arguments: list[str], scratch: Path) -> Overrides:
    tiers = [f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("FABLE", "OPUS", "SONNET", "HAIKU")]
    clouds = [
        f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS")
    ]
    variables = {
        "ANTHROPIC_BASE_URL": target.api_url.removesuffix("/v1"),
        "ANTHROPIC_AUTH_TOKEN": PROVIDER,
        **dict.fromkeys(["ANTHROPIC_API_KEY", *clouds], ""),
        **dict.fromkeys(["ANTHROPIC_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", *tiers], target.model),
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(target.context),
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(target.output),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # Without this, Claude Code rewrites a saved `opus` as `opus[1m]` once it has a token.
        "CLAUDE_CODE_DISABLE_1M_CONTEXT": "1",
    }
    # An `env` block in the saved settings beats the environment, and only `--settings` beats that.
    settings = scratch / "settings.json"
    settings.write_text(json.dumps({"env": variables, "permissions": {"deny": ["WebSearch"]}}))
    return Overrides(["--settings", str(settings), *arguments], variables)


def _codex(target: Target, arguments: list[str], scratch: Path) -> Overrides:
    # Unquoted values are read as strings, and survive the `.cmd` wrapper that npm installs on Windows.
    settings = {
        "model": target.model,
        "model_provider": PROVIDER,
        f"model_providers.{PROVIDER}.name": PROVIDER,
        f"model_providers.{PROVIDER}.base_url": target.api_url,
        f"model_providers.{PROVIDER}.wire_api": "responses",
        "model_context_window": target.context,
        "model_auto_compact_token_limit": target.context - target.output,
        "web_search": "disabled",
    }
    return Overrides([*(f"--config={name}={value}" for name, value in settings.items()), *arguments])


def _opencode(target: Target, arguments: list[str], scratch: Path) -> Overrides:
    model = {
        "limit": {"context": target.context, "output": target.output},
        "modalities": {"input": ["text", "image"] if target.images else ["text"], "output": ["text"]},
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "name": "Mesh Console",
        "options": {"baseURL": target.api_url},
        "models": {target.model: model},
    }
    settings = {
        "provider": {PROVIDER: provider},
        "enabled_providers": [PROVIDER],
        **dict.fromkeys(["model", "small_model"], f"{PROVIDER}/{target.model}"),
    }
    return Overrides(arguments, {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)})


_PROGRAMS: dict[Program, tuple[str, Callable[[Target, list[str], Path], Overrides]]] = {
    Program.CLAUDE: ("@anthropic-ai/claude-code", _claude),
    Program.CODEX: ("@openai/codex", _codex),
    Program.OPENCODE: ("opencode-ai", _opencode),
}


def _target(api_url: str, model: str) -> Target:
    import httpx

    try:
        listed = httpx.get(f"{api_url}/models", trust_env=False).raise_for_status().json()["data"]
    except httpx.HTTPError:
        raise Unavailable("Mesh Console is not answering. Start it with `mesh-console` first.") from None
    chat = {entry["id"]: entry for entry in listed if entry["kind"] == "chat"}
    if not chat:
        raise UnknownModel("No chat model is running. Host one or join a mesh first.")
    if model not in chat:
        raise UnknownModel(f"No chat model is called {model!r}. Choose one of {', '.join(map(repr, chat))}.")
    return Target(api_url, model, chat[model]["context_length"], chat[model]["images"])


def launch(program: Program, api_url: str, model: str, arguments: list[str]) -> int:
    """Run the program in this terminal, and return its exit status."""
    package, configure = _PROGRAMS[program]
    executable = shutil.which(program)
    if executable is None:
        raise NotFound(f"`{program}` is not installed. Install it with `npm install -g {package}`.")
    target = _target(api_url, model)
    # A proxy would read every prompt, and could not reach this computer's loopback anyway.
    direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    with tempfile.TemporaryDirectory() as scratch:
        overrides = configure(target, arguments, Path(scratch))
        variables = {**os.environ, **overrides.variables, "NO_PROXY": direct, "no_proxy": direct}
        child = subprocess.Popen([executable, *overrides.arguments], env=variables)
        while child.returncode is None:
            # Ctrl+C reaches the program too, which decides what it means.
            with suppress(KeyboardInterrupt):
                child.wait()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
