"""Builds requests, and plays a model that writes a given text."""

import json
import re
from functools import cache

import numpy as np

from engine.core.deltas import Call, Reasoning, Text
from engine.core.messages import Message, Tool, ToolCall
from engine.core.request import Request
from engine.inference.formats import ChatFormat
from engine.inference.vocabulary import Vocabulary
from tests.conftest import ASSETS

TEMPLATES = ASSETS / "llama.cpp" / "templates"
QWEN, QWEN_XML = "Qwen-Qwen3-0.6B", "Qwen3.5-4B"
GEMMA, GPT_OSS, LLAMA = "google-gemma-4-31B-it", "openai-gpt-oss-120b", "meta-llama-Llama-3.3-70B-Instruct"
STRICT = "google-gemma-2-2b-it"
FAMILIES = [
    *(QWEN, QWEN_XML, GEMMA, GPT_OSS, LLAMA, "GLM-4.6", "GLM-4.7-Flash", "Kimi-K2-Thinking", "Kimi-K3"),
    *("Mistral-Small-3.2-24B-Instruct-2506", "mistralai-Mistral-Nemo-Instruct-2407", "MiniMax-M2"),
    *(
        "mistralai-Ministral-3-14B-Reasoning-2512",
        "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B",
        "LFM2.5-8B-A1B",
    ),
    *(
        "deepseek-ai-DeepSeek-V3.1",
        "deepseek-ai-DeepSeek-V3.2",
        "deepseek-ai-DeepSeek-V4",
        "ByteDance-Seed-OSS",
    ),
    *(
        "NVIDIA-Nemotron-Nano-v2",
        "meetkai-functionary-medium-v3.1",
        "unsloth-Apriel-1.5",
        "GigaChat3.1-10B-A1.8B",
    ),
]
END = 256

WEATHER = Tool(
    name="get_weather",
    description="Look up the forecast.",
    parameters={
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where."},
            "days": {"type": "integer", "minimum": 1, "maximum": 9, "description": "How far ahead."},
            "unit": {"type": "string", "enum": ["c", "f"], "description": "The scale."},
            "extras": {
                "type": "object",
                "description": "More.",
                "properties": {
                    "wind": {"type": "boolean"},
                    "at": {"type": "array", "items": {"type": "number"}},
                },
            },
        },
        "required": ["city"],
    },
)
CLOCK = Tool(name="get_time", description="Tell the time.", parameters={"type": "object", "properties": {}})
ARGUMENTS = {"unit": "c", "city": "Zürich 42", "extras": {"wind": True, "at": [1.5, 2]}, "days": 3}


def source(name):
    return (TEMPLATES / f"{name}.jinja").read_text(encoding="utf-8")


def bytewise(template):
    """A vocabulary of single bytes, plus a control token for each `<|mark|>` or `[MARK]` in a template."""
    marks = sorted(set(re.findall(r"<[|｜][\w▁\"]+[|｜]?>|<\w+\|>|<\w+_of_turn>|\[/?[A-Z_]{4,}\]", template)))
    controls = {mark: END + index for index, mark in enumerate(["<END>", "<BOS>", *marks])}
    return Vocabulary(
        pieces=[*(bytes([byte]) for byte in range(256)), *(mark.encode() for mark in controls)],
        controls=controls,
        markers={},
        ends=frozenset([END]),
        bos=END + 1,
        eos=END,
        adds_bos=False,
        infill=None,
        strips=frozenset(),
        encode=lambda text: np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int32),
    )


class Model:
    def __init__(self, template, vocabulary=None, limit=1_000_000):
        self.vocabulary = vocabulary or bytewise(template)
        self.format = ChatFormat(template, self.vocabulary, limit)

    def prepare(self, *messages, **options):
        return self.format.prepare(Request(messages=messages or (user("Hi"),), **options))

    def spell(self, tokens):
        return b"".join(self.vocabulary.pieces[token] for token in tokens).decode()

    def prompt(self, *messages, **options):
        return self.spell(self.prepare(*messages, **options).tokens)

    def tokens(self, text):
        controls = self.vocabulary.controls
        parts = re.split(f"({'|'.join(map(re.escape, controls))})", text)
        runs = [[controls[part]] if part in controls else self.vocabulary.encode(part) for part in parts]
        return [int(token) for run in runs for token in run]

    def answer(self, text, *messages, truncated=False, **options):
        reply = self.prepare(*messages, **options).reply
        deltas = [delta for token in self.tokens(text) if not reply.done for delta in reply.feed(token)]
        return summary(deltas + reply.finish(truncated))

    def may_write(self, text, *messages, **options):
        constraint = self.prepare(*messages, **options).constraint
        for token in [*self.tokens(text), min(self.vocabulary.ends)]:
            if not constraint.allows(token):
                return False
            constraint.accept(token)
        return True

    def own_call(self, arguments):
        """A call to the weather tool as the template writes it, and so as the model learnt it."""
        turn = self.prompt(user("Hi"), calls(arguments), result("~"), tools=(WEATHER,), reasoning="none")
        turn = turn[turn.rindex("Hi") : turn.rindex("~")]
        start = re.search(
            r"<tool_calls?>|<\|tool_call|<｜tool▁calls|<｜DSML|\[TOOL_CALLS|<\w+:tool_call|<TOOLCALL"
            r"|<function=| to=functions|<\|close\|>response|<\|function_call|\{\"name",
            turn,
        )
        end = r"<END>|<\|(im_end|end_of_msg|call|eot_id|eom_id|observation|end|message_sep)\|>"
        end += r"|<\|tool_response>"
        return re.split(end + r"|<｜end▁of|\[e~\[|<seed:eos>|<SPECIAL_12>", turn[start.start() :])[0]


@cache
def model(name):
    return Model(source(name))


def summary(deltas):
    """The reasoning, the text and the calls."""
    return (
        "".join(delta.text for delta in deltas if isinstance(delta, Reasoning)),
        "".join(delta.text for delta in deltas if isinstance(delta, Text)),
        [(delta.call.name, json.loads(delta.call.arguments)) for delta in deltas if isinstance(delta, Call)],
    )


def system(*content):
    return Message(role="system", content=content)


def user(*content):
    return Message(role="user", content=content)


def assistant(*content, reasoning=""):
    return Message(role="assistant", content=content, reasoning=reasoning)


def calls(*arguments):
    made = [
        ToolCall(id=f"call_{n}", name=WEATHER.name, arguments=json.dumps(a)) for n, a in enumerate(arguments)
    ]
    return Message(role="assistant", calls=made)


def result(*content, number=0):
    return Message(role="tool", content=content, call_id=f"call_{number}")
