"""Answers questions about a JSON schema, however badly it is written."""

from pydantic import JsonValue

Schema = dict[str, JsonValue]
# The time that llguidance takes over each of these grows with the square of its length.
_LONGEST = dict.fromkeys(("properties", "required", "allOf", "oneOf"), 1000) | {"patternProperties": 32}
_KINDS = {
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
}


def as_object(value: JsonValue) -> Schema:
    return value if isinstance(value, dict) else {}


def as_list(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else []


def properties(schema: Schema) -> Schema:
    return as_object(schema.get("properties"))


def choices(schema: Schema) -> list[JsonValue]:
    """The only values that the schema allows, if it lists them."""
    return [schema["const"]] if "const" in schema else as_list(schema.get("enum"))


def branches(schema: Schema, root: Schema) -> list[JsonValue]:
    """The schemas that this one stands for: its alternatives, or what it refers to."""
    if isinstance(reference := schema.get("$ref"), str):
        target: JsonValue = root
        for step in reference.split("/")[1:]:
            target = as_object(target).get(step)
        return [target]
    wrapped = as_list(schema.get("allOf"))
    return as_list(schema.get("anyOf") or schema.get("oneOf")) or (wrapped if len(wrapped) == 1 else [])


def kinds(schema: JsonValue, root: Schema | None = None) -> set[str]:
    """The JSON types that a schema names; none if it leaves the type open."""
    found: set[str] = set()
    pending, seen = [schema], set()
    while pending:
        item = pending.pop()
        if not isinstance(item, dict) or id(item) in seen:
            continue
        seen.add(id(item))
        if named := item.get("type"):
            found.update(map(str, as_list(named) or [named]))
        else:
            found.update(*(_KINDS.get(type(value), {"null"}) for value in choices(item)))
            pending += branches(item, root or {})
    return found


def excess(schema: Schema) -> str:
    """What the schema has too many of, if anything."""
    pending: list[JsonValue] = [schema]
    while pending:
        item = pending.pop()
        for key, value in as_object(item).items():
            if key in _LONGEST and isinstance(value, dict | list) and len(value) > _LONGEST[key]:
                return f"more than {_LONGEST[key]:,} entries in `{key}`"
        pending += as_list(item) or as_object(item).values()
    return ""


def types_only(schema: JsonValue, root: Schema) -> Schema:
    return {"type": [*sorted(allowed)]} if (allowed := kinds(schema, root)) else {}
