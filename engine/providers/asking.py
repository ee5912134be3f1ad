"""A `Request` as the route and body that an OpenAI-compatible server takes."""

import base64
import json
import re
from collections.abc import Iterator, Sequence

from engine.core.messages import Image, Message
from engine.core.request import Request

_PIECE = re.compile(rb"[A-Za-z]{1,6}|[\x80-\xff]{1,3}|[^ ]")
_SAMPLE = 2**18
_TOKENS_AROUND_A_MESSAGE = 5


def _estimate(text: str) -> int:
    data = text.encode()
    return len(_PIECE.findall(data, 0, _SAMPLE)) * max(len(data), _SAMPLE) // _SAMPLE


def estimate_tokens(request: Request) -> int:
    """The longest sequence in the request. The server's tokenizer is out of reach, so this errs high."""
    texts = [request.prompt, request.suffix, *(json.dumps(vars(tool)) for tool in request.tools)]
    for message in request.messages:
        texts += [message.text, *(call.arguments for call in message.calls)]
    longest_input = max(map(_estimate, request.inputs), default=0)
    return _estimate(" ".join(texts)) + longest_input + _TOKENS_AROUND_A_MESSAGE * len(request.messages)


def _part(part: str | Image) -> dict[str, object]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    url = f"data:{part.media_type};base64,{base64.b64encode(part.data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _message(message: Message) -> dict[str, object]:
    pictured = any(isinstance(part, Image) for part in message.content)
    wire: dict[str, object] = {
        "role": message.role,
        "content": [_part(part) for part in message.content] if pictured else message.text,
    }
    if message.reasoning:
        wire["reasoning_content"] = message.reasoning
    if message.calls:
        wire["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    return wire


def _one_system_message(messages: Sequence[Message]) -> Iterator[Message]:
    """Strict templates take one system message, at the start, and the server fails on any other."""
    leading = next((index for index, it in enumerate(messages) if it.role != "system"), len(messages))
    if leading:
        yield Message(role="system", content=tuple(part for it in messages[:leading] for part in it.content))
    for message in messages[leading:]:
        yield message.model_copy(update={"role": "user"}) if message.role == "system" else message


def _alternatives(request: Request) -> int | None:
    """Asked for no alternatives, llama-server leaves out the chosen token too."""
    return None if request.logprobs is None else max(request.logprobs, 1)


def _chat(request: Request) -> dict[str, object]:
    body: dict[str, object] = {"messages": [_message(it) for it in _one_system_message(request.messages)]}
    # llama-server ignores a `tool_choice` that names a tool and Ollama ignores them all, so a model
    # is shown only the tools that it may call.
    tools = [tool for tool in request.tools if request.tool_name in ("", tool.name)]
    if tools and request.tool_choice != "none":
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in tools]
        body |= {"tool_choice": request.tool_choice, "parallel_tool_calls": request.parallel_calls}
    if request.response_schema is not None:
        schema = {"name": "answer", "schema": request.response_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.reasoning == "none":
        body |= {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
    elif request.reasoning:
        # Ollama refuses any other `reasoning_effort` for a model that does not think.
        body["chat_template_kwargs"] = {"enable_thinking": True, "reasoning_effort": request.reasoning}
    if request.continue_last:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if request.logprobs is not None:
        body |= {"logprobs": True, "top_logprobs": _alternatives(request)}
    return body


def ask(request: Request, model_id: str) -> tuple[str, dict[str, object]]:
    if request.task == "embed":
        return "embeddings", {"model": model_id, "input": request.inputs, "encoding_format": "float"}
    if request.task == "rerank":
        return "rerank", {"model": model_id, "query": request.prompt, "documents": request.inputs}
    body = {
        "model": model_id,
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": request.max_tokens,
        "stop": request.stop or None,
        **request.sampling.model_dump(exclude_defaults=True),
    }
    # vLLM's and SGLang's name for it.
    body["repetition_penalty"] = body.get("repeat_penalty")
    if request.task == "chat":
        route, rest = "chat/completions", _chat(request)
    else:
        route, rest = (
            "completions",
            {"prompt": request.prompt, "suffix": request.suffix or None, "logprobs": _alternatives(request)},
        )
    return route, {name: value for name, value in (body | rest).items() if value is not None}
