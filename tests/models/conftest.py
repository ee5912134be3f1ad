import pytest

from engine.models.library import Library
from tests.models.hub import MockHub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty hub: write files below `hub.root`."""
    with MockHub(tmp_path / "hub") as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        # A token in the environment keeps the person's own saved one from being read.
        monkeypatch.setenv("HF_TOKEN", "hf_nobody")
        yield hub


@pytest.fixture
def library(home):
    return Library(home / "models")
