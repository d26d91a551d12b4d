"""A Go file as its top-level declarations, to tell which statements an edit is in and where a name is used."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.evidence.code.syntax import children, descendants, line_of, parser_for, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

Span = tuple[int, int]
"""A first and a last line."""

_FUNCTIONS = ("function_declaration", "method_declaration")
_DIRECTIVE = re.compile(r"^[ \t]*//(?:go:(?!generate)| ?\+build |export ).*", re.MULTILINE)
_PURE_CALL = re.compile(
    r"make|new|len|string|u?int\d*|float\d+|\[\]\w+|\(.*\)|errors\.New|fmt\.(Errorf|Sprintf)|regexp\.MustCompile"
    r"|time\.Duration|reflect\.Type(Of|For).*",
    re.DOTALL,
)


@dataclass(frozen=True)
class Declaration:
    """A function, a method, a type, a variable, or a group of constants, since `iota` ties those together."""

    node: "Node"
    names: tuple[str, ...]
    """What it defines. For a method that is its receiver's type, whose method set it is part of."""

    @property
    def span(self) -> Span:
        return _span(self.node)

    @property
    def is_function(self) -> bool:
        return self.node.type in _FUNCTIONS

    @property
    def is_method(self) -> bool:
        return self.node.type == "method_declaration"

    @property
    def is_visible_to_reflection(self) -> bool:
        """Whether a value that leads to it can show its signature. Unexported methods are hidden."""
        return not self.is_method or text_of(self.node.child_by_field_name("name"))[0].isupper()

    @property
    def acts_at_start_up(self) -> bool:
        """Whether it may do more at start-up than give its names their values."""
        if self.node.type != "var_spec":
            return self.names in (("init",), ("TestMain",))
        pending = [self.node]
        for node in pending:
            callee = node.child_by_field_name("function") if node.type == "call_expression" else None
            if callee and (not _PURE_CALL.fullmatch(text_of(callee)) or text_of(callee).startswith("(func")):
                return True
            pending += node.named_children if node.type != "func_literal" else ()
        return False

    def uses_of(self, name: str) -> Iterator[Span | None]:
        """Yield the statement around each use of a name, or None for a use that is in no statement."""
        wanted = name.encode()
        for node in descendants(self.node) if wanted in (self.node.text or b"") else ():
            if node.type in ("identifier", "type_identifier", "field_identifier") and node.text == wanted:
                while node.parent and node.parent.type != "statement_list":
                    node = node.parent
                yield _span(node) if node.parent else None


@dataclass
class GoFile:
    directives: list[str] = field(default_factory=list)
    """Comments that the compiler reads, such as build constraints."""
    package: str = ""
    imports: set[tuple[str, str]] = field(default_factory=set)
    """Each one's name in the file, as far as its path shows, and its path."""
    declarations: dict[tuple[str, int], Declaration] = field(default_factory=dict)
    """By a key that stays the same when one is edited or moved."""

    @property
    def start_up_order(self) -> list[tuple[str, int]]:
        return [key for key, declaration in self.declarations.items() if declaration.acts_at_start_up]


def parse_go(text: str | None) -> GoFile | None:
    """Return the file's parts, or None if there is no text or it does not parse."""
    root = parser_for("go").parse((text or "").encode()).root_node
    if text is None or root.has_error:
        return None
    file, repeats = GoFile(_DIRECTIVE.findall(text)), defaultdict[str, int](int)
    for node in (part for top in children(root) for part in _parts(top)):
        if node.type == "package_clause":
            file.package = text_of(node).split()[-1]
        elif node.type == "import_spec":
            path = text_of(node.child_by_field_name("path"))[1:-1]
            usual = re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2]
            file.imports.add((text_of(node.child_by_field_name("name")) or usual, path))
        else:
            specs = children(node) if node.type == "const_declaration" else [node]
            names = [text_of(name) for spec in specs for name in spec.children_by_field_name("name") if name.is_named]
            if receiver := node.child_by_field_name("receiver"):
                names[:0] = [text_of(part) for part in descendants(receiver) if part.type == "type_identifier"][:1]
            repeats[key := ".".join(names)] += 1
            file.declarations[key, repeats[key]] = Declaration(node, tuple(names[:1] if receiver else names))
    return file


def _parts(node: "Node") -> list["Node"]:
    groups = ("import_declaration", "import_spec_list", "var_declaration", "var_spec_list", "type_declaration")
    return [part for child in children(node) for part in _parts(child)] if node.type in groups else [node]


def edits(old: Declaration, new: Declaration) -> Iterator[tuple[Span, Span] | None]:
    """Yield, for each edit, lines of which a test must have run one to reach it, and the edit's new lines.

    Those are the edited statement and the rest of its block. None stands for an edit outside any function's body.
    """
    pending: list[tuple[Node, Node, tuple[Span, Span] | None]] = [(old.node, new.node, None)]
    while pending:
        before, after, around = pending.pop()
        if before.text == after.text:
            continue
        olds, news = _code_in(before), _code_in(after)
        if before.type == after.type == "statement_list" and olds and news:
            olds, news, last = children(before), children(after), _span(before)[1]
            if len(olds) == len(news):
                pending += [(a, b, ((line_of(a), last), _span(b))) for a, b in zip(olds, news, strict=True)]
            else:
                same = next((n for n, (a, b) in enumerate(zip(olds, news, strict=False)) if a.text != b.text), -1)
                yield (line_of(olds[same]), last), (line_of(news[same]), _span(after)[1])
        elif before.type == after.type and olds and len(olds) == len(news) and "string" not in before.type:
            pending += [(a, b, around) for a, b in zip(olds, news, strict=True)]
        elif before.type == after.type == "block":
            yield _span(before), _span(after)
        else:
            yield around


def _code_in(node: "Node") -> list["Node"]:
    return [child for child in node.children if child.type != "comment"]


def _span(node: "Node") -> Span:
    return line_of(node), line_of(node) + (node.text or b"").rstrip().count(b"\n")
