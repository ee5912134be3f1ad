import tracemalloc

import pytest

from engine.core.errors import BadRequest, Unsupported
from engine.inference.formats import budget
from tests.inference.formats.kit import CLOCK, QWEN, Model, source, user

SHOW = "{{ messages[0].content }}"
GROW = "{% set n = namespace(v=START) %}{% for i in range(64) %}{% set n.v = STEP %}{% endfor %}{{ n.v }}"


@pytest.mark.parametrize(
    "template",
    [
        "{{ ''.__class__.__mro__[1].__subclasses__() }}",
        "{{ raise_exception.__globals__['json'] + 1 }}",
        "{{ '{0.__class__.__name__}'.format(messages) }}",
        "{% include 'other' %}",
        "{% if %}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
        "{{ 'a' * 2000000000 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'a'.ljust(2000000000) }}",
        "{{ 'a' | indent(2000000000, true) }}",
        "{{ [[1]] | tojson(indent=2000000000) }}",
        "{{ '%2000000000d' % 1 }}",
        "{{ '{:2000000000}'.format(1) }}",
        "{{ ('a' * 50000).replace('a', 'b' * 50000) }}",
        "{{ range(50000) | join('b' * 50000) }}",
        "{% set big = 'a' * 50000 %}{% for i in range(50000) %}{{ big }}{% endfor %}",
        GROW.replace("START", "'a'").replace("STEP", "n.v ~ n.v"),
        GROW.replace("START", "'a'").replace("STEP", "n.v + n.v"),
        GROW.replace("START", "'a' * 999").replace("STEP", "[n.v, n.v]"),
        GROW.replace("START", "3").replace("STEP", "n.v * n.v"),
        "x" * 300_000,
    ],
    ids=lambda template: template[:50],
)
def test_a_template_that_escapes_or_runs_away_is_refused(template, monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0.2)
    tracemalloc.start()
    try:
        with pytest.raises(Unsupported, match="chat template"):
            Model(template + SHOW)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


def test_a_macro_that_reads_more_than_its_tool_is_run_again():
    macro = "{% macro show(tool) %}{{ tool.function.description }} {{ messages | length }}{% endmacro %}"
    model = Model(macro + "{% for tool in tools or [] %}{{ show(tool) }}{% endfor %}" + source(QWEN))
    assert model.prompt(user("a"), tools=(CLOCK,)).startswith("Tell the time. 1")
    assert model.prompt(user("a"), user("b"), tools=(CLOCK,)).startswith("Tell the time. 2")


def test_a_template_that_fails_on_one_conversation_serves_the_next():
    model = Model("{% if messages[0].content == 'boom' %}{{ 'a' * 2000000000 }}{% endif %}" + SHOW)
    with pytest.raises(BadRequest, match="too much memory"):
        model.prepare(user("boom"))
    assert model.prompt() == "Hi"
