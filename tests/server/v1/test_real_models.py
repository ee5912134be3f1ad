"""What needs a real model: a real process serves SmolLM2 and the two MiniLM models to the SDKs."""

import json
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import openai
import pytest

from tests.nodes import serve
from tests.server.v1.serving import HI

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

CONTEXT = 4096
CAPITAL = [{"role": "user", "content": "What is the capital of France?"}]
UNIT = {
    "type": "object",
    "properties": {"unit": {"enum": ["c", "f"]}},
    "required": ["unit"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def node(tmp_path_factory, smollm):
    home = tmp_path_factory.mktemp("real") / "host"
    with serve(home, "--model", smollm, env={"MESH_CONSOLE_CONTEXT": str(CONTEXT)}) as node:
        yield node.ready()


@pytest.fixture(scope="module")
def sdk(node):
    with openai.OpenAI(base_url=node.api_url, api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def claude(node):
    with anthropic.Anthropic(
        base_url=node.api_url.removesuffix("/v1"), api_key="unused", timeout=150
    ) as client:
        yield client


def chat(sdk, messages=CAPITAL, **options):
    return sdk.chat.completions.create(**{"model": "auto", "messages": messages, "temperature": 0, **options})


def test_every_dialect_gives_the_same_right_answer(sdk, claude):
    texts = {
        chat(sdk, max_tokens=7).choices[0].message.content,
        "".join(chunk.choices[0].delta.content or "" for chunk in chat(sdk, max_tokens=7, stream=True)),
        sdk.responses.create(model="auto", input=CAPITAL, temperature=0, max_output_tokens=7).output_text,
        claude.messages.create(model="auto", messages=CAPITAL, max_tokens=7, extra_body={"temperature": 0})
        .content[0]
        .text,
    }
    assert texts == {"The capital of France is Paris."}


def test_the_list_has_the_context_that_the_model_was_loaded_with(sdk):
    assert sdk.models.retrieve("auto").context_length == CONTEXT


@pytest.mark.parametrize("stream", [True, False])
def test_a_prompt_of_twice_the_context_is_refused_with_both_counts(sdk, stream):
    prompt = "The password is plum.\n" + "word " * 2 * CONTEXT
    with pytest.raises(openai.BadRequestError, match=r"8,?2\d\d tokens.*4,?096") as refused:
        chat(sdk, [{"role": "user", "content": prompt}], stream=stream)
    assert refused.value.code == "context_length_exceeded"


def test_max_completion_tokens_is_kept(sdk):
    answer = chat(sdk, max_completion_tokens=5)
    assert (answer.usage.completion_tokens, answer.choices[0].finish_reason) == (5, "length")


def test_ignore_eos_runs_on_to_the_limit(sdk):
    assert chat(sdk, HI, max_tokens=60).usage.completion_tokens < 60
    assert chat(sdk, HI, max_tokens=60, extra_body={"ignore_eos": True}).usage.completion_tokens == 60


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"min_p": 1}])
def test_top_k_and_min_p_narrow_the_choice(sdk, narrow):
    hot = chat(sdk, temperature=5, seed=1, max_tokens=6, extra_body=narrow)
    assert hot.choices[0].message.content == "The capital of France is Paris"


def test_a_seed_repeats_its_choices_and_they_differ_from_each_other(sdk):
    first, second = (chat(sdk, temperature=2, seed=3, n=3, max_tokens=4).choices for _ in range(2))
    assert first == second
    assert len({choice.message.content for choice in first}) > 1


def test_repeat_penalty_keeps_the_model_from_repeating_the_question(sdk):
    answer = chat(sdk, max_tokens=6, extra_body={"repeat_penalty": 10})
    assert "capital of France" not in answer.choices[0].message.content


def test_logprobs_spell_the_answer(sdk):
    choice = chat(sdk, max_tokens=4, logprobs=True, top_logprobs=3).choices[0]
    assert "".join(token.token for token in choice.logprobs.content) == choice.message.content
    assert all(
        it.logprob == it.top_logprobs[0].logprob > it.top_logprobs[2].logprob
        for it in choice.logprobs.content
    )


@pytest.mark.parametrize("stream", [True, False])
def test_the_alphabet_ends_before_the_stop_string(sdk, stream):
    answer = sdk.completions.create(
        model="auto", prompt="A B C D E F G H I J", temperature=0, stop="O P Q", stream=stream
    )
    assert "".join(part.choices[0].text for part in (answer if stream else [answer])) == " K L M N "


