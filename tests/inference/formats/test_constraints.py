import json
import subprocess
import sys

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.errors import BadRequest, TooLarge
from engine.core.messages import Tool
from engine.core.request import Request, Sampling
from engine.inference.formats.dialects import JSON
from engine.inference.formats.rules import Rules
from engine.inference.local import LocalModel
from tests.inference.formats import kit
from tests.inference.formats.kit import ARGUMENTS, CLOCK, END, WEATHER, Model, assistant, model, summary, user

TOOLS = {"tools": (WEATHER, CLOCK), "reasoning": "none"}
PERSON = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
TIME = '<tool_call>\n{"name": "get_time", "arguments": {}}\n</tool_call>'


def babble(model, prepared, seed):
    """Play the worst model: any allowed token, with a liking for whatever closes a string."""
    random, deltas, written = np.random.default_rng(seed), [], ""
    closers = ['"', "'", '<|"|>', "\n</parameter>", "</parameter>", "</arg_value>", "</｜DSML｜parameter>"]
    closers.append("<|close|>argument<|sep|>")
    while len(written) < 20_000:
        allowed = np.flatnonzero(prepared.constraint.mask())
        is_free = len(allowed) > 100 and random.random() < 0.5
        letters = allowed[(allowed < 128) | (allowed >= END)] if len(allowed) > 100 else allowed
        for token in model.tokens(random.choice(closers)) if is_free else [int(random.choice(letters))]:
            if not prepared.constraint.allows(token):
                assert is_free
                break
            if token == END:
                return summary(deltas + prepared.reply.finish(False))
            prepared.constraint.accept(token)
            deltas += prepared.reply.feed(token)
            written += "."
    raise AssertionError("The reply never ended.")


@pytest.mark.parametrize("name", [*kit.FAMILIES, kit.STRICT])
def test_whatever_is_sampled_a_required_call_is_valid(name):
    schemas = {tool.name: tool.parameters for tool in TOOLS["tools"]}
    for seed in range(12):
        _, text, calls = babble(model(name), model(name).prepare(tool_choice="required", **TOOLS), seed)
        assert calls
        assert not text
        for tool, arguments in calls:
            jsonschema.validate(arguments, schemas[tool])


@pytest.mark.parametrize("name", kit.FAMILIES)
@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_model_may_write_calls_as_it_learnt_to(name, choice):
    # Seed's template prints a nested object as Python does, where the grammar asks for JSON.
    arguments = ARGUMENTS | {"extras": {}} if "Seed" in name else ARGUMENTS
    assert model(name).may_write(model(name).own_call(arguments), tool_choice=choice, **TOOLS)


@pytest.mark.parametrize("name", kit.FAMILIES)
@pytest.mark.parametrize("wrong", [{"days": 3}, {"city": "Bern", "days": 12}, {"city": "Bern", "unit": "k"}])
def test_once_a_call_has_begun_it_must_fit_the_schema(name, wrong):
    assert not model(name).may_write(model(name).own_call(wrong), **TOOLS)


def test_everything_is_allowed_until_a_call_begins():
    qwen = model(kit.QWEN)
    assert qwen.prepare(**TOOLS).constraint.mask().all()
    assert qwen.may_write("<think>or <tool_call>oops</think>No need.", tools=(CLOCK,))
    assert qwen.may_write(f"One moment. {TIME}", **TOOLS)
    assert not qwen.may_write(TIME.replace("get_time", "rm"), **TOOLS)
    assert model(kit.LLAMA).may_write('{"name": "Ana"}', **TOOLS)
    assert qwen.prepare().constraint is None


def test_a_named_tool_and_a_single_call_are_enforced():
    qwen = model(kit.QWEN)
    assert qwen.may_write(f"{TIME}\n{TIME}", tool_choice="required", **TOOLS)
    assert not qwen.may_write(f"{TIME}\n{TIME}", parallel_calls=False, **TOOLS)
    assert not qwen.may_write(TIME, tool_choice="required", tool_name="get_weather", **TOOLS)
    assert not qwen.may_write("No.", tool_choice="required", **TOOLS)


