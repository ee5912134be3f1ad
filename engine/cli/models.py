"""The commands for the model library. Only `load` and `unload` need a running instance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from engine.cli.output import Json, ProgressLine, show, show_json, show_table, tell
from engine.cli.running import client, client_if_running
from engine.services.typed import portable

if TYPE_CHECKING:
    from engine.models.library import Library

commands = typer.Typer(help="Download, list, load and delete models.", no_args_is_help=True)
Ref = Annotated[str, typer.Argument(help="A catalog id, owner/repo[:quant], a Hugging Face URL or a path.")]


def offline_library() -> Library:
    from engine.core.paths import Home
    from engine.core.settings import Settings
    from engine.services.library import open_library

    home = Home.locate()
    home.create()
    return open_library(home, Settings.load(home))


@commands.command("list")
def list_models(as_json: Json = False) -> None:
    """List the models on this computer."""
    from engine.models.sizes import readable

    console = client_if_running()
    models = console.library() if console else offline_library().list()
    if as_json:
        show_json(models)
    elif models:
        rows = [(model.name, model.kind, readable(model.size), model.source, model.ref) for model in models]
        show_table([("Name", "Kind", "Size", "From", "REF"), *rows])
    else:
        tell("There are no models yet. `mesh-console diagnose` recommends one.")


@commands.command()
def pull(ref: Ref, as_json: Json = False) -> None:
    """Download a model, and print its file's path. After an interruption it resumes."""
    import asyncio

    line = ProgressLine()
    try:
        model = asyncio.run(offline_library().pull(ref, line.update))
    finally:
        line.end()
    if as_json:
        show_json(model)
    else:
        show(str(model.path))


@commands.command()
def remove(ref: Ref) -> None:
    """Delete a downloaded model, or a part of one. Your own files and other apps' are never deleted."""
    console = client_if_running()
    (console.remove_model if console else offline_library().remove)(portable(ref))
    tell(f"Removed {ref} from the library.")


@commands.command()
def load(ref: Ref, as_json: Json = False) -> None:
    """Load a model beside those that are running."""
    model = client().load_model(portable(ref))
    if as_json:
        show_json(model)
    else:
        show(model.name)


@commands.command()
def unload(name: Annotated[str, typer.Argument(help="The name that `status` shows.")]) -> None:
    """Unload a model, and free its memory."""
    client().unload_model(name)
    tell(f"Unloaded {name}.")
