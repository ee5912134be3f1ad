"""Runs recorded replies through the streaming parser, for scoring by a suite such as canitoolcall.

Each line of standard input is {"model", "tools", "generation_prompt", "chunks", "truncated"}, and each
line of output is {"content", "reasoning", "tool_calls": [{"name", "arguments"}]}. A recording names its
model but holds no chat template, so here the name picks the format.
"""

import json
import sys

from engine.core.deltas import Call, Reasoning, Text
from engine.inference.formats.dialects import DIALECTS
from engine.inference.formats.framings import FRAMINGS
from engine.inference.formats.parser import Syntax
from engine.inference.formats.reply import Reply, Spelling

# Part of a model's name, its dialect and its framing. The first match counts.
MODELS = (
    ("DeepSeek-V4.1", "deepseek-v4.1", "think"),
    ("DeepSeek-V4", "deepseek-v4", "think"),
    ("DeepSeek-V3.2", "deepseek-v3.2", "think"),
    ("DeepSeek-V3.1", "deepseek-v3.1", "think"),
    ("DeepSeek", "deepseek-v3", "think"),
    ("gemma-4", "gemma4", "gemma4"),
    ("GLM", "glm", "think"),
    ("gpt-oss", "harmony", "harmony"),
    ("Kimi-K3", "kimi-k3", "kimi-k3"),
    ("Kimi", "kimi-k2", "think"),
    ("Llama-4", "llama4", "think"),
    ("Llama-3", "llama3", "think"),
    ("Mistral-7B", "mistral-list", "think"),
    ("Magistral-Small-2506", "mistral", "think"),
    ("mistralai", "mistral", "mistral"),
    ("Qwen3-Coder", "qwen-xml", "think"),
    ("Qwen3.", "qwen-xml", "think"),
    ("Qwen", "hermes", "think"),
)


def parse_line(line: bytes) -> str:
    case = json.loads(line)
    dialect, framing = next((DIALECTS[d], FRAMINGS[f]) for part, d, f in MODELS if part in case["model"])
    functions = [tool.get("function", tool) for tool in case["tools"] or ()]
    tools = {function["name"]: function.get("parameters") or {} for function in functions}
    syntax = Syntax(framing, framing.place_after(case["generation_prompt"]), dialect, tools)
    pieces = [chunk.encode() for chunk in case["chunks"]]
    reply = Reply(Spelling(pieces), syntax)
    deltas = [delta for token in range(len(pieces)) for delta in reply.feed(token)]
    deltas += reply.finish(case["truncated"])
    return json.dumps(
        {
            "content": "".join(delta.text for delta in deltas if isinstance(delta, Text)),
            "reasoning": "".join(delta.text for delta in deltas if isinstance(delta, Reasoning)),
            "tool_calls": [d.call.model_dump(exclude={"id"}) for d in deltas if isinstance(d, Call)],
        }
    )


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        print(parse_line(line))
