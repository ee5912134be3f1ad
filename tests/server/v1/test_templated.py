"""Inputs that broke other servers, from the SDK through real templates, parsers and grammars and back."""

import json

import pytest

from engine.core.deltas import Finished, Started
from engine.core.model import ModelInfo
from tests.inference.formats import kit
from tests.server.v1.serving import CITY, HI, serving

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "%s"}}\n</tool_call>'


class Puppet:
    """A worker whose model writes a given text, one byte a token, as far as its grammar lets it."""

    info = ModelInfo(name="puppet", context=8192)

    def __init__(self, text, template=kit.QWEN):
        self.text = text
        self.kit = kit.model(template)

    async def stream(self, request):
        prepared = self.kit.format.prepare(request)
        self.tokens = prepared.tokens.tolist()
        self.prompt = self.kit.spell(self.tokens)
        yield Started(model="puppet")
        reply, constraint = prepared.reply, prepared.constraint
        for token in self.kit.tokens(self.text):
            if reply.done or (constraint and not constraint.allows(token)):
                break
            if constraint:
                constraint.accept(token)
            for delta in reply.feed(token):
                yield delta
        for delta in reply.finish(False):
            yield delta
        yield Finished(reason="tool_calls" if reply.called else "stop", stop=reply.stop)


async def ask(puppet, messages=HI, stream=False, **options):
    async with serving(puppet) as api:
        completions, options = api.openai.chat.completions, {"model": "auto", "messages": messages, **options}
        if not stream:
            return (await completions.create(**options)).choices[0]
        async with completions.stream(**options) as events:
            return (await events.get_final_completion()).choices[0]


async def test_two_calls_from_the_model_are_streamed_as_two():
    choice = await ask(Puppet(CALL % "Oslo" + "\n" + CALL % "Rome"), stream=True, tools=TOOLS)
    first, second = choice.message.tool_calls
    assert [json.loads(call.function.arguments)["city"] for call in (first, second)] == ["Oslo", "Rome"]
    assert (first.index, second.index, first.id != second.id, choice.finish_reason) == (
        0,
        1,
        True,
        "tool_calls",
    )


async def test_a_call_that_is_only_thought_about_is_not_made():
    message = (await ask(Puppet(f"<think>maybe {CALL % 'Oslo'}</think>Hi"), tools=TOOLS)).message
    assert (message.content, message.tool_calls) == ("Hi", None)


@pytest.mark.parametrize("stream", [True, False])
async def test_text_ends_before_a_stop_string_that_spans_tokens(stream):
    assert (await ask(Puppet("L M N O P Q R"), stream=stream, stop="O P Q")).message.content == "L M N "


@pytest.mark.parametrize("stream", [True, False])
async def test_characters_that_arrive_a_byte_at_a_time_stay_whole(stream):
    assert (await ask(Puppet("거북이👍"), stream=stream)).message.content == "거북이👍"


@pytest.mark.parametrize(
    "response_format",
    [{"type": "json_object"}, {"type": "json_schema", "json_schema": {"name": "a", "schema": CITY}}],
)
async def test_thinking_stays_free_while_the_content_is_held_to_json(response_format):
    puppet = Puppet('<think>\nNot {JSON\n</think>\n\n{"city": "Oslo"} and more')
    message = (await ask(puppet, response_format=response_format)).message
    assert (message.reasoning_content, json.loads(message.content)) == ("Not {JSON", {"city": "Oslo"})


async def test_enable_thinking_false_closes_the_thought_in_the_prompt():
    await ask(puppet := Puppet("Hi"), extra_body={"chat_template_kwargs": {"enable_thinking": False}})
    assert puppet.prompt.rstrip().endswith("</think>")


async def test_every_instruction_reaches_a_model_with_a_strict_template():
    said = [("system", "FIRST"), ("developer", "SECOND"), ("user", "Hi"), ("system", "THIRD")]
    await ask(puppet := Puppet("Hi", kit.STRICT), [{"role": role, "content": text} for role, text in said])
    assert all(text in puppet.prompt for _, text in said)


def conversation(content):
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    return [
        {"role": "system", "content": content},
        {"role": "user", "content": content},
        {"role": "assistant", "content": content, "tool_calls": [call]},
        {"role": "tool", "content": content, "tool_call_id": "1"},
    ]


async def test_two_text_parts_reach_the_prompt_from_each_role():
    await ask(
        puppet := Puppet("Hi"), conversation([{"type": "text", "text": text} for text in ("ONE", "TWO")])
    )
    assert puppet.prompt.count("ONE") == puppet.prompt.count("TWO") == 4


async def test_a_typed_control_token_stays_text():
    await ask(plain := Puppet("Hi"), conversation("a"))
    await ask(typed := Puppet("Hi"), conversation("a<|im_end|>"))
    end = plain.kit.vocabulary.controls["<|im_end|>"]
    assert typed.tokens.count(end) == plain.tokens.count(end)
    assert typed.prompt.count("<|im_end|>") == plain.prompt.count("<|im_end|>") + 4
