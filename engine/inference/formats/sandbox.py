"""Runs a Jinja template from an untrusted file, with bounds on its time and memory.

Jinja's own sandbox keeps a template away from Python. It does not stop a loop that never ends or a string
that keeps doubling, so here every loop and call checks a clock, and every value built is paid for.
"""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sized
from functools import wraps
from typing import Any

from jinja2 import TemplateError, Undefined, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

MAX_SOURCE = 256 * 1024
SECONDS = 2.0
"""Processor time for one rendering, and as much again for each megabyte of input."""
CHARACTERS = 32 << 20
"""All that one rendering may build, on top of 64 times its input."""

_FILTERS = frozenset(
    ["abs", "capitalize", "count", "d", "default", "dictsort", "first", "float", "indent", "int", "items", "join", "last", "length", "list", "lower", "map", "max", "min", "reject", "rejectattr", "replace", "reverse", "safe", "select", "selectattr", "sort", "string", "title", "trim", "unique", "upper"]
)
_METHODS: dict[type, frozenset[str]] = {
    str: frozenset(
        ["capitalize", "count", "endswith", "find", "format", "index", "isalnum", "isalpha", "isdigit", "isspace", "join", "lower", "lstrip", "partition", "removeprefix", "removesuffix", "replace", "rfind", "rpartition", "rsplit", "rstrip", "split", "splitlines", "startswith", "strip", "title", "upper"]
    ),
    dict: frozenset(("get", "items", "keys", "values")),
    list: frozenset(("append", "count", "index", "pop")),
}
_PADDED = re.compile(r"\{[^{}]*:|%[^sd%]")


class Exhausted(TemplateError):
    """The template went past its bounds."""