def test_thirty_tools_with_huge_nested_lengths_get_an_answer(sdk):
    nested = {"type": "object", "properties": {"b": {"type": "string", "maxLength": 65536}}}
    schema = {"type": "object", "properties": {"a": nested}}
    tools = [{"type": "function", "function": {"name": f"t{n}", "parameters": schema}} for n in range(30)]
    assert chat(sdk, tools=tools, tool_choice="required", max_tokens=30).usage.completion_tokens > 0


def test_home_assistants_probe_gets_an_answer(sdk):
    tool = {
        "type": "function",
        "function": {"name": "probe", "parameters": {"type": "object", "properties": {}}},
    }
    assert 1 <= chat(sdk, tools=[tool], max_tokens=3).usage.completion_tokens <= 3


def test_a_forced_call_is_valid_and_its_result_is_taken(sdk):
    tools = [{"type": "function", "name": "weather", "parameters": UNIT}]
    ask = {"model": "auto", "tools": tools, "temperature": 0, "parallel_tool_calls": False}
    call = sdk.responses.create(**ask, input=HI, tool_choice="required", max_output_tokens=80).output[-1]
    assert (call.name, json.loads(call.arguments)["unit"] in "cf") == ("weather", True)
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain"}
    after = sdk.responses.create(**ask, input=[*HI, call, result], max_output_tokens=2)
    assert after.usage.input_tokens_details.cached_tokens > 50


def test_a_schema_is_obeyed(sdk):
    answer = chat(sdk, response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": UNIT}})
    assert json.loads(answer.choices[0].message.content) in ({"unit": "c"}, {"unit": "f"})


def test_claude_codes_requests_hit_the_cache_and_are_counted_exactly(claude):
    def ask(stamp):
        system = [f"x-anthropic-billing-header: cch={stamp};", "Answer briefly. " * 30]
        messages = [*CAPITAL, {"role": "system", "content": "Use one word."}]
        return {
            "model": "auto",
            "system": [{"type": "text", "text": it} for it in system],
            "messages": messages,
        }

    claude.messages.create(**ask(1), max_tokens=1)
    usage = claude.messages.create(**ask(2), max_tokens=10**9, stop_sequences=[" "]).usage
    assert usage.input_tokens < 10
    assert (
        claude.messages.count_tokens(**ask(3)).input_tokens
        == usage.input_tokens + usage.cache_read_input_tokens
    )


def test_title_requests_leave_a_chats_cache_alone(sdk):
    long_chat = [{"role": "user", "content": "Remember this. " * 150}]
    size = chat(sdk, long_chat, max_tokens=1).usage.prompt_tokens

    def title(number):
        return chat(
            sdk, [{"role": "user", "content": f"{number}: a title, please. " * 15}], max_tokens=1
        ).usage

    with ThreadPoolExecutor(4) as pool:
        titles = list(pool.map(title, range(40)))
    assert sum(it.prompt_tokens - it.prompt_tokens_details.cached_tokens for it in titles) > CONTEXT
    assert chat(sdk, long_chat, max_tokens=1).usage.prompt_tokens_details.cached_tokens >= size - 1


def test_a_model_that_cannot_see_refuses_a_picture(sdk):
    content = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AQID"}}]
    with pytest.raises(openai.BadRequestError, match=r"picture|image"):
        chat(sdk, [{"role": "user", "content": content}], model="SmolLM2-135M-Instruct")


def test_a_token_number_outside_the_vocabulary_is_refused(sdk):
    with pytest.raises(openai.BadRequestError):
        chat(sdk, logit_bias={"99999999": 5}, max_tokens=1)


def test_embeddings_and_rerank_find_the_matching_text(node, sdk, assets):
    for name in ("all-MiniLM-L6-v2", "ms-marco-MiniLM-L6-v2"):
        node.client.load_model(str(assets / "models" / f"{name}.gguf"))
    query, texts = "Where do cats sleep?", ["Interest rates rose.", "Kittens nap on the sofa."]
    asked, *vectors = (it.embedding for it in sdk.embeddings.create(model="auto", input=[query, *texts]).data)
    wrong, right = (sum(a * b for a, b in zip(asked, vector, strict=True)) for vector in vectors)
    assert (len(asked), right > wrong + 0.3) == (384, True)
    ranked = httpx.post(
        f"{node.api_url}/rerank", json={"query": query, "documents": texts}, timeout=120
    ).json()
    assert [result["index"] for result in ranked["results"]] == [1, 0]
