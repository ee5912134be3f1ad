import openai
import pytest

from engine.core.model import ModelInfo
from tests.scripted import Hold, until
from tests.server.v1.serving import HI, serving

INFOS = [
    ModelInfo(name="owner/chat:Q4", context=32768),
    ModelInfo(name="owner/chat:Q4", context=4096),
    ModelInfo(name="embedder", kind="embedding", context=65536),
]


async def test_both_sdks_see_each_model_once_with_its_real_context(model):
    async with serving(model, INFOS) as api:
        by_openai = [(entry.id, entry.max_model_len) async for entry in api.openai.models.list()]
        by_anthropic = [(entry.id, entry.max_input_tokens) async for entry in api.anthropic.models.list()]
    assert by_openai == by_anthropic == [("embedder", 65536), ("owner/chat:Q4", 32768), ("auto", 32768)]


async def test_one_model_is_found_by_a_name_with_a_slash(model):
    async with serving(model, INFOS) as api:
        assert (await api.openai.models.retrieve("owner/chat:Q4")).context_length == 32768
        with pytest.raises(openai.NotFoundError, match="No model is called"):
            await api.openai.models.retrieve("other")


async def test_auto_is_not_listed_while_nothing_can_chat(model):
    async with serving(model, []) as api:
        assert (await api.openai.models.list()).data == []


async def test_the_list_does_not_wait_for_a_busy_model(api, model):
    model.replies.append([hold := Hold()])
    async with api.http.stream("POST", "/chat/completions", json={"messages": HI, "stream": True}):
        await until(hold.reached.is_set)
        assert (await api.openai.models.list()).data[0].id == "scripted"
