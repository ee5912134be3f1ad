"""The model library as the settings describe it, for the engine and for commands that run without one."""

from pathlib import Path

from engine.core.paths import Home
from engine.core.settings import Settings
from engine.models.catalog import load_catalog
from engine.models.library import Library
from engine.models.other_apps import OtherApps


def open_library(home: Home, settings: Settings) -> Library:
    return Library(
        home.models,
        load_catalog(settings.catalog),
        token=settings.hub_token.get_secret_value() if settings.hub_token else None,
        bytes_per_second=settings.download_limit and settings.download_limit * 1e6,
        others=OtherApps(_can_load, home.cache / "ollama.json") if settings.other_apps else None,
    )


def _can_load(path: Path) -> bool:
    from engine.inference.llama.trial import can_load

    return can_load(path)
