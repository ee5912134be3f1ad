"""Measures constrained decoding on the real worker with SmolLM2, which was never trained to call tools.

python benchmarks/forced_calls.py calls [TEMPERATURE]    how many of 100 required calls are valid
python benchmarks/forced_calls.py speed                  tokens a second with and without a schema
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import jsonschema

from engine.core.deltas import Call, Finished, Logprobs
from engine.core.messages import Message, Tool
from engine.core.request import Request, Sampling
from engine.inference.local import LocalModel

MODEL = Path(__file__).parents[1] / ".venv" / "assets" / "models" / "SmolLM2-135M-Instruct.gguf"
TEXT = {"type": "string"}
PARAMETERS: dict[str, dict[str, object]] = {
    "get_weather": {"city": TEXT, "unit": {"enum": ["celsius", "fahrenheit"]}},
    "send_email": {"to": {"type": "array", "items": TEXT}, "subject": TEXT, "body": TEXT},
    "write_file": {"path": TEXT, "content": TEXT},
    "set_timer": {"minutes": {"type": "number"}, "repeat": {"type": "boolean"}},
    "search": {"query": TEXT, "limit": {"type": "integer", "minimum": 1, "maximum": 20}},
}
SCHEMAS = {name: {"type": "object", "properties": p, "required": [*p]} for name, p in PARAMETERS.items()}
TOOLS = tuple(
    Tool(name=name, description=name.replace("_", " "), parameters=s) for name, s in SCHEMAS.items()
)
PLACES = "Paris", "Lagos", "Zürich", "Lima", "Seoul", "Oslo", "Cairo", "Perth", "Quito", "Pune"
ASKS = (
    "What is the weather in {}?",
    "Email Ana and Bo that I have landed in {}.",
    "Write a poem about {} to poem.txt.",
    "Remind me in ten minutes to call {}.",
    "Find three good restaurants in {}.",
    "Tell me about the history of {}.",
    "Hello from {}!",
    "Save a Python script that prints the time in {}.",
    "Is it raining in {}, and how far is it from London?",
    "{}",
)
QUESTIONS = [(Message(role="user", content=(ask.format(place),)),) for place in PLACES for ask in ASKS]


async def is_valid(model: LocalModel, number: int, temperature: float | None) -> bool:
    sampling = Sampling(seed=number, temperature=temperature)
    request = Request(
        messages=QUESTIONS[number], tools=TOOLS, tool_choice="required", sampling=sampling, max_tokens=1024
    )
    *deltas, last = [delta async for delta in model.stream(request)]
    calls = [delta.call for delta in deltas if isinstance(delta, Call)]
    for call in calls:
        jsonschema.validate(json.loads(call.arguments), SCHEMAS[call.name])
    return bool(calls) and isinstance(last, Finished) and last.reason == "tool_calls"


async def timed(model: LocalModel, request: Request) -> tuple[int, float]:
    """The tokens after the first, and the seconds that they took."""
    times = [time.perf_counter() async for delta in model.stream(request) if isinstance(delta, Logprobs)]
    return len(times) - 1, times[-1] - times[0]


async def speed(model: LocalModel) -> None:
    totals = {"constrained": [0.0, 0.0], "free": [0.0, 0.0]}
    for number, messages in enumerate(QUESTIONS[:30]):
        sampling = Sampling(seed=number, ignore_eos=True)
        request = Request(messages=messages, sampling=sampling, max_tokens=64, logprobs=0)
        bound = await timed(model, request.model_copy(update={"response_schema": SCHEMAS["send_email"]}))
        free = await timed(model, request.model_copy(update={"max_tokens": bound[0] + 1}))
        for total, (tokens, seconds) in zip(totals.values(), (bound, free), strict=True):
            total[:] = total[0] + tokens, total[1] + seconds
    for name, (count, seconds) in totals.items():
        print(f"{name}: {count / seconds:.1f} tokens a second over {count:.0f} tokens")


async def main(what: str, temperature: str = "") -> None:
    model = await LocalModel.start("SmolLM2", MODEL)
    try:
        if what == "speed":
            await speed(model)
        else:
            heat = float(temperature) if temperature else None
            results = await asyncio.gather(*(is_valid(model, n, heat) for n in range(len(QUESTIONS))))
            print(f"{sum(results)} of {len(results)} valid")
    finally:
        await model.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