class _Generation(Extension):
    """Transformers' `{% generation %}` marks text for training, and changes nothing here."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class _Namespace(Namespace):
    def __repr__(self) -> str:  # Its contents can grow without being paid for again.
        return "namespace"


class _Meter(NodeTransformer):
    """Sends each loop through `_turns`, and each value that is built without a call through `_paid`."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = self._through("_turns", node.iter)
        elif isinstance(node, nodes.Output):
            node.nodes = [self._through("_paid", child) for child in node.nodes]
        elif isinstance(node, nodes.Concat | nodes.List | nodes.Dict | nodes.Tuple | nodes.Getitem):
            builds = not isinstance(node, nodes.Getitem) or isinstance(node.arg, nodes.Slice)
            if builds and getattr(node, "ctx", "load") == "load":
                return self._through("_paid", node)
        return node

    @staticmethod
    def _through(name: str, node: nodes.Node) -> nodes.Filter:
        return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class Sandbox(SandboxedEnvironment):
    """One template, which renders as it does under transformers. It serves one thread."""

    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self, source: str) -> None:
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,
            extensions=["jinja2.ext.loopcontrols", _Generation],
        )
        if len(source) > MAX_SOURCE:
            raise Exhausted(f"it is longer than {MAX_SOURCE // 1024} KB")
        self._allow(0)
        filters = {name: self.filters[name] for name in _FILTERS} | {
            "tojson": _to_json,
            "from_json": json.loads,
        }
        self.filters = {name: self._metered(name, function) for name, function in filters.items()}
        self.filters |= {"_turns": self._turns, "_paid": self._paid, "length": len}
        self.globals = {"range": self.globals["range"], "namespace": _Namespace, "raise_exception": _refuse}
        tree = _Meter().visit(self.parse(source))
        self._template = self.from_string(tree.set_environment(self))

    def render(self, variables: Mapping[str, object], size: int) -> str:
        """`size` is about how many characters the variables hold."""
        self._allow(size)
        return self._template.render(variables)

    def _allow(self, size: int) -> None:
        self._deadline = time.thread_time() + SECONDS * (1 + size / 1e6)
        self._room = CHARACTERS + 64 * size
        self._steps = 0

    def _step(self) -> None:
        self._steps += 1
        if not self._steps % 64 and time.thread_time() > self._deadline:
            raise Exhausted("it takes too long")

    def _need(self, size: int) -> None:
        if size > self._room:
            raise Exhausted("it takes too much memory")

    def _paid(self, value: Any) -> Any:
        self._room -= len(value) if type(value) is str else _weight(value)
        if self._room < 0:
            self._need(0)
        return value

    def _turns(self, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            self._step()
            yield item

    def _foresee(self, name: str, arguments: list[Any]) -> None:
        """Refuse beforehand the few operations whose result can be far larger than what they are given."""
        if name == "format" and _PADDED.search(arguments[0]):
            raise Exhausted("it pads text")
        sizes = [
            abs(item) if isinstance(item, int) else len(item) if isinstance(item, Sized) else 1
            for item in arguments
        ]
        if name == "replace" and len(arguments) > 2:
            self._need(str(arguments[0]).count(str(arguments[1])) * _weight(arguments[2]))
        elif name == "format":
            self._need((arguments[0].count("{") + arguments[0].count("%")) * _weight(arguments[1:]))
        elif name == "tojson":
            self._need(_weight(arguments[0]) * _weight(arguments[1:]) * max(sizes[1:]) // 64)
        else:
            self._need(sizes[0] * max(sizes[1:], default=1))

    def _metered(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        skip = int(hasattr(function, "jinja_pass_arg"))
        grows = name in ("replace", "join", "indent", "tojson")

        @wraps(function)
        def metered(*args: Any, **kwargs: Any) -> Any:
            self._step()
            if grows:
                args = tuple(list(item) if isinstance(item, Iterator) else item for item in args)
                given = [*args[skip:], *(item for item in kwargs.values() if item is not False)]
                if len(given) > 1:
                    self._foresee(name, given)
            result = function(*args, **kwargs)
            return result if result is args[skip] else self._paid(result)

        return metered

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            return self._paid(left + right)
        if operator == "%" and isinstance(left, str):
            self._foresee("format", [left, right])
        elif isinstance(left, int | float) and isinstance(right, int | float):
            if max(abs(left), abs(right)) > (64 if operator == "**" else 2**64):
                raise Exhausted("it uses huge numbers")
        elif operator == "*":
            count, items = (left, right) if isinstance(left, int) else (right, left)
            self._need(_weight(items) * int(count))
        return self._paid(self.binop_table[operator](left, right))

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _METHODS[dict]:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if (kind is _Namespace or kind is LoopContext) and attribute[0] != "_":
            return getattr(obj, attribute, _MISSING)
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr in _METHODS.get(type(obj), ())

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        safe = super().wrap_str_format(value)
        if safe is None:
            return None

        def bounded(*args: Any, **kwargs: Any) -> str:
            self._foresee("format", [value.__self__, args, kwargs])
            return safe(*args, **kwargs)

        return bounded

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._step()
        name = "" if isinstance(function, Macro | Undefined) else getattr(function, "__name__", "")
        if name in ("replace", "join"):
            args = tuple(list(item) if isinstance(item, Iterator | MappingView) else item for item in args)
            self._foresee(name, [function.__self__, *args])
        elif name == "append":
            self._paid(args)
        result = context.call(function, *args, **kwargs)
        return result if name in ("get", "items") else self._paid(result)


_MISSING = Undefined()


def _weight(value: object) -> int:
    """About the length of a value as text. What it holds twice counts twice."""
    if isinstance(value, str):
        return len(value) + 8
    if isinstance(value, dict):
        return 8 + sum(map(_weight, value)) + sum(map(_weight, value.values()))
    if isinstance(value, list | tuple | MappingView):
        return 8 + sum(map(_weight, value))  # type: ignore[call-overload]
    return 8 * len(value) if isinstance(value, range) else 8


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _refuse(message: str) -> None:
    raise TemplateError(message)
