import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.deltas import Text
from engine.inference.formats.dialects import DIALECTS
from engine.inference.formats.framings import FRAMINGS
from engine.inference.formats.parser import Syntax
from engine.inference.formats.reply import Reply, Spelling
from tests.inference.formats import kit
from tests.inference.formats.kit import ARGUMENTS, CLOCK, WEATHER, model, summary

TOOLS = {"tools": (WEATHER, CLOCK)}
TIME = '<tool_call>\n{"name": "get_time", "arguments": {}}\n</tool_call>'
XML = "<tool_call>\n<function=get_weather>\n<parameter=city>\n{}\n</parameter>\n</function>\n</tool_call>"


@pytest.mark.parametrize("name", kit.FAMILIES)
def test_a_call_is_read_as_its_template_writes_it(name):
    awkward = '42 "a" <b> {c} </tool_call>'
    # LFM's template does not escape its strings.
    arguments = ARGUMENTS | {"city": awkward if name.startswith("LFM") else awkward + "\n  \\n"}
    text = model(name).own_call(arguments)
    assert model(name).answer(text, reasoning="none", **TOOLS) == ("", "", [("get_weather", arguments)])


@pytest.mark.parametrize("name", kit.FAMILIES)
def test_a_call_that_was_cut_off_is_never_delivered(name):
    text = model(name).own_call({"city": "Bern"})
    for length in range(text.index("get_weather") + 11, text.index("Bern") + 5):
        assert model(name).answer(text[:length], truncated=True, reasoning="none", **TOOLS) == ("", "", [])


def test_two_calls_have_distinct_ids():
    qwen = model(kit.QWEN)
    reply = qwen.prepare(**TOOLS).reply
    first, second = (delta for token in qwen.tokens(f"{TIME}\n{TIME}") for delta in reply.feed(token))
    assert first.call.id != second.call.id
    assert reply.called


def test_a_call_inside_reasoning_is_no_call():
    assert model(kit.QWEN).answer(f"<think>maybe {TIME}</think>Hi", **TOOLS) == (f"maybe {TIME}", "Hi", [])
    assert model(kit.QWEN).answer(f"<think>maybe {TIME}", truncated=True, **TOOLS)[2] == []


