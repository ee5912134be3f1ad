import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dashboard.safe_markdown import PART, Code, blocks, plain, settled

READER = MarkdownIt("js-default", {"html": True})
PIECES = [*"![]()<>*_`$\\|#:-~&\n ", "\n\n", "a", "1.", "http://e.test/p.png", "<img src=x>", "```", "![a]("]
markup = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def html(text):
    prose = [block for block in blocks(text) if isinstance(block, str)]
    return "".join(READER.render(block.replace(PART, "")) for block in prose)


@pytest.mark.parametrize(
    "text",
    [
        "Some **bold**, *slanted*, ~~struck~~ and `a ``` b` text",
        "1. one\n   - inner\n   - more\n2. two",
        "7) seven\n8) eight",
        "> quoted\n>\n> > twice",
        "| a | b |\n| :-: | --: |\n| `x\\|y` | **z** |",
        "- step\n\n  ```python\n  print('$5')\n  ```",
        "[a page](https://example.test/a_(b)?c=1&d=2)",
    ],
)
def test_ordinary_markdown_keeps_its_meaning(text):
    def squeezed(page):
        return page.replace("<p>", "").replace("</p>", "").replace("\n", "")

    assert squeezed(html(text)) == squeezed(READER.render(text))


@pytest.mark.parametrize(
    "text",
    [
        "![a](http://e.test/p.png)",
        "![a][p]\n\n[p]: http://e.test/p.png",
        "[![a](http://e.test/p.png)](http://e.test)",
        '<img src="http://e.test/p.png">',
        "$![a](http://e.test/p.png)$",
        "| ![a](http://e.test/p.png) |\n| - |",
    ],
)
def test_no_image_survives(text):
    assert "<img" not in html(text)


@given(markup)
def test_no_mix_of_markup_makes_an_image(text):
    assert '<img src="' not in html(text)


@pytest.mark.parametrize("address", ["javascript:alert(1)", "/app/shutdown", "mesh://join/x", "//e.test"])
def test_only_web_addresses_become_links(address):
    assert "<a" not in html(f"[press]({address})")


@given(markup)
def test_a_name_shows_as_typed(name):
    (line,) = READER.parseInline(plain(name).replace(PART, ""))
    assert {token.type for token in line.children} <= {"text"}
    assert "".join(token.content for token in line.children) == " ".join(name.split())


@pytest.mark.parametrize("text", ["$5 and $10", "from $5-$10", "US$5, or 4$", "$HOME/$USER", "($5) ($x)"])
def test_prices_and_variables_are_no_formulas(text):
    assert "$$" not in blocks(text)[0]


@pytest.mark.parametrize(
    "text", ["$x^2$", "\\(x^2\\)", "$$x^2$$", "\\[x^2\\]", "$$\nx^2\n$$", "So\n\\[\nx^2\n\\]"]
)
def test_each_way_to_write_a_formula_is_typeset(text):
    assert "$$x^2$$" in "".join(blocks(text)[0].split())


def test_code_is_left_alone_and_never_drawn_as_a_diagram():
    assert blocks("```mermaid\na -> :material/b: $c$\n```") == [Code("a -> :material/b: $c$\n", "text")]


def test_absurd_nesting_is_shown_as_it_came():
    assert blocks(">" * 5000 + " deep") == [Code(">" * 5000 + " deep", "text")]


@pytest.mark.parametrize(
    ("finished", "rest"),
    [("", "One para"), ("One\r\n\r\n", "Two"), ("One\n\n", "```\na\n\nb"), ("", "- a\n\n- b")],
)
def test_only_the_last_block_is_unsettled(finished, rest):
    assert settled(finished + rest) == len(finished)
