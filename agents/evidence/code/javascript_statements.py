"""The top level of a JavaScript or TypeScript module: what only defines a name, and what may do more on import."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.evidence.code.javascript_functions import FUNCTIONS, Scope, parse_script, scope_of
from agents.evidence.code.syntax import children, descendants, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_TYPES = ("interface_declaration", "type_alias_declaration", "function_signature", "ambient_declaration")
_NOT_HOISTED = ("lexical_declaration", "class_declaration", "abstract_class_declaration", "enum_declaration")
_ACTS = frozenset(
    {"call_expression", "new_expression", "await_expression", "assignment_expression", "update_expression"}
    | {"augmented_assignment_expression", "decorator", "class_static_block", "delete"}
    | {"jsx_element", "jsx_self_closing_element"}
)
_ONLY_BUILDS = re.compile(r"(Weak)?(Map|Set)|RegExp|Symbol(\.for)?|Text(En|De)coder|Object\.create")
_MAY_THROW = ("member_expression", "subscript_expression", "spread_element", "new_expression", "class_heritage")
_PRAGMA = re.compile(r"@(vitest|jest|jsx|flow)")

Key = tuple[tuple[str, ...], bool]
"""A definition's names, and whether it is exported."""


@dataclass
class Definition:
    """A statement, or one name of an import or export, that does nothing on import but give names their values."""

    names: tuple[str, ...]
    scope: Scope
    is_exported: bool = False
    is_import: bool = False
    may_throw: bool = False
    """Whether it takes a value apart on import, which fails if that value has another shape."""


@dataclass
class TopLevel:
    definitions: dict[Key, Definition] = field(default_factory=dict)
    effects: list[Scope] = field(default_factory=list)
    """Every other statement, in order. Types and comments are in neither."""
    sources: list[str] = field(default_factory=list)
    """The modules that it imports or exports from, in order."""
    order: list[Key | None] = field(default_factory=list)
    """The definitions that are not hoisted, with None for each effect among them."""


def top_level_of(path: str, text: str | None) -> TopLevel | None:
    """Return the module's statements, or None if it cannot be parsed."""
    if (root := parse_script(path, text)) is None:
        return None
    module = TopLevel()
    for node in root.named_children:
        declared = node.child_by_field_name("declaration") or node
        if declared.type in _TYPES or any(child.type == "type" for child in node.children):
            continue
        if node.type == "comment" and not _PRAGMA.search(text_of(node)):
            continue
        if source := node.child_by_field_name("source"):
            module.sources.append(text_of(source)[1:-1])
        found = {(each.names, each.is_exported): each for each in _definitions(node, declared, text_of(source))}
        if found and module.definitions.keys().isdisjoint(found):
            module.definitions |= found
            module.order += found if declared.type in _NOT_HOISTED else ()
        else:
            module.effects.append(scope_of(node))
            module.order.append(None)
    return module


def _definitions(node: "Node", declared: "Node", source: str) -> Iterator[Definition]:
    """Yield what a statement defines, or nothing if it may do more. A default export has no name to follow."""
    is_export = node.type == "export_statement"
    if any(child.type in ("default", "decorator") for child in node.children):
        return
    if declared.type == "enum_declaration" and declared.children[0].type == "const":
        return  # A compiler may copy its values into files that then never load the module.
    if node.type == "import_statement" or (is_export and declared == node):
        parts = list(descendants(node))
        listed = [part for part in parts if part.type in ("import_specifier", "export_specifier")]
        clauses = [part for part in parts if part.type in ("import_clause", "namespace_import")]
        listed += [name for clause in clauses for name in children(clause) if name.type == "identifier"]
        for part in listed:
            fields = filter(None, map(part.child_by_field_name, ("name", "alias")))
            names = [text_of(name) for name in fields] or [text_of(part)]
            if names[-1] == "default":
                yield Definition(("default",), scope_of(node), is_exported=True)
                continue
            text = f"{part.parent and part.parent.type} {text_of(part)} {source}".encode()
            yield Definition((names[-1],), Scope(text=[text], uses={names[0]}), is_export, is_import=bool(source))
    elif declared.type in FUNCTIONS or declared.type in _NOT_HOISTED:
        holders = children(declared) if declared.type == "lexical_declaration" else [declared]
        bound = [holder.child_by_field_name("name") for holder in holders]
        evaluated = list(_evaluated(declared))
        if all(name and name.type.endswith("identifier") for name in bound) and not any(map(_acts, evaluated)):
            may_throw = any(part.type in _MAY_THROW for part in evaluated)
            yield Definition(tuple(map(text_of, bound)), scope_of(node), is_export, may_throw=may_throw)


def _acts(node: "Node") -> bool:
    """Whether it may call or alter anything."""
    callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
    return node.type in _ACTS and not _ONLY_BUILDS.fullmatch(text_of(callee))


def _evaluated(declaration: "Node") -> Iterator["Node"]:
    """Yield the parts of a declaration that are evaluated on import."""
    pending = [declaration]
    for node in pending:
        yield node
        if node.type in FUNCTIONS:  # A computed name and decorators are evaluated at once, and the rest when called.
            pending += [part for part in descendants(node) if part.type in ("decorator", "computed_property_name")]
        elif node.type.endswith("field_definition") and all(child.type != "static" for child in node.children):
            pending += [part for part in node.children if part.type in ("decorator", "computed_property_name")]
        else:
            pending += node.children
