import struct

import openai
import pytest

from engine.core.deltas import Score, Vector


def vector(index, *values):
    return Vector(index=index, data=struct.pack(f"<{len(values)}f", *values))


async def embed(api, texts, **options):
    answer = await api.openai.embeddings.create(model="auto", input=texts, encoding_format="float", **options)
    return [item.embedding for item in answer.data]


async def test_vectors_come_back_in_the_order_of_the_input(api, model):
    model.replies.append([vector(1, 0, 1), vector(0, 1, 0)])
    assert await embed(api, ["a", "b"]) == [[1, 0], [0, 1]]
    assert (model.requests[0].task, model.requests[0].inputs) == ("embed", ("a", "b"))


async def test_the_sdk_decodes_its_default_base64(api, model):
    model.replies.append([vector(0, 0.5, -0.25, 1e-30)])
    # The SDK's published type has only floats, so its strict mode cannot read what it asks for.
    async with openai.AsyncOpenAI(base_url=api.url, api_key="unused") as sdk:
        answer = await sdk.embeddings.create(model="auto", input="a")
    assert answer.data[0].embedding == pytest.approx([0.5, -0.25, 1e-30])


async def test_fewer_dimensions_are_scaled_back_to_unit_length(api, model):
    model.replies += [[vector(0, 0.3, 0.4, 0.866)]] * 2
    assert await embed(api, "a", dimensions=2) == [pytest.approx([0.6, 0.8])]
    with pytest.raises(openai.BadRequestError, match="have 3 dimensions"):
        await embed(api, "a", dimensions=4)


async def test_a_missing_vector_fails_the_request(api, model):
    model.replies.append([vector(0, 1)])
    with pytest.raises(openai.InternalServerError, match="one result for each text"):
        await embed(api, ["a", "b"])


@pytest.mark.parametrize("texts", [[], [[1, 2]], ["a"] * 2049])
async def test_no_texts_token_numbers_and_too_many_texts_are_refused(api, texts):
    with pytest.raises(openai.BadRequestError):
        await embed(api, texts)


async def test_rerank_returns_the_best_documents_first(api, model):
    model.replies.append([Score(index=index, score=score) for index, score in enumerate([-3, 5, 1])])
    body = {"query": "q", "documents": ["a", {"text": "b"}, "c"], "top_n": 2, "return_documents": True}
    assert (await api.http.post("/rerank", json=body)).json()["results"] == [
        {"index": 1, "relevance_score": 5, "document": {"text": "b"}},
        {"index": 2, "relevance_score": 1, "document": {"text": "c"}},
    ]
    assert (model.requests[0].prompt, model.requests[0].inputs) == ("q", ("a", "b", "c"))