@pytest.mark.parametrize("schema", [PERSON, {"type": "object"}])
@pytest.mark.parametrize(
    ("name", "thought"),
    [
        (kit.QWEN, "<think>Say {anything</think>\n\n"),
        (kit.QWEN_XML, "Say {anything\n</think>\n\n"),
        (
            kit.GPT_OSS,
            "<|channel|>analysis<|message|>Say {anything<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
    ],
)
def test_thinking_is_free_and_the_answer_is_json(name, thought, schema):
    assert model(name).may_write(thought + '{\n  "age": 3\n}', response_schema=schema)
    assert model(name).answer(thought + '{"age": 3}', response_schema=schema) == (
        "Say {anything",
        '{"age": 3}',
        [],
    )
    assert not model(name).may_write(thought + "Three", response_schema=schema)
    assert not model(name).may_write(thought.partition("anything")[0], response_schema=schema)


def test_marks_inside_a_json_answer_are_its_text():
    text = '{"age": 3, "note": "<tool_call> <think>"}'
    assert model(kit.QWEN).answer(text, response_schema=PERSON, **TOOLS) == ("", text, [])


def test_with_a_schema_and_tools_the_model_may_use_either():
    for text, allowed in (('{"age": 3}', True), (TIME, True), ("Three", False)):
        assert model(kit.QWEN).may_write(text, response_schema=PERSON, **TOOLS) == allowed


def test_white_space_cannot_go_on_for_ever():
    assert not model(kit.QWEN).may_write('{"age":' + " " * 200 + "3}", response_schema=PERSON)


def test_a_continued_answer_picks_the_schema_up_midway():
    options = {"response_schema": PERSON, "continue_last": True}
    assert model(kit.QWEN_XML).may_write("3}", user("Hi"), assistant('{"age": '), **options)
    with pytest.raises(BadRequest, match="does not fit"):
        model(kit.QWEN_XML).prepare(user("Hi"), assistant("Three"), **options)


@pytest.mark.parametrize(
    ("name", "tokenizer"), [(kit.QWEN, "qwen2"), (kit.GEMMA, "gemma-4"), ("Qwen3-Coder", "qwen35")]
)
def test_thirty_tools_with_huge_lengths_on_a_real_tokenizer(name, tokenizer, vocabulary):
    text = {"type": "string", "maxLength": 65536}
    rows = {"type": "array", "maxItems": 65536, "items": {"type": "object", "properties": {"note": text}}}
    schema = {"type": "object", "properties": {"city": text, "rows": rows}}
    tools = [Tool(name=f"tool_{n}", parameters=schema) for n in range(29)]
    tools.append(Tool(name=WEATHER.name, parameters=schema))
    real = Model(kit.source(name), vocabulary(tokenizer))
    for choice in ("auto", "required"):
        options = {"tools": tools, "tool_choice": choice, "reasoning": "none"}
        assert real.may_write(model(name).own_call({"rows": [{"note": "거북이👍 " * 500}]}), **options)
        assert not real.may_write(model(name).own_call({"rows": 3}), **options)


@pytest.mark.parametrize("name", [kit.QWEN, kit.GEMMA, kit.QWEN_XML])
def test_references_are_followed(name):
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}, "n": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"head": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}}
    options = {"tools": (Tool(name=WEATHER.name, parameters=schema),), "reasoning": "none"}
    assert model(name).may_write(model(name).own_call({"head": {"next": {"n": 1}}}), **options)
    assert not model(name).may_write(model(name).own_call({"head": {"next": {"n": "x"}}}), **options)


def test_one_schema_that_cannot_be_followed_leaves_the_others_strict():
    odd = Tool(name="get_time", parameters={"properties": {"a": {"type": "string", "pattern": "(?<=a)(("}}})
    qwen, options = model(kit.QWEN), {"tools": (odd, WEATHER)}
    assert qwen.may_write(TIME.replace("{}", json.dumps({"a": "b"})), **options)
    assert not qwen.may_write(qwen.own_call({"city": "Bern", "days": 12}), **options)


def test_llguidance_is_not_loaded_for_plain_chat():
    code = "import sys; from tests.inference.formats import kit; kit.Model(None, kit.bytewise('')).prepare()"
    code += "; print({'llguidance', 'llama_cpp'} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=kit.ASSETS.parents[1]).strip() == b"set()"
    )


def test_a_keyword_that_cannot_be_enforced_is_named_but_an_unknown_format_is_only_a_hint():
    with pytest.raises(BadRequest, match="uniqueItems"):
        model(kit.QWEN).prepare(response_schema={"type": "array", "uniqueItems": True})
    assert model(kit.QWEN).may_write('"a"', response_schema={"type": "string", "format": "binary"})


