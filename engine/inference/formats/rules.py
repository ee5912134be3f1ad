"""Writes Lark rules, as llguidance reads them, for the values that a JSON schema allows."""

import json
from collections.abc import Callable

from pydantic import JsonValue

from engine.core.errors import TooLarge
from engine.inference.formats.dialects import JSON, Literals, Tags
from engine.inference.formats.schemas import (
    Schema,
    as_list,
    as_object,
    branches,
    choices,
    excess,
    kinds,
    properties,
    types_only,
)

# White space and digits are bounded, because a weak model would go on for ever.
SPACE = r"/[ \n]{1,2}/?"
GAP = r"/[ \n]{1,40}/?"
_INTEGER = "-?(0|[1-9][0-9]{0,19})"
_NUMBERS = {"integer": f"/{_INTEGER}/", "number": rf"/{_INTEGER}(\.[0-9]{{1,20}})?([eE][+-]?[0-9]{{1,2}})?/"}
_OPTIONS: Schema = {"whitespace_pattern": r"[ \t\n]{1,40}", "coerce_one_of": True}
_NOTES = frozenset(("description", "title", "default", "examples"))
_PLAIN = _NOTES | {"type", "items", "properties", "required", "additionalProperties"}
MAX_SCHEMA = 256 * 1024
_MAX_MEMBERS = 64  # One bit of a rule's parameter records each member that was given.


def dumps(value: JsonValue) -> str:
    return json.dumps(value, ensure_ascii=False)


def exactly(text: str) -> str:
    return dumps(text).replace("\x7f", "\\u007f") if text else ""


def loosely(marks: str) -> str:
    """Marks with optional white space in place of each line break."""
    return f" {SPACE} ".join(map(exactly, marks.split("\n")))


