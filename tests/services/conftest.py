import pytest

from tests.nodes import in_process
from tests.scripted import ScriptedModel


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture
def node(home, model):
    with in_process(home, model) as node:
        yield node


@pytest.fixture(params=["console", "client"])
def console(request, node):
    """The same tests hold for the engine in this process and for the SDK."""
    return getattr(node, request.param)
