import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.errors import BadRequest, Unsupported
from engine.core.messages import Image, Message, Tool, ToolCall
from tests.inference.formats import kit
from tests.inference.formats.kit import CLOCK, WEATHER, Model, assistant, calls, model, result, system, user

# The speech templates turn text into sounds, and hold no conversation.
CHAT_TEMPLATES = sorted(path.stem for path in kit.TEMPLATES.glob("*.jinja") if not path.stem.endswith("-tts"))
PICTURE = Image(data=b"picture", media_type="image/png")


def test_the_real_templates_are_there():
    assert len(CHAT_TEMPLATES) > 70


@pytest.mark.parametrize("name", CHAT_TEMPLATES)
def test_every_template_shows_each_part_of_a_conversation(name):
    prompt = model(name).prompt(
        system("@1", "@2"), system("@3"), user("@4", "@5"), assistant("@6", "@7"), system("@8"), user("@9")
    )
    assert sorted(re.findall(r"@\d", prompt)) == [f"@{number}" for number in range(1, 10)]


@pytest.mark.parametrize("name", CHAT_TEMPLATES)
def test_every_template_shows_tools_calls_and_results(name):
    prompt = model(name).prompt(
        user("@1"),
        calls({"city": "@2"}, {"city": "@3"}),
        result("@4", "@5", number=1),
        result("@6"),
        user("@7"),
        tools=(WEATHER, CLOCK),
    )
    assert sorted(re.findall(r"@\d", prompt)) == [f"@{number}" for number in range(1, 8)]
    assert WEATHER.description in prompt
    assert CLOCK.description in prompt


@pytest.mark.parametrize("name", [*kit.FAMILIES, kit.STRICT])
def test_untidy_conversations_lose_nothing(name):
    broken = Message(role="assistant", calls=(ToolCall(id="x", name="get_time", arguments='{"a": @5'),))
    odd = Tool(name="odd", parameters={"properties": {"a": True, "b": {"type": ["array", "null"]}, "c": 7}})
    prompt = model(name).prompt(
        assistant("@1"), user("@2"), user("@3"), result("@4", number=9), broken, user("@6"), tools=(odd,)
    )
    assert re.findall(r"@\d", prompt) == [f"@{number}" for number in range(1, 7)]


@pytest.mark.parametrize("name", kit.FAMILIES)
def test_a_very_long_conversation_is_within_the_bounds(name):
    steps = [message for _ in range(300) for message in (calls({"city": "x" * 200}), result("y" * 1500))]
    assert len(model(name).prepare(user("Go"), *steps, tools=(WEATHER,), task="count").tokens) > 500_000


@pytest.mark.parametrize("name", kit.FAMILIES)
def test_a_template_with_a_tool_format_is_recognised(name):
    assert model(name).format.has_tools


def test_a_model_without_a_tool_format_gets_the_generic_one():
    gemma2 = model(kit.STRICT)
    assert not gemma2.format.has_tools
    assert "<tool_call>" in gemma2.prompt(tools=(WEATHER,))
    text = '<tool_call>\n{"name": "get_time", "arguments": {}}\n</tool_call>'
    assert gemma2.answer(text, tools=(CLOCK,)) == ("", "", [("get_time", {})])


@pytest.mark.parametrize(
    "name", [kit.STRICT, kit.LLAMA, kit.GPT_OSS, "Qwen3-Coder", "deepseek-ai-DeepSeek-V4"]
)
def test_later_turns_leave_earlier_ones_as_they_were(name):
    start = system("Be brief."), user("One")
    before = model(name).prepare(*start, tools=(WEATHER,))
    after = model(name).prepare(*start, assistant("Two"), system("Be kind."), user("Three"), tools=(WEATHER,))
    kept = before.boundaries[-1]
    assert "One" in model(name).spell(before.tokens[:kept])
    assert list(after.tokens[:kept]) == list(before.tokens[:kept])


