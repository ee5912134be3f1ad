"""Finds the macros of a template whose results may be remembered."""

from collections.abc import Iterable

from jinja2 import meta, nodes


def pure_macros(tree: nodes.Template) -> set[str]:
    """The macros that read nothing but their arguments and each other."""
    outer = _assigned(node for node in tree.body if not isinstance(node, nodes.Macro))
    reads = {}
    for macro in tree.body:
        if isinstance(macro, nodes.Macro):
            # Jinja's answer includes every name that is set inside an `if`, so it is narrowed down.
            names = meta.find_undeclared_variables(nodes.Template([macro], environment=tree.environment))
            reads[macro.name] = (names & _read_first(macro.body)) - (_assigned([macro]) - outer)
    pure = set(reads)
    while impure := {name for name in pure if not reads[name] <= pure}:
        pure -= impure
    return pure


def _assigned(body: Iterable[nodes.Node]) -> set[str]:
    return {name.name for node in body for name in node.find_all(nodes.Name) if name.ctx == "store"}


def _read_first(body: Iterable[object]) -> set[str]:
    """The names that may be read before they are set."""
    read, known = set[str](), set[str]()
    for node in body:
        if isinstance(node, nodes.NSRef) or (isinstance(node, nodes.Name) and node.ctx == "load"):
            read |= {node.name} - known
        elif isinstance(node, nodes.Node):
            for _, part in node.iter_fields():
                read |= _read_first(part if isinstance(part, list) else [part]) - known
            if isinstance(node, nodes.Assign) and isinstance(node.target, nodes.Name):
                known.add(node.target.name)
    return read
