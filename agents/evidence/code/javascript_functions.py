"""A JavaScript or TypeScript file as nested function bodies, to tell which of them an edit is in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.evidence.code.syntax import descendants, parser_for, text_of
from arbitration.paths import extension_of

if TYPE_CHECKING:
    from tree_sitter import Node

_GRAMMARS = {
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    "tsx": "tsx",
}
FUNCTIONS = frozenset(
    {"function_declaration", "function_expression", "arrow_function", "method_definition"}
    | {"generator_function", "generator_function_declaration"}
)
_NAMES = ("identifier", "shorthand_property_identifier")


@dataclass
class Scope:
    """A module, or the body of a function. The signature belongs to the scope around it."""

    first: int = 0
    """The line on which the signature starts."""
    line: int = 0
    """The line on which the body starts, or 0 for a module."""
    last: int = 0
    text: list[bytes] = field(default_factory=list)
    """The source before, between and after the inner bodies."""
    inner: list["Scope"] = field(default_factory=list)
    uses: set[str] = field(default_factory=set)
    """The names of values in that source."""


def parse_script(path: str, text: str | None) -> "Node | None":
    """Return the syntax tree, or None if the file is missing, is in another language or does not parse."""
    if text is None or not (grammar := _GRAMMARS.get(extension_of(path))):
        return None
    root = parser_for(grammar).parse(text.encode()).root_node
    return None if root.has_error else root


def scopes_of(path: str, text: str | None) -> Scope | None:
    """Return the module's scope, or None if it cannot be parsed."""
    return (root := parse_script(path, text)) and scope_of(root)


def scope_of(outermost: "Node") -> Scope:
    """Return the scope of a module or of one of its statements."""
    source, offset = outermost.text or b"", outermost.start_byte
    scopes = [(Scope(), outermost)]
    for scope, top in scopes:
        start, pending = top.start_byte, [top]
        while pending:
            node = pending.pop()
            body = node.child_by_field_name("body") if node.type in FUNCTIONS else None
            if body is None:
                scope.uses.update([text_of(node)] if node.type in _NAMES else ())
                pending += reversed(node.named_children)
                continue
            signature = (part for child in node.named_children if child != body for part in descendants(child))
            scope.uses.update(text_of(part) for part in signature if part.type in _NAMES)
            inner = Scope(node.start_point[0] + 1, body.start_point[0] + 1, body.end_point[0] + 1)
            scope.text.append(source[start - offset : body.start_byte - offset])
            scope.inner.append(inner)
            scopes.append((inner, body))
            start = body.end_byte
        scope.text.append(source[start - offset : top.end_byte - offset])
    return scopes[0][0]


def edited_scopes(before: Scope, after: Scope) -> Iterator[tuple[Scope, Scope]]:
    """The outermost scopes whose own text differs, as they were and as they are."""
    pairs = [(before, after)]
    for old, new in pairs:
        if old.text == new.text:
            pairs += zip(old.inner, new.inner, strict=True)
        else:
            yield old, new
