"""Markdown rules that tell a formula from a price."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

# Lengths are bounded, so that many unclosed openers cannot make parsing quadratic.
# Single dollars hug their formula and no digit follows them, which leaves "$5 and $10" as prices.
INLINE = re.compile(
    r"\$\$(?P<display>[^$`]{1,2000})\$\$"
    r"|\\\[(?P<bracketed>(?:(?!\\\[)[^$`]){1,2000}?)\\\]"
    r"|\\\((?P<parenthesised>(?:(?!\\\()[^$`]){1,2000}?)\\\)"
    r"|(?<![A-Za-z0-9$])\$(?P<dollars>[^\s$`][^$`\n]{0,500})(?<![\s\\(/-])\$(?![A-Za-z0-9$])"
)
CLOSERS = {"$$": "$$", "\\[": "\\]"}
MAX_LINES = 60


def maths(parser: MarkdownIt) -> None:
    """Add the tokens `formula` (`info` is "display" if it wants its own line) and `formula_block`."""
    parser.inline.ruler.before("escape", "formula", _inline)
    parser.block.ruler.before("fence", "formula_block", _block, {"alt": ["paragraph", "list"]})


def _inline(state: StateInline, silent: bool) -> bool:
    found = INLINE.match(state.src, state.pos, state.posMax)
    if not found or not found.lastgroup or found[found.lastgroup].isspace():
        return False
    if not silent:
        token = state.push("formula", "", 0)
        token.content = found[found.lastgroup]
        token.info = "display" if found.lastgroup in ("display", "bracketed") else ""
    state.pos = found.end()
    return True


def _block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].strip()

    closer = CLOSERS.get(line(start))
    if not closer:
        return False
    for last in range(start + 1, min(end, start + MAX_LINES)):
        if line(last) == closer:
            if not silent:
                token = state.push("formula_block", "", 0)
                token.content = " ".join(map(line, range(start + 1, last)))
                token.map = [start, last + 1]
                state.line = last + 1
            return True
        if "$" in line(last) or "`" in line(last):
            break
    return False
