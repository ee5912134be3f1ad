"""JSON in and out, and the limits that a request body must keep."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from math import inf
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json, to_json
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse

from engine.core.errors import BadRequest, TooLarge

MAX_BODY = 64 * 2**20
MAX_SEPARATORS = 2_000_000
MAX_ITEMS = 20_000
MAX_SCHEMA_DEPTH = 64

_HIGH, _LOW = rb"[dD][89abAB][0-9a-fA-F]{2}", rb"[dD][c-fC-F][0-9a-fA-F]{2}"
_HALF_A_CHARACTER = re.compile(rb"\\u(?:%s(?!\\u%s)|(?<!\\u%s\\u)%s)" % (_HIGH, _LOW, _HIGH, _LOW))

Json = Mapping[str, object]
T = TypeVar("T")
Items = Annotated[list[T], Field(max_length=MAX_ITEMS, fail_fast=True)]


class Wire(BaseModel):
    """A part of a request. Unknown fields are ignored, and `null` means that a field was left out."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        if isinstance(data, dict) and None in data.values():
            return {name: value for name, value in data.items() if value is not None}
        return data


def _shallow(schema: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [schema]
    for _ in range(MAX_SCHEMA_DEPTH):
        children = [child for node in level for child in (node.values() if type(node) is dict else node)]
        if inf in children or -inf in children:
            raise BadRequest("A schema holds a number beyond 1e308. Leave that bound out.")
        level = [child for child in children if type(child) is dict or type(child) is list]
        if not level:
            return schema
    raise BadRequest(f"A schema is nested more than {MAX_SCHEMA_DEPTH} levels deep. Flatten it with $ref.")


Schema = Annotated[dict[str, Any], AfterValidator(_shallow)]


def listed(value: object) -> object:
    """Many fields take either one string or a list of them."""
    return [value] if isinstance(value, str) else value


def _mended(body: bytearray) -> bytes | bytearray:
    """JavaScript clients cut a tool's output in mid-emoji, and send that half again with every turn.

    It becomes U+FFFD. Escaped backslashes stand aside meanwhile, as two bytes that UTF-8 never has.
    """
    if b"\xff" in body or not re.search(rb"\\u[dD]", body):
        return body
    mended = _HALF_A_CHARACTER.sub(rb"\\ufffd", body.replace(rb"\\", b"\xff\xff"))
    return mended.replace(b"\xff\xff", rb"\\")


async def read_body(request: HttpRequest) -> bytearray:
    too_large = TooLarge(f"The request is larger than {MAX_BODY >> 20} MiB. Send less at once.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise too_large
    return body


def parse(body: bytearray) -> dict[str, Any]:
    # A body of nothing but `{},` would take twenty times its size once parsed.
    if len(body) > MAX_SEPARATORS and sum(map(body.count, b",[{")) > MAX_SEPARATORS:
        raise TooLarge(
            f"The request has more than {MAX_SEPARATORS:,} commas and brackets. Send less at once."
        )
    try:
        data = from_json(_mended(body.removeprefix(BOM_UTF8)), allow_inf_nan=False)
    except ValueError as error:
        raise BadRequest(f"The request is not valid JSON ({error}). Send one UTF-8 JSON object.") from None
    if not isinstance(data, dict):
        raise BadRequest("The request must be a JSON object.")
    return data


def explain(error: ValidationError) -> BadRequest:
    """Name the first wrong field, without repeating its value."""
    first = error.errors(include_url=False, include_input=False)[0]
    field = ".".join(str(step)[:64] for step in first["loc"])
    problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
    return BadRequest(f"Fix `{field}` in the request: {problem}.")


def encode(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")


class JsonResponse(JSONResponse):
    def render(self, content: object) -> bytes:
        return encode(content)