@pytest.mark.parametrize("line", ["la la ", "la la {}. "])
def test_an_untrained_model_that_repeats_itself_still_finishes_its_required_call(line):
    gemma2 = model(kit.STRICT)
    prepared = gemma2.prepare(tool_choice="required", **TOOLS)
    wishes = gemma2.tokens(
        '<tool_call>\n{"name": "get_weather", "arguments": {"city": "' + "".join(map(line.format, range(100)))
    )
    deltas = []
    for wish in wishes:
        token = wish if prepared.constraint.allows(wish) else np.flatnonzero(prepared.constraint.mask())[-1]
        if token == END:
            break
        prepared.constraint.accept(int(token))
        deltas += prepared.reply.feed(token)
    ((_, arguments),) = summary(deltas)[2]
    assert arguments["city"].startswith("la la ")


def test_a_trained_model_may_repeat_itself():
    text = model(kit.QWEN).own_call({"city": "0, " * 300})
    assert model(kit.QWEN).may_write(text, tool_choice="required", **TOOLS)


WORDS = ["", "a", '"', "\\", "\x7f", "\ud83d", "((", "#", "#/$defs/a", "string", "object", "array", "integer"]
KEYS = [
    "type",
    "properties",
    "items",
    "required",
    "enum",
    "anyOf",
    "$ref",
    "$defs",
    "pattern",
    "minimum",
    "a",
]
VALUES = st.recursive(
    st.sampled_from([*WORDS, None, True, False, -1, 1.5, 10**30]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=200)
@given(
    st.sampled_from(kit.FAMILIES),
    st.dictionaries(st.sampled_from(WORDS), VALUES, max_size=3),
    st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2),
)
def test_no_tool_schema_costs_the_request(name, properties, rest):
    odd = Tool(name="odd", parameters={"properties": properties, **rest})
    assert model(name).may_write(
        model(name).own_call({"city": "Bern"}), tools=(odd, WEATHER), reasoning="none"
    )


async def test_smollm_makes_valid_calls_and_json_on_the_real_worker(smollm):
    worker = await LocalModel.start("smol", smollm, threads=1)

    async def answer(text, **options):
        request = Request(messages=(user(text),), sampling=Sampling(seed=1), max_tokens=600, **options)
        return summary([delta async for delta in worker.stream(request)])

    try:
        for text in ("What is the weather in Paris?", "Write a poem."):
            ((_, arguments),) = (await answer(text, tools=(WEATHER,), tool_choice="required"))[2]
            jsonschema.validate(arguments, WEATHER.parameters)
        schema = PERSON | {"additionalProperties": False}
        jsonschema.validate(json.loads((await answer("Ana is 31.", response_schema=schema))[1]), schema)
    finally:
        await worker.close()


def test_a_long_chain_of_references_does_not_overflow_the_stack():
    links = {str(n): {"$ref": f"#/$defs/{n + 1}"} for n in range(7000)}
    schema = {"$defs": links | {"7000": {"const": 7}}, "$ref": "#/$defs/0"}
    assert model(kit.QWEN).may_write("7", response_schema=schema, reasoning="none")


@pytest.mark.parametrize(
    "wide",
    [
        {"properties": {str(n): {} for n in range(9000)}},
        {"patternProperties": {f"^{n}a": {} for n in range(5000)}},
        {"allOf": [{"title": str(n)} for n in range(9000)]},
    ],
    ids=lambda wide: next(iter(wide)),
)
def test_a_schema_too_wide_to_compile_quickly_is_refused_for_an_answer_and_loosened_for_a_tool(wide):
    with pytest.raises(TooLarge, match=next(iter(wide))):
        model(kit.QWEN).prepare(response_schema=wide)
    tool = Tool(name="f", parameters=wide)
    call = '<tool_call>\n{"name": "f", "arguments": {"1": 2}}\n</tool_call>'
    assert model(kit.QWEN).may_write(call, tools=(tool,), tool_choice="required")


def test_definitions_are_not_copied_without_bound():
    def group(n):
        members = {f"p{m}": {"$ref": "#/$defs/a", "minLength": 50 * n + m} for m in range(50)}
        return {"type": "object", "properties": members}

    schema = {"$defs": {"a": {"enum": [*range(9000)]}}, "properties": {f"o{n}": group(n) for n in range(50)}}
    rules = Rules()
    assert len(rules.grammar(rules.object(JSON, schema, schema))) < 4_000_000
