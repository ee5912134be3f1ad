import openai
import pytest

from engine.core.deltas import Logprob, Logprobs
from tests.server.v1.serving import events

# The SDK marks this route as legacy, but editors' autocomplete still uses it.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")


async def test_a_prompt_and_its_suffix_reach_the_model_untemplated(api, model):
    model.replies.append("a + b")
    answer = await api.openai.completions.create(model="auto", prompt="return ", suffix="\n", stop=["\n\n"])
    request = model.requests[0]
    assert (request.task, request.prompt, request.suffix, request.messages) == (
        "complete",
        "return ",
        "\n",
        (),
    )
    assert (answer.choices[0].text, request.max_tokens) == ("a + b", 16)


async def test_several_prompts_are_numbered_prompt_by_prompt(api):
    answer = await api.openai.completions.create(model="auto", prompt=["a", "b c"], n=2)
    assert [choice.text for choice in answer.choices] == ["You said: a"] * 2 + ["You said: b c"] * 2
    assert answer.usage.prompt_tokens == 3


async def test_echo_gives_the_same_text_streamed_or_not(api, model):
    model.replies += [" two three"] * 2
    body = {"prompt": "one", "echo": True}
    whole = (await api.http.post("/completions", json=body)).json()
    chunks = events(await api.http.post("/completions", json={**body, "stream": True}))
    assert (
        "".join(chunk["choices"][0]["text"] for chunk in chunks)
        == whole["choices"][0]["text"]
        == "one two three"
    )
    assert chunks[-1]["choices"][0]["finish_reason"] == "stop"


async def test_logprob_offsets_count_characters(api, model):
    one, two = (Logprob(piece=text.encode(), logprob=-1) for text in ("é", "!"))
    model.replies.append([Logprobs(chosen=one, top=(two,)), "é", Logprobs(chosen=two), "!"])
    logprobs = (
        (await api.openai.completions.create(model="auto", prompt="Caf", logprobs=1)).choices[0].logprobs
    )
    assert (logprobs.tokens, logprobs.text_offset, logprobs.top_logprobs) == (
        ["é", "!"],
        [3, 4],
        [{"!": -1}, {}],
    )


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"prompt": [1, 2]}, "Send the text itself"),
        ({"prompt": ["a"] * 9, "n": 2}, "16 answers at most"),
        ({"prompt": "a", "best_of": 3}, "best_of"),
        ({"prompt": "a", "echo": True, "logprobs": 1}, "echo"),
    ],
)
async def test_what_cannot_be_done_is_refused(api, fields, advice):
    with pytest.raises(openai.BadRequestError, match=advice):
        await api.openai.completions.create(model="auto", **fields)
