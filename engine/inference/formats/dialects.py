"""How each family of models writes its tool calls. The parser and the grammar both follow these.

A run of calls is `begin call (separator call)* end`, and a call is
`opens prefix NAME suffix ready ARGUMENTS closes`. White space around a mark is what the models write;
neither reader insists on it.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Literals:
    """Arguments as one bracketed value: JSON, or a notation like it."""

    brackets: str = "{}"
    assigns: str = ":"
    quote: str = ""
    """Surrounds strings, which then have no escapes. Without it strings are JSON's or Python's."""


@dataclass(frozen=True)
class Tags:
    """Arguments as `opens KEY ready VALUE closes`, where a string is raw and any other value is JSON."""

    opens: str
    ready: str
    closes: str
    is_text: str = ""
    """Follows the key of a string, in formats that state the type. Otherwise the schema decides."""
    is_json: tuple[str, ...] = ()


JSON = Literals()


@dataclass(frozen=True, kw_only=True)
class Dialect:
    begin: str = ""
    opens: str = ""
    prefix: str = ""
    suffix: str = ""
    """A regular expression for what follows the name, such as a call's number."""
    ready: str = ""
    arguments: Literals | Tags = JSON
    closes: str = ""
    separator: str = ""
    end: str = ""

    envelope: str = ""
    """The call is one JSON object, with a `name` and the arguments under this key."""
    listed: bool = False
    """The calls are the items of one list, so none is complete until all are."""
    bare: bool = False
    """A reply that starts with calls may leave out `begin` and `end`."""
    parallel: bool = True
    empty: str = ""
    """Stands for everything after the name in a call that has no arguments."""
    ids: str = ""
    """The form of the call ids that the model expects to see in its history."""


def _dsml(section: str, gap: str = "") -> Dialect:
    tag = f"｜DSML｜{gap}"
    return Dialect(
        begin=f"<{tag}{section}>\n",
        opens=f'<{tag}invoke name="',
        ready='">\n',
        empty='"/>',
        arguments=Tags(
            f'<{tag}parameter name="', '">', f"</{tag}parameter>", '" string="true', ('" string="false',)
        ),
        closes=f"</{tag}invoke>",
        end=f"</{tag}{section}>",
    )


HERMES = Dialect(opens="<tool_call>\n", envelope="arguments", closes="\n</tool_call>")
GENERIC = replace(HERMES, parallel=False)
"""For a model with no format of its own. Allowed several calls, such a model rarely stops making them."""
_JSON_LIST = Dialect(envelope="arguments", listed=True, separator=",")
_PYTHON = Dialect(arguments=Literals("()", "="), listed=True, separator=",")
_XML = Dialect(
    begin="<tool_call>\n",
    opens="<function=",
    ready=">\n",
    arguments=Tags("<parameter=", ">\n", "\n</parameter>"),
    closes="</function>",
    end="</tool_call>",
)
_DEEPSEEK = Dialect(
    begin="<｜tool▁calls▁begin｜>",
    opens="<｜tool▁call▁begin｜>",
    ready="<｜tool▁sep｜>",
    closes="<｜tool▁call▁end｜>",
    end="<｜tool▁calls▁end｜>",
)
_MISTRAL_IDS = "{number:09}"

# A template gets the first dialect that reads back the call which the template wrote.
DIALECTS = {
    "hermes": HERMES,
    "seed": replace(
        _XML,
        begin="<seed:tool_call>\n",
        arguments=Tags("<parameter=", ">", "</parameter>"),
        end="</seed:tool_call>",
    ),
    "qwen-xml": _XML,
    "glm": Dialect(
        opens="<tool_call>",
        arguments=Tags("<arg_key>", "</arg_key>\n<arg_value>", "</arg_value>"),
        closes="</tool_call>",
    ),
    "gemma4": Dialect(
        opens="<|tool_call>", prefix="call:", arguments=Literals(quote='<|"|>'), closes="<tool_call|>"
    ),
    "harmony": Dialect(
        opens="to=functions.",
        suffix=r" ?(<\|channel\|>(commentary|analysis))? ?(<\|constrain\|>)? ?(json)?",
        ready="<|message|>",
        parallel=False,
    ),
    "mistral": Dialect(
        opens="[TOOL_CALLS]", suffix=r"(\[CALL_ID\][a-zA-Z0-9]{9})?", ready="[ARGS]", ids=_MISTRAL_IDS
    ),
    "mistral-list": replace(_JSON_LIST, begin="[TOOL_CALLS]", ids=_MISTRAL_IDS),
    "deepseek-v3": replace(
        _DEEPSEEK, prefix="function<｜tool▁sep｜>", ready="\n```json\n", closes="\n```\n<｜tool▁call▁end｜>"
    ),
    "deepseek-v3.1": _DEEPSEEK,
    "deepseek-v3.2": _dsml("function_calls"),
    "deepseek-v4": _dsml("tool_calls"),
    "deepseek-v4.1": _dsml("calls", gap=" "),
    "kimi-k2": Dialect(
        begin="<|tool_calls_section_begin|>",
        opens="<|tool_call_begin|>",
        prefix="functions.",
        suffix=":[0-9]{1,4}",
        ready="<|tool_call_argument_begin|>",
        closes="<|tool_call_end|>",
        end="<|tool_calls_section_end|>",
        ids="functions.{name}:{number}",
    ),
    "kimi-k3": Dialect(
        begin="<|open|>tools<|sep|>",
        opens='<|open|>call tool="',
        suffix='" index="[0-9]{1,4}',
        ready='"<|sep|>',
        arguments=Tags(
            '<|open|>argument key="',
            '"<|sep|>',
            "<|close|>argument<|sep|>",
            '" type="string',
            tuple(f'" type="{kind}' for kind in ("number", "boolean", "null", "object", "array")),
        ),
        closes="<|close|>call<|sep|>",
        end="<|close|>tools<|sep|>",
    ),
    "minimax": Dialect(
        begin="<minimax:tool_call>\n",
        opens='<invoke name="',
        ready='">\n',
        arguments=Tags('<parameter name="', '">', "</parameter>"),
        closes="</invoke>",
        end="</minimax:tool_call>",
    ),
    "gigachat": Dialect(opens="<|function_call|>", envelope="arguments", parallel=False),
    "nemotron": replace(_JSON_LIST, begin="<TOOLCALL>", end="</TOOLCALL>"),
    "apriel": replace(_JSON_LIST, begin="<tool_calls>", end="</tool_calls>"),
    "functionary": Dialect(opens="<function=", ready=">", closes="</function>"),
    "lfm": replace(_PYTHON, begin="<|tool_call_start|>", end="<|tool_call_end|>"),
    "llama3": Dialect(begin="<|python_tag|>", envelope="parameters", bare=True, parallel=False),
    "llama4": replace(_PYTHON, begin="<|python_start|>", end="<|python_end|>", bare=True),
}
