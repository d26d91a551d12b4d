"""What a Python file defines, and what surrounds a place in it. Tree-sitter reads syntax newer than our Python's."""

import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from agents.evidence.code.python_functions import abridged, functions_in
from agents.evidence.code.syntax import parser_for, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

Shape = frozenset[str]
"""What the users of a name depend on: parameters (with `=` if optional), decorators and base classes."""
IMPORTED: Shape = frozenset({"(imported)"})

_BLOCKS = re.compile(
    r"block|decorated_definition|expression_statement|ERROR|\w+_clause|(if|try|with|for|while)_statement"
)
_OWN_ATTRIBUTE = re.compile(r"\.(?:(?<=\bself\.)|(?<=\bcls\.))(\w+)\s*(?::[^=\n]+)?=(?!=)")
_MAKES_ANY_NAME = re.compile(
    r"globals\(\)(?:\.update|\[.*\]\s*=(?!=)|\))|\n(?:locals|vars)\(\)|\n {0,8}exec\("
    r"|global_enum|(?:locals|vars)\(\)\.update"
)
_MAKES_NAMES = re.compile(r"globals\(\)|sys\.modules\[|locals\(\)\[")
_EXPECTS_FAILURE = re.compile(r"raises|suppress|throws|expect\w*(error|exception)", re.IGNORECASE)
_FIELD = "(field)"
_WORD = re.compile(r"\w+")


