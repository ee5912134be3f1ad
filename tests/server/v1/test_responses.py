import openai
import pytest

from engine.core.deltas import Call, Finished, Logprob, Logprobs, Reasoning, Usage
from engine.core.errors import PeerLost
from engine.core.messages import Image, Message, ToolCall
from tests.server.v1.serving import CITY, HI, TWO_CALLS

WEATHER = {"type": "function", "name": "weather", "parameters": CITY, "strict": False}
PATCH = {
    "type": "custom",
    "name": "patch",
    "format": {"type": "grammar", "syntax": "lark", "definition": "start: X"},
}
CALENDAR = {"type": "namespace", "name": "mcp__calendar", "description": "", "tools": [WEATHER]}


async def create(api, items="Hi", **options):
    return await api.openai.responses.create(model="auto", input=items, **options)


async def events(api, **options):
    return [event async for event in await create(api, stream=True, **options)]


async def test_a_codex_request_is_accepted_with_what_does_not_apply_left_out(api, model):
    response = await create(
        api,
        [{"role": "developer", "content": "Sandbox on."}, {"type": "message", **HI[0]}],
        instructions="Be brief.",
        tools=[WEATHER, {"type": "web_search"}, {"type": "from_the_future"}],
        include=["reasoning.encrypted_content"],
        reasoning={"effort": "low", "summary": "auto"},
        store=False,
        prompt_cache_key="chat-1",
    )
    request = model.requests[0]
    assert [(it.role, it.text) for it in request.messages] == [
        ("system", "Be brief."),
        ("system", "Sandbox on."),
        ("user", "Hi"),
    ]
    assert [tool.name for tool in request.tools] == [tool.name for tool in response.tools] == ["weather"]
    assert (request.reasoning, response.output_text, response.status) == ("low", "You said: Hi", "completed")


async def test_events_are_numbered_and_add_up_to_the_response(api, model):
    finished = Finished(reason="tool_calls", usage=Usage(prompt_tokens=30, cached_tokens=20))
    model.replies.append([Reasoning(text="Hmm"), "On ", "it.", *TWO_CALLS, finished])
    stream = await events(api, tools=[WEATHER])
    response = stream[-1].response
    assert [event.sequence_number for event in stream] == list(range(len(stream)))
    assert (stream[0].type, stream[-1].type) == ("response.created", "response.completed")
    assert [event.item for event in stream if event.type == "response.output_item.done"] == response.output
    assert [item.type for item in response.output] == [
        "reasoning",
        "message",
        "function_call",
        "function_call",
    ]
    assert [event.delta for event in stream if event.type == "response.output_text.delta"] == ["On ", "it."]
    assert len({item.id for item in response.output}) == 4
    assert response.usage.input_tokens_details.cached_tokens == 20


async def test_output_items_sent_back_become_one_assistant_turn(api, model):
    model.replies.append([Reasoning(text="Both."), "On it.", *TWO_CALLS])
    async with api.openai.responses.stream(model="auto", input="Hi", tools=[WEATHER]) as stream:
        output = (await stream.get_final_response()).output
    picture = {"type": "input_image", "image_url": "data:image/png;base64,AQID"}
    results = [
        {"type": "function_call_output", "call_id": "call_1", "output": "Rain"},
        {"type": "function_call_output", "call_id": "call_2", "output": [picture]},
    ]
    await create(api, [*HI, *output, *results])
    assert model.requests[1].messages[1:] == (
        Message(
            role="assistant", content=("On it.",), reasoning="Both.", calls=tuple(it.call for it in TWO_CALLS)
        ),
        Message(role="tool", content=("Rain",), call_id="call_1"),
        Message(role="tool", content=(Image(data=b"\1\2\3", media_type="image/png"),), call_id="call_2"),
    )


async def test_free_text_and_namespaced_tools_are_functions_to_the_model_only(api, model):
    calls = (
        ToolCall(id="1", name="patch", arguments='{"input":"*** Begin\\n"}'),
        ToolCall(id="2", name="mcp__calendar__weather", arguments="{}"),
    )
    model.replies.append([Call(call=call) for call in calls])
    patch, weather = (await events(api, tools=[PATCH, CALENDAR]))[-1].response.output
    assert [tool.name for tool in model.requests[0].tools] == [call.name for call in calls]
    assert "start: X" in model.requests[0].tools[0].description
    assert (patch.type, patch.input) == ("custom_tool_call", "*** Begin\n")
    assert (weather.namespace, weather.name) == ("mcp__calendar", "weather")
    await create(api, [*HI, patch, weather])
    assert model.requests[1].messages[1].calls == calls


async def test_an_answer_that_hits_the_limit_is_incomplete(api, model):
    model.replies.append(["Hel", Finished(reason="length")])
    last = (await events(api, max_output_tokens=1))[-1]
    assert (last.type, last.response.incomplete_details.reason) == (
        "response.incomplete",
        "max_output_tokens",
    )
    assert (last.response.output[0].status, model.requests[0].max_tokens) == ("incomplete", 1)


async def test_a_failure_in_mid_answer_ends_with_response_failed(api, model):
    model.replies.append(["Hel", PeerLost("The laptop went away.")])
    last = (await events(api))[-1]
    assert (last.type, last.response.error.message) == ("response.failed", "The laptop went away.")


async def test_format_tool_choice_and_logprobs_reach_the_model(api, model):
    model.replies.append([Logprobs(chosen=Logprob(piece=b"Hi", logprob=-1)), "Hi"])
    response = await create(
        api,
        tools=[WEATHER],
        tool_choice={"type": "function", "name": "weather"},
        text={"format": {"type": "json_schema", "name": "place", "schema": CITY}},
        include=["message.output_text.logprobs"],
    )
    request = model.requests[0]
    assert (request.tool_name, request.response_schema, request.logprobs) == ("weather", CITY, 0)
    assert response.output[0].content[0].logprobs[0].token == "Hi"


@pytest.mark.parametrize(
    "options", [{"previous_response_id": "resp_1"}, {"items": [{"type": "item_reference", "id": "msg_1"}]}]
)
async def test_a_request_that_relies_on_stored_state_is_refused(api, options):
    with pytest.raises(openai.BadRequestError, match="Send the whole conversation"):
        await create(api, **options)


async def test_instructions_alone_are_a_conversation(api, model):
    await api.openai.responses.create(model="auto", instructions="Greet me.")
    assert [message.text for message in model.requests[0].messages] == ["Greet me."]
