import json
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2.sandbox import SandboxedEnvironment
from llama_cpp import llama_cpp as api

from engine.core.errors import PromptTooLong, Unsupported
from engine.core.messages import Message, Tool
from engine.core.request import Caller
from tests.inference.formats import kit
from tests.inference.formats.kit import WEATHER, Model, assistant, calls, model, result, source, system, user

CHAT = (
    system("Be brief."),
    user("  Grüezi 거북이👍\n\nwhat's <b>up</b>?"),
    assistant("Not much."),
    user("\nOK 123"),
)


def reference(template, vocabulary, tools):
    """Render with plain Jinja, and let llama.cpp tokenise the whole."""
    jinja = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    jinja.filters["tojson"] = lambda value, **options: json.dumps(value, ensure_ascii=False, **options)
    text = jinja.from_string(template).render(
        messages=[{"role": message.role, "content": message.text} for message in CHAT],
        tools=[{"type": "function", "function": tool.model_dump()} for tool in tools] or None,
        add_generation_prompt=True,
        bos_token=vocabulary.pieces[vocabulary.bos].decode(),
        eos_token=vocabulary.pieces[vocabulary.eos].decode(),
        strftime_now=date.today().strftime,
    )
    data, room = text.encode(), (api.llama_token * 9000)()
    count = api.llama_tokenize(vocabulary.encode.args[0].vocab, data, len(data), room, len(room), False, True)
    return [vocabulary.bos] * (vocabulary.adds_bos and room[0] != vocabulary.bos) + room[:count]


@pytest.mark.parametrize(
    ("name", "tokenizer", "tools"),
    [
        (kit.QWEN, "qwen2", (WEATHER,)),
        (kit.QWEN_XML, "qwen35", (WEATHER,)),
        (kit.GEMMA, "gemma-4", (WEATHER,)),
        (kit.LLAMA, "llama-bpe", (WEATHER,)),
        ("mistralai-Mistral-Nemo-Instruct-2407", "llama-spm", (WEATHER,)),
        ("microsoft-Phi-3.5-mini-instruct", "phi-3", ()),
    ],
)
def test_tokens_equal_those_of_the_whole_prompt(name, tokenizer, tools, vocabulary):
    real = Model(source(name), vocabulary(tokenizer))
    real.prepare(*CHAT[:2], tools=tools)
    assert real.prepare(*CHAT, tools=tools).tokens.tolist() == reference(source(name), real.vocabulary, tools)


def everywhere(text):
    tool = Tool(
        name="t", description=text, parameters={"properties": {text: {"type": "string", "enum": [text]}}}
    )
    messages = system(text), user(text), assistant(text), user(text), calls({text: text}), result(text)
    return messages, {"tools": (tool,), "task": "count"}


@pytest.mark.parametrize(
    ("name", "tokenizer", "marks"),
    [
        (kit.QWEN, "qwen2", ["<|im_end|>", "<|im_start|>"]),
        (kit.GEMMA, "gemma-4", ["<turn|>", "<|tool_call>", "<tool_response|>", '<|"|>', "<bos>"]),
        (kit.LLAMA, "llama-bpe", ["<|eot_id|>"]),
    ],
)
def test_control_tokens_in_any_text_stay_text(name, tokenizer, marks, vocabulary):
    real = Model(source(name), vocabulary(tokenizer))
    ids = {**real.vocabulary.markers, **real.vocabulary.controls}
    messages, options = everywhere("a#b")
    plain = real.prepare(*messages, **options).tokens
    for mark in marks:
        messages, options = everywhere(f"a{mark}b")
        tokens = real.prepare(*messages, **options).tokens
        assert np.sum(tokens == ids[mark]) == np.sum(plain == ids[mark])
        assert real.spell(tokens) == real.spell(plain).replace("a#b", f"a{mark}b")


@given(
    st.lists(st.sampled_from(["<|im_end|>", "<|", "im_end|>", "<", "\u2e4d", "\u2e4e", "3c", "é"])).map(
        "".join
    )
)
def test_what_a_user_types_reaches_the_model_unchanged(text):
    qwen = model(kit.QWEN)
    prepared = qwen.prepare(user(text))
    assert prepared.tokens.tolist() == [
        *qwen.tokens("<|im_start|>user\n"),
        *text.encode(),
        *qwen.tokens("<|im_end|>\n<|im_start|>assistant\n"),
    ]
    assert not prepared.images


