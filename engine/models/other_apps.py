"""Finds the models that the Hugging Face cache, LM Studio and Ollama already hold."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pydantic import Field, TypeAdapter, ValidationError

from engine.core.errors import ConsoleError
from engine.core.frozen import Frozen
from engine.models.choice import models_in, projector_for
from engine.models.entries import LocalModel, Source
from engine.models.header import kind_of, read_contents
from engine.models.held import Held
from engine.models.in_place import describe

_TRIALS_AT_ONCE = 4


class _Layer(Frozen):
    kind: str = Field(alias="mediaType")
    digest: str


class _Manifest(Frozen):
    layers: list[_Layer]


class _StudioSettings(Frozen):
    folder: Path = Field(alias="downloadsFolder")


class OtherApps:
    def __init__(self, can_load: Callable[[Path], bool], verdicts: Path) -> None:
        """Ollama has formats of its own, so `can_load` tries each of its files once. `verdicts` remembers."""
        self._can_load, self._verdicts = can_load, verdicts

    def found(self) -> list[Held]:
        return [*_hub_cache(), *_lm_studio(), *(Held(model.name, model.ref, model) for model in _ollama())]

    def usable(self, models: list[LocalModel]) -> list[LocalModel]:
        blobs = {model.path for model in models if model.source == "Ollama"}
        verdicts = self._try(blobs) if blobs else {}
        return [model for model in models if verdicts.get(model.path, True)]

    def _works(self, blob: Path) -> bool:
        """Ollama keeps some chat templates outside the file, in a language that only it reads."""
        try:
            contents = read_contents(blob)
            mute = (
                kind_of(blob.name, contents) == "chat" and "tokenizer.chat_template" not in contents.metadata
            )
        except ConsoleError:
            return False
        return not mute and self._can_load(blob)

    def _try(self, blobs: set[Path]) -> dict[Path, bool]:
        from importlib.metadata import version

        runtime = version("llama-cpp-python")
        memory = TypeAdapter(dict[str, dict[Path, bool]])
        known: dict[Path, bool] = {}
        with suppress(OSError, ValidationError):
            known = memory.validate_json(self._verdicts.read_bytes()).get(runtime, {})
        if untried := blobs - known.keys():
            with ThreadPoolExecutor(_TRIALS_AT_ONCE) as pool:
                known |= zip(untried, pool.map(self._works, untried), strict=True)
            with suppress(OSError):
                self._verdicts.parent.mkdir(parents=True, exist_ok=True)
                self._verdicts.write_bytes(memory.dump_json({runtime: known}))
        return known


def _setting(name: str, default: Path) -> Path:
    return Path(os.path.expandvars(os.environ.get(name) or default)).expanduser()


def _files(folder: Path) -> list[str]:
    """Unreadable folders are passed over, as are links that could lead in circles."""
    return [
        (Path(top) / name).relative_to(folder).as_posix()
        for top, _, names in os.walk(folder)
        for name in names
    ]


def _folders(parent: Path, pattern: str) -> list[Path]:
    try:
        return sorted(parent.glob(pattern))
    except OSError:
        return []


def _repo(folder: Path, repo: str, source: Source) -> Iterator[Held]:
    files = _files(folder)
    for file in models_in(files):
        projector = projector_for(file, files)
        if model := describe(folder / file, folder / projector if projector else None, source):
            yield Held(model.name, model.ref, model, repo=repo, file=file)


def _hub_cache() -> Iterator[Held]:
    home = _setting("HF_HOME", _setting("XDG_CACHE_HOME", Path.home() / ".cache") / "huggingface")
    cache = _setting("HF_HUB_CACHE", _setting("HUGGINGFACE_HUB_CACHE", home / "hub"))
    for folder in _folders(cache, "models--*"):
        repo = folder.name.removeprefix("models--").replace("--", "/")
        snapshots = sorted(_folders(folder, "snapshots/*"), key=lambda path: path.lstat().st_mtime)
        newest = {
            found.file: found for each in snapshots for found in _repo(each, repo, "Hugging Face cache")
        }
        yield from newest.values()


def _lm_studio() -> Iterator[Held]:
    homes = [Path.home() / ".lmstudio", Path.home() / ".cache" / "lm-studio"]
    roots = [home / "models" for home in homes]
    for home in homes:
        with suppress(OSError, ValidationError):
            roots.append(_StudioSettings.model_validate_json((home / "settings.json").read_bytes()).folder)
    for root in {root.resolve(): root for root in roots}.values():
        for folder in _folders(root, "*/*"):
            yield from _repo(folder, f"{folder.parent.name}/{folder.name}", "LM Studio")


def _ollama() -> Iterator[LocalModel]:
    usual = Path.home() / ".ollama" / "models"
    roots = [_setting("OLLAMA_MODELS", usual), usual, Path("/usr/share/ollama/.ollama/models")]
    for root in {root.resolve(): root for root in roots}.values():
        for path in _folders(root, "manifests/*/*/*/*"):
            try:
                layers = _Manifest.model_validate_json(path.read_bytes()).layers
            except (OSError, ValidationError):
                continue
            blobs = {
                layer.kind.removeprefix("application/vnd.ollama.image."): root
                / "blobs"
                / f"sha256-{digest[1]}"
                for layer in layers
                if (digest := re.fullmatch(r"sha256:([0-9a-f]{64})", layer.digest))
            }
            *place, tag = path.parts[-4:]
            name = "/".join(place).removeprefix("registry.ollama.ai/").removeprefix("library/")
            # Without its adapter the base model would answer under the adapted model's name.
            whole = "model" in blobs and "adapter" not in blobs
            if whole and (
                model := describe(blobs["model"], blobs.get("projector"), "Ollama", f"{name}:{tag}")
            ):
                yield model