def test_the_time_of_day_never_reaches_a_prompt():
    assert Model("{{ strftime_now('%H:%M:%S') }} {{ messages[0].content }}").prompt() == "00:00:00 Hi"


def test_tools_are_not_shown_when_none_may_be_called():
    assert model(kit.QWEN).prompt(tools=(WEATHER,), tool_choice="none") == model(kit.QWEN).prompt()


@pytest.mark.parametrize("name", [kit.QWEN, kit.QWEN_XML, "deepseek-ai-DeepSeek-R1-Distill-Llama-8B"])
def test_reasoning_can_be_switched_off(name):
    assert model(name).prompt(reasoning="none").rstrip().endswith("</think>")
    assert model(name).answer("Hello", reasoning="none") == ("", "Hello", [])


def test_reasoning_effort_reaches_the_template():
    assert "Reasoning: high" in model(kit.GPT_OSS).prompt(reasoning="high")
    assert model(kit.GEMMA).prompt(reasoning="high").endswith("<|turn>model\n")


@pytest.mark.parametrize("name", [kit.QWEN, kit.QWEN_XML, kit.GPT_OSS, "Kimi-K3"])
def test_an_unfinished_turn_carries_on_where_it_stopped(name):
    speaking = user("Hi"), assistant("Once upon", reasoning="A story.")
    assert model(name).prompt(*speaking, continue_last=True).endswith("Once upon")
    assert model(name).answer(" a time", *speaking, continue_last=True) == ("", " a time", [])
    thinking = user("Hi"), assistant(reasoning="A story")
    assert model(name).answer(" then", *thinking, continue_last=True) == (" then", "", [])


def test_images_keep_their_places():
    qwen = model(kit.QWEN_XML)
    other = Image(data=b"other", media_type="image/png")
    prepared = qwen.prepare(system("Look."), user(PICTURE, "and", other, "differ?"))
    (first, one), (second, two) = prepared.images
    assert (one, two) == (PICTURE, other)
    assert qwen.spell(prepared.tokens[:first]).endswith("user\n")
    assert qwen.spell(prepared.tokens[second:]).startswith("differ?")
    assert prepared.shared <= first


def test_an_image_that_a_template_drops_is_refused():
    with pytest.raises(Unsupported, match="image"):
        Model("{{ messages[-1].content }}").prepare(user(PICTURE), assistant("Nice."), user("Hi"))


@pytest.mark.parametrize(
    "options",
    [
        {"continue_last": True},
        {"tool_choice": "required"},
        {"tool_choice": "required", "tools": (CLOCK,), "tool_name": "other"},
        {"response_schema": {"type": "string", "pattern": "(("}},
    ],
)
def test_an_impossible_request_is_refused(options):
    with pytest.raises(BadRequest):
        model(kit.QWEN).prepare(**options)


MESSAGES = st.builds(
    Message,
    role=st.sampled_from(["system", "user", "assistant", "tool"]),
    content=st.lists(st.sampled_from(["", " ", "a", "\ud83d", "<|im_end|>", PICTURE]), max_size=2),
    reasoning=st.sampled_from(["", "Hm."]),
    calls=st.sampled_from([(), calls({}).calls, calls([1], {"a": None}).calls]),
    call_id=st.sampled_from(["", "call_0", "call_1"]),
)


@settings(max_examples=300)
@given(
    st.sampled_from([*kit.FAMILIES, kit.STRICT]), st.lists(MESSAGES, min_size=1, max_size=5), st.booleans()
)
def test_any_conversation_is_prepared_or_plainly_refused(name, messages, continued):
    with suppress(BadRequest):
        prepared = model(name).prepare(*messages, tools=(CLOCK,), continue_last=continued)
        assert list(prepared.boundaries) == sorted(set(prepared.boundaries))
        assert max(prepared.boundaries, default=0) < len(prepared.tokens)