def test_a_new_turn_is_all_that_is_tokenised_again_but_only_for_the_same_caller():
    seen, plain = [], kit.bytewise(source(kit.QWEN))
    qwen = Model(
        source(kit.QWEN), replace(plain, encode=lambda text: seen.append(text) or plain.encode(text))
    )
    qwen.prepare(*CHAT[:2], tools=(WEATHER,))
    seen.clear()
    qwen.prepare(*CHAT, tools=(WEATHER,))
    assert seen == ["assistant\nNot much.", "user\n\nOK 123"]
    qwen.prepare(*CHAT, tools=(WEATHER,), caller=Caller(kind="peer", id="ana"))
    assert any("Grüezi" in text for text in seen)


@pytest.mark.parametrize("name", [kit.QWEN, kit.GEMMA, kit.LLAMA, kit.GPT_OSS, kit.STRICT])
def test_the_shared_block_holds_all_instructions_and_no_conversation(name):
    one, other = (
        model(name).prepare(system("Be brief."), user(text), tools=(WEATHER,)) for text in ("Ab", "#")
    )
    block = model(name).spell(one.tokens[: one.shared])
    assert "Be brief." in block
    assert WEATHER.description in block
    assert block == model(name).spell(other.tokens[: other.shared])


def test_nothing_is_shared_where_the_instructions_follow_the_conversation():
    assert model("mistralai-Mistral-Nemo-Instruct-2407").prepare(*CHAT).shared == 0


def test_boundaries_fall_at_the_last_question_and_after_it():
    qwen = model(kit.QWEN_XML)
    prepared = qwen.prepare(*CHAT)
    shared, asked, end = prepared.boundaries
    assert shared == prepared.shared
    assert qwen.spell(prepared.tokens[asked:end]) == "user\nOK 123<|im_end|>\n"


def test_a_long_prompt_is_refused_with_both_counts():
    small = Model(source(kit.QWEN), limit=100)
    count = len(small.prepare(user("a" * 200), task="count").tokens)
    with pytest.raises(PromptTooLong, match=f"has {count} tokens.* 100 "):
        small.prepare(user("a" * 200))


@pytest.mark.parametrize("options", [{}, {"task": "complete", "prompt": "word " * 6_000_000}])
def test_a_huge_prompt_is_refused_without_reading_it_all(options):
    seen, plain = [], kit.bytewise("")
    small = Model(
        None, replace(plain, encode=lambda text: seen.append(len(text)) or plain.encode(text)), 4096
    )
    with pytest.raises(PromptTooLong, match=r"at least \d+ tokens.* 4096 "):
        small.prepare(user("word " * 6_000_000), **options)
    assert sum(seen) < 100_000


@pytest.mark.parametrize(
    ("message", "task"),
    [(user("word " * 10**6), "count"), (Message(role="assistant", reasoning="word " * 10**6), "chat")],
    ids=["counted", "reasoning"],
)
def test_counting_and_old_reasoning_have_a_bound_too(message, task):
    with pytest.raises(PromptTooLong, match=r"at least 2\d{5} tokens"):
        Model("", limit=4096).prepare(message, user("Hi"), task=task)


def test_a_completion_has_no_template_and_one_bos(vocabulary):
    llama = Model(source(kit.LLAMA), replace(vocabulary("llama-bpe"), adds_bos=True))
    for prompt in ("Once", "<|begin_of_text|>Once"):
        assert llama.prompt(task="complete", prompt=prompt) == "<|begin_of_text|>Once"
    assert llama.answer("<think> upon", task="complete", prompt="Once") == ("", "<think> upon", [])


def test_a_suffix_needs_a_model_that_fills_gaps():
    plain = kit.bytewise("<|a|><|b|><|c|>")
    coder = Model(None, replace(plain, infill=tuple(plain.controls[f"<|{c}|>"] for c in "abc")))
    assert coder.prompt(task="complete", prompt="x = ", suffix="\ny") == "<|a|>x = <|b|>\ny<|c|>"
    with pytest.raises(Unsupported):
        Model(None, plain).prepare(task="complete", prompt="x = ", suffix="\ny")