def test_a_model_may_end_its_turn_on_a_call_without_closing_its_reasoning():
    text = "Look it up.\n" + XML.format("Bern")
    assert model(kit.QWEN_XML).answer(text, **TOOLS) == (
        "Look it up.",
        "",
        [("get_weather", {"city": "Bern"})],
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (kit.QWEN, "<think>\nHm.\n</think>\n\nHi"),
        (kit.QWEN_XML, "Hm.\n</think>\n\nHi"),
        (kit.GEMMA, "<|channel>thought\nHm.\n<channel|>Hi"),
        (
            kit.GPT_OSS,
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Hi",
        ),
        ("Kimi-K3", "Hm.<|close|>think<|sep|><|open|>response<|sep|>Hi<|close|>response<|sep|>"),
        ("mistralai-Ministral-3-14B-Reasoning-2512", "[THINK]Hm.[/THINK]Hi"),
        ("muse-glimmer", " to=self<|message|>Hm.<|eom|><|start|>assistant to=user<|message|>Hi"),
        ("upstage-Solar-Open-100B", "<|think|>Hm.<|end|><|begin|>assistant<|content|>Hi"),
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(name, text):
    assert model(name).answer(text, reasoning="high") == ("Hm.", "Hi", [])


def test_reasoning_tokens_are_counted():
    qwen = model(kit.QWEN_XML)
    reply = qwen.prepare().reply
    for token in qwen.tokens("abc</think>Hello"):
        reply.feed(token)
    assert reply.reasoning_tokens == len("abc</think>")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (kit.QWEN, "  Use <think> tags. 1 < 2 <tool\n"),
        (kit.QWEN, "<tool_call>not JSON</tool_call>"),
        (kit.QWEN, '<tool_call>{"name": "get_time", "arguments": {"a": NaN}}</tool_call>'),
        (kit.QWEN, '<tool_call>{"name": "get_time", "arguments": {"a": ' + "[" * 5000),
        (kit.LLAMA, '{"name": "Ana", "age": 3} is a dict'),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_no_call_stays_text(name, text):
    assert model(name).answer(text, **TOOLS) == ("", text, [])


def test_an_answer_in_json_that_is_cut_off_keeps_its_text():
    assert model(kit.LLAMA).answer('{"age": [1, 2', truncated=True, **TOOLS)[1] == '{"age": [1, 2'


def test_without_tools_nothing_is_a_call():
    assert model(kit.QWEN).answer(TIME) == ("", TIME, [])


@pytest.mark.parametrize(
    "value", ["007", "true", "  a\n\n", "x </parameter> y", "<a>\n</function>\n</a>", ""]
)
def test_a_raw_string_arrives_exactly(value):
    assert model("Qwen3-Coder").answer(XML.format(value), **TOOLS)[2] == [("get_weather", {"city": value})]


def test_a_byte_a_token_gives_whole_characters():
    assert model(kit.QWEN).answer("거북이👍") == ("", "거북이👍", [])
    assert model(kit.QWEN).answer("a<|im_start|>b")[1] == "ab"


def test_text_is_sent_as_soon_as_it_is_certain():
    reply = model(kit.QWEN).prepare(**TOOLS).reply
    assert [reply.feed(byte) for byte in b"a<b"] == [[Text(text="a")], [], [Text(text="<b")]]


def test_a_stop_string_ends_the_text_before_it():
    reply = model(kit.QWEN).prepare(stop=("O P Q", "")).reply
    deltas = [delta for byte in b"O P M N O P Q" for delta in reply.feed(byte)]
    assert (reply.done, reply.stop) == (True, "O P Q")
    assert summary(deltas + reply.finish(False))[1] == "O P M N "


def test_a_stop_string_spares_reasoning_and_its_unfinished_start_is_kept():
    assert model(kit.QWEN).answer("<think>O P Q</think>N O P", stop=("O P Q",)) == ("O P Q", "N O P", [])


@settings(max_examples=600)
@given(st.sampled_from(list(DIALECTS.values())), st.sampled_from(list(FRAMINGS.values())), st.data())
def test_any_reply_reads_the_same_however_it_is_cut(dialect, framing, data):
    fields = [*vars(dialect).values(), *vars(dialect.arguments).values(), *vars(framing).values()]
    words = [word for word in fields if isinstance(word, str) and word] + list("{}[]():,'\" \n\\1é")
    words += ["get_weather", "city", '{"name": "get_time", "arguments": {}}', '{"city": "\\ud83d"}']
    text = "".join(data.draw(st.lists(st.sampled_from(words), max_size=30))).encode()
    syntax = Syntax(framing, data.draw(st.sampled_from(["start", "thought"])), dialect, {"get_weather": {}})
    truncated = data.draw(st.booleans())

    def read(pieces):
        reply = Reply(Spelling(pieces), syntax, ["1é", "é:"])
        return summary(
            [d for token in range(len(pieces)) for d in reply.feed(token)] + reply.finish(truncated)
        )

    assert read([text]) == read([bytes([byte]) for byte in text])


def test_the_scoring_adapter_runs_the_parser():
    case = {"model": "meta-llama/Llama-4-Scout", "generation_prompt": "", "truncated": False}
    case |= {"tools": [{"function": CLOCK.model_dump()}], "chunks": ["[get_ti", "me(zone='UTC', dst=True)]"]}
    script = Path(__file__).parents[3] / "benchmarks" / "parse_replies.py"
    answer = json.loads(subprocess.check_output([sys.executable, script], input=json.dumps(case).encode()))
    assert answer["tool_calls"] == [{"name": "get_time", "arguments": '{"zone": "UTC", "dst": true}'}]
