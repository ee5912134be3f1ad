import hashlib
import json

import pytest

from engine.core.errors import BadRequest, Forbidden
from engine.inference.llama.trial import can_load
from engine.models.library import Library
from engine.models.other_apps import OtherApps
from tests.models.ggufs import write_gguf, write_projector


@pytest.fixture
def user(tmp_path, monkeypatch):
    for name in ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "user"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "user/.ollama/models"))
    return tmp_path / "user"


@pytest.fixture
def tried():
    return []


@pytest.fixture
def library(home, user, tried):
    def can_load(path):
        tried.append(path)
        return b"only-ollama" not in path.read_bytes()

    return Library(home / "models", others=OtherApps(can_load, home / "ollama.json"))


def listed(library, user):
    """Leaves out any Ollama service that is installed for the whole computer."""
    return [model for model in library.list() if user in model.path.parents]


def ollama(user, manifest, architecture="llama", extra=(), template="{{ messages }}" * 100):
    root, digest = user / ".ollama/models", hashlib.sha256(manifest.encode()).hexdigest()
    kinds = ("template", "model", *extra)
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"} for kind in kinds
    ]
    (root / "manifests" / manifest).parent.mkdir(parents=True, exist_ok=True)
    (root / "manifests" / manifest).write_text(json.dumps({"schemaVersion": 2, "layers": layers}))
    return write_gguf(
        root / "blobs" / f"sha256-{digest}",
        architecture=architecture,
        keys={"tokenizer.chat_template": template},
    )


async def test_a_catalog_model_in_the_hugging_face_cache_is_not_downloaded(hub, user, library):
    repo = user / ".cache/huggingface/hub/models--unsloth--Qwen3-4B-GGUF"
    link = repo / "snapshots/abc/Qwen3-4B-Q4_K_M.gguf"
    link.parent.mkdir(parents=True)
    link.symlink_to(write_gguf(repo / "blobs/123"))
    link.with_name("Qwen3-4B-Q8_0.gguf").symlink_to(repo / "blobs/deleted")
    model = await library.pull("qwen3-4b")
    assert (model.path, model.source) == (link, "Hugging Face cache")
    assert listed(library, user) == [model] and not hub.requests


def test_lm_studios_models_come_with_their_projector_and_are_never_deleted(user, library):
    path = write_gguf(user / ".lmstudio/models/acme/Eye-GGUF/Eye-Q4_0.gguf", parts=3)
    projector = write_projector(path.with_name("mmproj-Eye-F16.gguf"))
    (model,) = listed(library, user)
    assert library.find("acme/Eye-GGUF") == model and model.projector == projector
    assert model.size == sum(file.stat().st_size for file in path.parent.iterdir())
    with pytest.raises(Forbidden, match="LM Studio"):
        library.remove(model.name)
    assert path.exists() and library.usage().model_bytes == 0


def test_lm_studios_moved_folder_is_followed_and_its_debris_ignored(user, library):
    path = write_gguf(user / "Big disk/acme/Words/words.gguf", settings={"pooling_type": 1})
    path.with_name("broken.gguf").write_text("half a download")
    write_gguf(path.with_name("split.gguf"), parts=3).with_name("split-00003-of-00003.gguf").unlink()
    (user / ".lmstudio").mkdir()
    (user / ".lmstudio/settings.json").write_text(json.dumps({"downloadsFolder": str(user / "Big disk")}))
    assert [(model.name, model.kind) for model in listed(library, user)] == [("words", "embedding")]


async def test_ollamas_models_are_offered_only_if_they_load_and_are_tried_once(user, library, tried):
    blob = ollama(user, "registry.ollama.ai/library/llama3.2/latest")
    ollama(user, "hf.co/acme/Small-GGUF/Q4_0")
    ollama(user, "registry.ollama.ai/library/odd/4b", architecture="only-ollama")
    ollama(user, "registry.ollama.ai/library/old/7b", template="")
    ollama(user, "registry.ollama.ai/me/tuned/latest", extra=["adapter"])
    assert [model.name for model in listed(library, user)] == [
        "hf.co/acme/Small-GGUF:Q4_0",
        "llama3.2:latest",
    ]
    assert (await library.pull("llama3.2")).path == blob
    with pytest.raises(BadRequest, match="only it can run"):
        await library.pull("odd:4b")
    assert tried.count(blob) == 1


def test_the_trial_accepts_a_real_model_and_refuses_one_with_a_tensor_that_it_does_not_know(smollm, tmp_path):
    (tmp_path / "blob").write_bytes(smollm.read_bytes().replace(b"blk.29.ffn_up", b"blk.29.ffn_xx"))
    assert can_load(smollm) and not can_load(tmp_path / "blob")