def compiles(text: str) -> bool:
    """Whether our own Python accepts the file. Nothing in it is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<change>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def mentions(text: str, name: str) -> bool:
    word = re.escape(name)  # A pattern that begins with a literal is sought many times faster.
    return name in text and re.search(rf"{word}\b(?<!\w{word})", text) is not None


def still_fits(old: Shape, new: Shape) -> bool:
    """Whether parameters were only added or made optional, so that every call which fitted still does."""
    gained = (each.endswith("=") or re.match(r"\*+\w", each) for each in new - old)
    return all(gained) and all(f"{each}=" in new for each in old - new)


class Source:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def root(self) -> "Node":
        return parser_for("python").parse(self.text.encode()).root_node

    @cached_property
    def outline(self) -> "Node":
        """The tree without the bodies of functions, except those that set an attribute."""
        text = self.text
        plain = (each for each in functions_in(text) if not _OWN_ATTRIBUTE.search(text, each.body, each.end))
        return Source(abridged(text, emptied=plain)).root

    @cached_property
    def definitions(self) -> dict[str, Shape]:
        """Each name of the module, each `Class.member`, and `*module` for each star import."""
        found: dict[str, Shape] = {}
        for name, shape in _definitions(self.root if self.outline.has_error else self.outline, ""):
            found[name] = found.get(name, Shape()) | shape
        return found

    @cached_property
    def classes(self) -> set[str]:
        return set(re.findall(r"class (\w+)[(:\[]", self.text))

    @cached_property
    def makes_names(self) -> bool:
        """Whether the module may get names that no statement of it binds."""
        return self.makes_any_name or _MAKES_NAMES.search(self.text) is not None

    @cached_property
    def makes_any_name(self) -> bool:
        """Whether it may even get names that it never spells out."""
        return _MAKES_ANY_NAME.search(self.text) is not None

    def around(self, line: int, column: int) -> list["Node"]:
        """The nodes that hold a place, innermost first. The column counts characters, from 1."""
        point = (line - 1, len(self.line(line)[: column - 1].encode()))
        node, nodes = self.root.descendant_for_point_range(point, (point[0], point[1] + 1)), []
        while node is not None:
            nodes.append(node)
            node = node.parent
        return nodes

    def line(self, number: int) -> str:
        return "".join(self._lines[number - 1 : number])

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")


def is_caught(around: list["Node"], *errors: str) -> bool:
    """Whether one of these errors is handled or expected there, as by `try` or `pytest.raises`.

    A handler for everything counts only if `Exception` is among `errors`: it hides a mistake, but does not excuse it.
    """
    for inner, node in pairwise(around):
        if node.type == "try_statement" and inner == node.child_by_field_name("body"):
            handlers = (child for child in node.children if child.type == "except_clause")
            caught = [_heading(handler).removeprefix("except").strip(" *:") or "Exception" for handler in handlers]
        elif node.type == "with_statement" and inner.type == "block" and _EXPECTS_FAILURE.search(_heading(node)):
            caught = [_heading(node).replace("Exception", errors[0])]
        elif node.type == "call" and _EXPECTS_FAILURE.search(text_of(node.child_by_field_name("function"))):
            caught = [text_of(node)] if any(outer.type == "lambda" for outer in around) else []
        else:
            continue
        if not set(errors).isdisjoint(_WORD.findall(" ".join(caught))):
            return True
    return False


def conditions(around: list["Node"]) -> list[str]:
    """The tests of the `if` statements that hold a place, in any of their branches."""
    tested = (node for node in around if node.type in ("if_statement", "elif_clause"))
    beside = (node for node in around if node.type in ("conditional_expression", "boolean_operator"))
    return [*(text_of(node.child_by_field_name("condition")) for node in tested), *map(text_of, beside)]


def is_in_function(around: list["Node"]) -> bool:
    return any(node.type in ("function_definition", "lambda") for node in around)


def _heading(node: "Node") -> str:
    return " ".join(text_of(child) for child in node.children if child.type not in ("block", "comment"))


def _definitions(block: "Node", prefix: str) -> Iterator[tuple[str, Shape]]:
    for node in block.named_children:
        name = prefix + text_of(node.child_by_field_name("name"))
        if node.type == "function_definition":
            yield name, _decorators(node) | _parameters(node)
        elif node.type == "class_definition" and (body := node.child_by_field_name("body")):
            members = list(_definitions(body, f"{name}."))
            bases = {f"({text_of(node.child_by_field_name('superclasses'))})"}
            fields = (shape for member, shape in members if member.endswith(("__init__", "__new__")) or _FIELD in shape)
            yield name, _decorators(node).union(bases, *fields) - {_FIELD}
            yield from members
            yield from ((f"{name}.{attribute}", Shape()) for attribute in _OWN_ATTRIBUTE.findall(text_of(body)))
        elif node.type in ("import_statement", "import_from_statement"):
            yield from ((prefix + bound, IMPORTED) for bound in _imported(node))
        elif node.type in ("assignment", "type_alias_statement"):
            yield from _assigned(node, prefix)
        elif _BLOCKS.fullmatch(node.type):
            yield from _definitions(node, prefix)


def _imported(statement: "Node") -> Iterator[str]:
    for name in statement.children_by_field_name("name"):
        yield text_of(name.child_by_field_name("alias") or name).partition(".")[0]
    if any(child.type == "wildcard_import" for child in statement.children):
        yield f"*{text_of(statement.child_by_field_name('module_name'))}"


def _assigned(statement: "Node", prefix: str) -> Iterator[tuple[str, Shape]]:
    """An annotated name in a class may be a parameter of its constructor, as in a dataclass."""
    left, right = statement.child_by_field_name("left"), statement.child_by_field_name("right")
    if left is not None and left.type not in ("attribute", "subscript"):
        is_field = prefix and statement.child_by_field_name("type")
        for name in _WORD.findall(text_of(left)):
            yield prefix + name, Shape((_FIELD, name + "=" * bool(right)) if is_field else ())
    if right is not None and right.type == "assignment":
        yield from _assigned(right, prefix)


def _parameters(function: "Node") -> Shape:
    """Without their annotations or the values of their defaults."""
    listed = function.child_by_field_name("parameters")
    parameters = (node for node in (listed.named_children if listed else ()) if node.type != "comment")
    return Shape(re.split("[:=]", text_of(node))[0].strip() + "=" * ("default" in node.type) for node in parameters)


def _decorators(definition: "Node") -> Shape:
    siblings = definition.parent.children if definition.parent and "decorated" in definition.parent.type else ()
    return Shape(text_of(node).partition("(")[0] for node in siblings if node.type == "decorator")