class Rules:
    """Each method adds the rules that it needs, and returns an expression that uses them."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._values: dict[tuple[int, int], str] = {}
        self._lines = ['%llguidance {"no_forcing": true}']
        self._room = 8 * MAX_SCHEMA  # Each value with a `$ref` takes its own copy of the definitions.

    def grammar(self, start: str) -> str:
        return "\n".join([*self._lines, f"start: {start}"])

    def rule(self, body: str, options: str = "") -> str:
        if body not in self._names:
            self._names[body] = f"r{len(self._lines)}"
            self._lines.append(f"{self._names[body]}{options}: {body}")
        return self._names[body]

    def until(self, mark: str) -> str:
        return self.rule(f"/(?s:.*)/ {exactly(mark)}", "[lazy]")

    def json(self, value: JsonValue, root: Schema, lenient: bool = True) -> str:
        """Leave a whole value to llguidance. `lenient` passes over the keywords that it cannot enforce."""
        schema = {key: item for key, item in as_object(value).items() if key not in _NOTES}
        if value is not root and '"$ref"' in json.dumps(schema):
            schema |= {key: root[key] for key in ("$defs", "definitions") if key in root}
        if fault := self._too_much(schema):
            if not lenient:
                raise TooLarge(f"The answer's schema has {fault}. Send a smaller one.")
            schema = types_only(value, root)
        return self.rule("%json " + json.dumps(schema | {"x-guidance": _OPTIONS | {"lenient": lenient}}))

    def _too_much(self, schema: Schema) -> str:
        size = len(json.dumps(schema)) if self._room > 0 else MAX_SCHEMA + 1
        self._room -= size
        return f"more than {MAX_SCHEMA // 1024} KB" if size > MAX_SCHEMA else excess(schema)

    def tags(self, tags: Tags, schema: Schema) -> str:
        def pair(opening: str, value: JsonValue) -> str:
            allowed, listed = kinds(value, schema), choices(as_object(value))
            is_text = not allowed or "string" in allowed
            flags = " | ".join(map(exactly, [tags.is_text] if is_text else tags.is_json))
            head = f"{opening} {f'({flags})' if flags else ''} {loosely(tags.ready.rstrip())}"
            head += ' "\\n"' if tags.ready.endswith("\n") else ""
            if is_text and not listed:
                return f"{head} {self.until(tags.closes)} {SPACE}"
            if is_text:
                body = " | ".join(
                    exactly(item if isinstance(item, str) else dumps(item)) or '""' for item in listed
                )
            else:
                body = self._value(JSON, value, schema) + (
                    ' | "True" | "False"' if "boolean" in allowed else ""
                )
            return f"{head} ({body}) {exactly(tags.closes)} {SPACE}"

        if _is_fixed(schema):
            return self._members(schema, lambda key, value: pair(exactly(tags.opens + key), value), "")
        return self.rule(pair(exactly(tags.opens) + r" /[\w.-]{1,100}/", None)) + "*"

    def object(self, notation: Literals, schema: Schema, root: Schema) -> str:
        if notation == JSON and not _is_fixed(schema):
            return self.json({**schema, "type": "object"}, root)
        brackets, assigns = (notation.brackets, notation.assigns) if schema is root else ("{}", ":")
        quoted = assigns == ":" and not notation.quote
        comma = f'"," {GAP}'

        def member(key: str, value: JsonValue) -> str:
            return f'{key} {exactly(assigns)} " "? {self._value(notation, value, root)}'

        def named(key: str, value: JsonValue) -> str:
            return member(exactly(dumps(key) if quoted else key), value)

        if _is_fixed(schema):
            body = self._members(schema, named, comma)
        else:
            one = self.rule(member(r'/"[^"\\\n]{1,100}"/' if quoted else r"/\w[\w .-]{0,99}/", None))
            body = f"({one} ({comma} {one})*)?"
        return f"{exactly(brackets[0])} {GAP} {body} {GAP} {exactly(brackets[1])}"

    def _members(self, schema: Schema, member: Callable[[str, JsonValue], str], separator: str) -> str:
        """Each property at most once and every required one, in whatever order the model likes."""
        declared = properties(schema)
        wanted = (key for key in as_list(schema.get("required")) if isinstance(key, str))
        required = list(dict.fromkeys(key for key in wanted if declared.get(key) is not False))
        keys = dict.fromkeys([*required, *(key for key in declared if declared[key] is not False)])
        if not keys:
            return ""
        members = list(enumerate(self.rule(member(key, declared.get(key))) for key in keys))
        rest = f"r{len(self._lines)}"
        done = f'"" %if is_ones([0:{len(required)}])' if required else '""'
        more = [f"{separator} {one} {rest}::set_bit({bit}) %if bit_clear({bit})" for bit, one in members]
        self._lines.append(f"{rest}::_: " + "\n  | ".join([done, *more]))
        first = self.rule(" | ".join(f"{one} {rest}::{1 << bit:#x}" for bit, one in members))
        return first if required else f"{first}?"

    def _value(self, notation: Literals, value: JsonValue, root: Schema) -> str:
        schema = as_object(value)
        is_plain = _PLAIN.issuperset(schema) and schema.get("type") in ("object", "array", *_NUMBERS)
        if notation == JSON and not is_plain:
            return self.json(value, root)
        key = id(value), id(root)
        if key not in self._values:  # Named before it is written, since a schema may refer to itself.
            line = len(self._lines)
            self._values[key] = f"r{line}"
            self._lines.append("")
            self._lines[line] = f"r{line}: " + " | ".join(self._options(notation, dict(schema), root))
        return self._values[key]

    def _options(self, notation: Literals, schema: Schema, root: Schema) -> list[str]:
        if listed := choices(schema):
            return [exactly(text) for value in listed for text in _spellings(notation, value)]
        if "type" not in schema and (others := branches(schema, root)):
            return [self._value(notation, other, root) for other in others]
        every = {"string", "number", "boolean", "null", "array", "object"}
        allowed = kinds(schema, root) & {*every, "integer"} or every
        return [self._kind(notation, kind, schema, root) for kind in sorted(allowed)]

    def _kind(self, notation: Literals, kind: str, schema: Schema, root: Schema) -> str:
        if kind == "object":
            return self.object(notation, schema, root)
        if kind == "array":
            item = self._value(notation, schema.get("items"), root)
            return f'"[" {GAP} ({item} ("," {GAP} {item})* {GAP})? "]"'
        if kind in _NUMBERS:
            return _NUMBERS[kind] if _PLAIN.issuperset(schema) else self.json({**schema, "type": kind}, root)
        if kind != "string":
            values = [True, False] if kind == "boolean" else [None]
            return " | ".join(exactly(text) for value in values for text in _spellings(notation, value))
        if notation.quote:
            return f"{exactly(notation.quote)} {self.until(notation.quote)}"
        return self.json({**schema, "type": kind}, root) + r" | /'([^'\\\x00-\x1f]|\\[\\'nt])*'/"


def _spellings(notation: Literals, value: JsonValue) -> list[str]:
    """How a constant is written in a notation other than JSON."""
    if notation.quote:
        return [notation.quote + value + notation.quote if isinstance(value, str) else dumps(value)]
    return [repr(value), dumps(value)]


def _is_fixed(schema: Schema) -> bool:
    """Whether the properties that a schema lists are all that a model should write."""
    declared = schema.get("properties")
    widening = "additionalProperties", "patternProperties", "$ref", "anyOf", "oneOf", "allOf"
    return (
        isinstance(declared, dict)
        and all(schema.get(key, False) is False for key in widening)
        and len({*declared, *map(str, as_list(schema.get("required")))}) <= _MAX_MEMBERS
    )
