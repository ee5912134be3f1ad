"""Failover with the real model, whose answer must read as if one computer had written it."""

import asyncio
import json

import pytest

from engine.core.deltas import Text
from engine.core.errors import ModelFailed
from engine.core.request import Sampling
from engine.inference.local import LocalModel
from tests.mesh.computers import text_of

SCHEMA = {
    "type": "object",
    "properties": {"city": {"enum": ["Paris", "Rome"]}, "country": {"enum": ["France", "Italy"]}},
    "required": ["city", "country"],
    "additionalProperties": False,
}


class Slow:
    """The real model, announced as so slow that it is always the second choice."""

    load, tokens_per_second = 0, 0.01

    def __init__(self, model):
        self.info, self.stream = model.info, model.stream


class Dying:
    """The real model on a computer that is closed after 15 letters, however the model groups them."""

    load, tokens_per_second = 0, 1e6

    def __init__(self, model):
        self.model, self.info = model, model.info

    async def stream(self, request):
        deltas, room = self.model.stream(request), len("The quick brown")
        async for delta in deltas:
            if not isinstance(delta, Text):
                yield delta
                continue
            yield Text(text=delta.text[:room])
            if (room := room - len(delta.text)) <= 0:
                await deltas.aclose()
                raise ModelFailed("Closed.")


@pytest.mark.timeout(120)
async def test_a_continued_answer_is_the_answer_that_one_host_gives(computer, smollm):
    model = await LocalModel.start("smol", smollm, context=1024, threads=1)
    try:
        ann, bob = computer("ann", Dying(model)), computer("bob", Slow(model))
        greedy = {"sampling": Sampling(temperature=0), "max_tokens": 16}
        question = (
            "Repeat exactly: The quick brown fox jumps over the lazy dog and runs far away from the farm."
        )
        whole = await bob.ask(question, **greedy)
        cat, dan = computer("cat"), computer("dan")
        await ann.invites(bob, cat, dan)
        continued, structured = await asyncio.gather(
            cat.ask(question, **greedy),
            dan.ask("Name a capital.", response_schema=SCHEMA, sampling=Sampling(temperature=0)),
        )
    finally:
        await model.close()
    assert continued[-1].continued_by == structured[-1].continued_by == ("bob",)
    assert text_of(continued) == text_of(whole)
    assert continued[-1].usage.completion_tokens == whole[-1].usage.completion_tokens
    assert set(json.loads(text_of(structured))) == {"city", "country"}
