"""Reads a model's header from Hugging Face, a range at a time, before anything is downloaded."""

import asyncio
import io

import httpx
from pydantic import NonNegativeInt, PositiveInt, ValidationError

from engine.core.errors import Unsupported
from engine.core.frozen import Frozen
from engine.models.gguf_file import LARGEST_HEADER, Contents, damaged, parse
from engine.models.header import Header, summarise
from engine.models.hub import Hub
from engine.models.plan import Plan, RemoteFile

_FIRST_RANGE = 1 << 20


class _Config(Frozen):
    model_type: str
    hidden_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: NonNegativeInt = 0
    vocab_size: NonNegativeInt = 0
    architectures: tuple[str, ...] = ()


async def header(hub: Hub, plan: Plan, patience: float) -> Header:
    async with hub.client(patience) as client:

        async def read(file: RemoteFile, start: int, stop: int) -> bytes:
            wanted, data = {"Range": f"bytes={start}-{min(stop, file.size) - 1}"}, bytearray()
            async with client.stream("GET", hub.url(plan, file), headers=wanted) as response:
                if not response.is_success:
                    raise hub.refusal(response.status_code, response.headers, plan.repo)
                first = start if response.status_code == 206 else 0
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if first + len(data) >= stop:
                        break
            return bytes(data[start - first : stop - first])

        async def contents(file: RemoteFile) -> Contents:
            data = b""
            while len(data) < min(file.size, LARGEST_HEADER):
                if not (more := await read(file, len(data), max(_FIRST_RANGE, 2 * len(data)))):
                    raise hub.unreachable()
                data += more
                try:
                    return await asyncio.to_thread(parse, io.BytesIO(data), file.name, file.size)
                except EOFError:
                    continue
            raise damaged(file.name)

        try:
            if plan.settings:
                return _after_conversion(plan, await read(plan.settings[0], 0, _FIRST_RANGE))
            return summarise(plan.name, [await contents(file) for file in plan.weights])
        except httpx.HTTPError as error:
            raise hub.unreachable() from error


def _after_conversion(plan: Plan, config_json: bytes) -> Header:
    """A checkpoint has no GGUF header yet, so its config.json stands in."""
    try:
        config = _Config.model_validate_json(config_json)
    except ValidationError:
        raise Unsupported(f"{plan.name} cannot be converted, so choose a GGUF version of it.") from None
    head = config.head_dim or config.hidden_size // config.num_attention_heads
    heads = config.num_key_value_heads or config.num_attention_heads
    chats = config.model_type != "bert"
    ranks = "BertForSequenceClassification" in config.architectures
    return Header(
        architecture=config.model_type,
        kind="chat" if chats else "rerank" if ranks else "embedding",
        context=config.max_position_embeddings,
        weight_bytes=plan.converted_size,
        kv_bytes_per_token=4 * config.num_hidden_layers * heads * head if chats else 0,
        layers=config.num_hidden_layers,
        width=config.hidden_size,
        vocabulary=config.vocab_size,
    )
