"""What a person can configure: `settings.toml` in the home folder, overridden by the environment."""

import os
import socket
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from engine.core.errors import BadRequest
from engine.core.files import read_toml
from engine.core.paths import Home

PREFIX = "MESH_CONSOLE_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    name: str = Field(
        default_factory=lambda: socket.gethostname().partition(".")[0][:64],
        min_length=1,
        max_length=64,
        description="What other members call this computer. Unset, it is the host name.",
    )
    port: int | None = Field(
        None,
        ge=0,
        le=65535,
        description="The port of the dashboard, `/app`, `/api` and `/v1`. Unset, it is 4640, or a free one "
        "when that is taken. 0 picks a free one.",
    )
    api_port: int | None = Field(
        None,
        ge=0,
        le=65535,
        description="The port that serves `/v1` alone. Unset, it is 9337, or a free one when that is taken. "
        "0 picks a free one.",
    )
    catalog: Path | None = Field(
        None,
        description="A catalog file to use in place of the built-in one. In `settings.toml`, a relative path "
        "starts at the home folder.",
    )
    hub_token: SecretStr | None = Field(None, description="A Hugging Face token, for gated models.")
    download_limit: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="The most that downloads may use, in MB a second."
    )
    other_apps: bool = Field(
        True, description="Use the models that Ollama, LM Studio and the Hugging Face cache already hold."
    )
    context: int | None = Field(
        None, ge=256, description="The tokens of context to load a model with. Unset, it is chosen to fit."
    )
    threads: int | None = Field(
        None, ge=1, le=1024, description="The CPU threads that a model uses. Unset, they follow the cores."
    )
    temperature: float | None = Field(
        None,
        ge=0,
        le=2,
        description="How freely a model chooses its words in your chats; 0 always takes the likeliest. "
        "Unset, it is the model's own default. `/v1` requests bring their own.",
    )
    unload_after: float = Field(
        15,
        gt=0,
        allow_inf_nan=False,
        description="The minutes after its last request at which a model that was loaded on demand is "
        "unloaded. Models that you hosted or loaded stay.",
    )
    attach_key: SecretStr | None = Field(None, description="The API key of the server given to `--attach`.")
    attach_context: int | None = Field(
        None, ge=256, description="The attached server's tokens of context, where it doesn't state them."
    )
    relays: str = Field(
        "default",
        description="How members reach each other across the internet: `default` for iroh's public relays, "
        "`off` for no relays and no DNS, or relay URLs separated by commas.",
    )
    invite_page: str = Field(
        "",
        pattern=r"^(https?://[^\s#]+)?$",
        description="A web page that invite links point to, as `PAGE#TOKEN`. Unset, they are "
        "`mesh://join/TOKEN`.",
    )

    @staticmethod
    def load(home: Home, **options: object) -> "Settings":
        """Read the file, then the environment, then those of a command's `options` that were given."""
        environment = EnvSettingsSource(Settings)()
        given = {name: value for name, value in options.items() if value is not None}
        saved = read_toml(home.settings) if home.settings.exists() else {}
        if isinstance(catalog := saved.get("catalog"), str):
            # The app is started from any folder.
            saved["catalog"] = home.root / os.path.expanduser(catalog) if catalog else None  # noqa: PTH111
        try:
            return Settings.model_validate(saved | environment | given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            where = f"{PREFIX}{name.upper()}" if name in environment else f"`{name}` in {home.settings}"
            why = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
            raise BadRequest(f"Correct or remove {where}: {why}.") from None
