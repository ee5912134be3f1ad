import pytest

from tests.scripted import ScriptedModel
from tests.server.v1.serving import serving


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture
async def api(model):
    async with serving(model) as clients:
        yield clients
