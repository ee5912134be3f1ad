"""Reads a call's arguments in each notation."""

import ast
import json
import re
import warnings
from contextlib import suppress
from itertools import islice
from typing import cast

from pydantic import JsonValue

from engine.inference.formats.dialects import Dialect, Literals, Tags
from engine.inference.formats.scanner import Malformed, Reading, Scanner
from engine.inference.formats.schemas import Schema, kinds, properties

Arguments = dict[str, JsonValue]
MAX_DEPTH = 100
_WORD = re.compile(r"[\w.+-]*")


def read_literals(scanner: Scanner, notation: Literals, depth: int = 0) -> Reading[Arguments]:
    """Read an object. Keys may lack quotes, and Python's spellings count as well as JSON's."""
    (opens, closes), assigns = (tuple(notation.brackets), notation.assigns) if depth == 0 else ("{}", ":")
    members: Arguments = {}
    yield from scanner.expect(opens)
    while not (yield from scanner.take(closes)):
        if quote := (yield from scanner.take(notation.quote, '"', "'")):
            key = yield from _string(scanner, quote)
        else:
            key = (yield from scanner.until(assigns, closes, "\n"))[0].strip()
        yield from scanner.expect(assigns)
        members[key] = yield from _value(scanner, notation, depth + 1)
        yield from _comma(scanner, closes)
    return members


def _comma(scanner: Scanner, closes: str) -> Reading[None]:
    if not (yield from scanner.take(",")) and not (yield from scanner.peek(closes)):
        raise Malformed


def _value(scanner: Scanner, notation: Literals, depth: int) -> Reading[JsonValue]:
    if depth > MAX_DEPTH:
        raise Malformed
    if quote := (yield from scanner.take(notation.quote, '"', "'")):
        return (yield from _string(scanner, quote))
    if (yield from scanner.peek("{")):
        return (yield from read_literals(scanner, notation, depth))
    if not (yield from scanner.take("[")):
        return _decode((yield from scanner.run(_WORD)))
    items = []
    while not (yield from scanner.take("]")):
        items.append((yield from _value(scanner, notation, depth + 1)))
        yield from _comma(scanner, "]")
    return items


def _string(scanner: Scanner, quote: str) -> Reading[str]:
    raw = len(quote) > 1
    marks = (quote,) if raw else (quote, "\\" + quote, "\\\\")
    parts: list[str] = []
    while (mark := (yield from scanner.stream(marks, parts.append))) != quote:
        if not mark:
            raise Malformed
        parts.append(mark)
        scanner.skip(mark)
    scanner.skip(quote)
    return "".join(parts) if raw else str(_decode(quote + "".join(parts) + quote))


def _decode(text: str) -> JsonValue:
    """The value of a JSON or Python literal."""
    with suppress(ValueError, RecursionError):
        return cast(JsonValue, json.loads(text, strict=False))
    try:
        with warnings.catch_warnings(action="ignore"):  # An unknown escape stays as written.
            return cast(JsonValue, ast.literal_eval(text.strip()))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise Malformed from None


def read_tags(scanner: Scanner, dialect: Dialect, tags: Tags, schema: Schema) -> Reading[Arguments]:
    members: Arguments = {}
    declared = properties(schema)
    first, _, rest = tags.ready.partition("\n")
    while (yield from scanner.take(tags.opens)):
        key, _ = yield from scanner.until(first)
        yield from scanner.expect(f"{first}\n{rest}")
        flag = next((flag for flag in (tags.is_text, *tags.is_json) if flag and key.endswith(flag)), "")
        key = key.removesuffix(flag).strip()
        # A model that forgets to close a value goes straight on to another of the tool's parameters.
        unseen = islice((other for other in declared if other != key and other not in members), 16)
        others = [f"\n{tags.opens}{other}{first}" for other in unseen]
        text = yield from _raw(scanner, dialect, tags, others)
        if tags.ready.endswith("\n"):
            text = text.removeprefix("\n")
        if flag:
            members[key] = text if flag == tags.is_text else _typed(text, set())
        else:
            members[key] = _typed(text, kinds(declared.get(key), schema))
    return members


def _raw(scanner: Scanner, dialect: Dialect, tags: Tags, others: list[str]) -> Reading[str]:
    """Read a value. Its closing tag counts only before what may follow one; elsewhere it is text."""
    closes = tags.closes.strip()
    parts: list[str] = []
    while (mark := (yield from scanner.stream((closes, *others), parts.append))) == closes:
        scanner.skip(mark)
        space = yield from scanner.run()
        if (yield from scanner.peek(tags.opens, dialect.closes)) or scanner.exhausted:
            break
        parts += [mark, space]
    text = "".join(parts)
    if not mark:
        text = text.rstrip().removesuffix(dialect.end).rstrip()
        if not text.endswith(dialect.closes):
            raise Malformed
        text = text.removesuffix(dialect.closes)
    return text.removesuffix("\n") if tags.closes.startswith("\n") and mark not in others else text


def _typed(text: str, allowed: set[str]) -> JsonValue:
    """Raw text as a value of a type that the schema allows; as it is if there is none."""
    if allowed == {"string"}:
        return text
    try:
        value = _decode(text)
        json.dumps(value, allow_nan=False)
    except (Malformed, TypeError, ValueError, RecursionError):
        return text
    is_other = not isinstance(value, str) and ("string" not in allowed or kinds({"const": value}) & allowed)
    return value if is_other else text
