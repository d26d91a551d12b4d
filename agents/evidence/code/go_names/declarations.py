"""What one Go file declares at its top level, with signatures, fields and methods."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NotRequired, TypedDict

from agents.evidence.code.facts import FactKind
from agents.evidence.code.syntax import children, line_of, parser_for, text_of
from arbitration.text import decode

if TYPE_CHECKING:
    from tree_sitter import Node

_CONSTRAINT = re.compile(r"^//(?:go:build| \+build) (.+?)\s*$", re.MULTILINE)
# Valid syntax that the grammar rejects, and what it accepts in its place. Lines keep their numbers.
_NEWER_SYNTAX = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (rb"(?<![\w.])new\((?!\[|\*|map\[|struct|chan |func\(|interface)", rb"println("),
        # A method's type parameters join its receiver's.
        (rb"^(func \([^)\n]*)(\) \w+)(\[[^\n]*?\])(?=\()", rb"\1 /*\3*/\2"),
        (rb"^(\s*(?:const|var|type) \([^()\n]*)\)", rb"\1;)"),
    )
]
_TOKEN = (
    rb"""[^\n`"'/]++|`[^`]*+`|"(?:\\.|[^"\n])*+"|'(?:\\.|[^'\n])*+'|//.*+|/\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/|/(?!\*)"""
)
# A function's body as gofmt lays it out. Bodies are most of a file, and declare nothing.
_BODY = re.compile(rb"(\nfunc [^\n`]*\{)((?:\r?\n(?:\t(?:%b)*+)?(?=\r?\n))++)(?=\r?\n\}\r?\n)" % _TOKEN)


class Signature(TypedDict):
    parameters: list[str]
    """The type of each, as written. A variadic one starts with `...`."""
    results: list[str]


class Declaration(TypedDict):
    line: int
    kind: str
    """`func`, `var`, `const`, `field`, or for a type `struct`, `interface`, `alias` or `type`."""
    signature: NotRequired[Signature]
    type: NotRequired[str]
    """As written: that of a variable or a field, or the one that a type is defined from."""
    members: NotRequired[dict[str, "Declaration"]]
    """A struct's fields or an interface's methods."""
    embedded: NotRequired[list[str]]
    type_parameters: NotRequired[list[str]]
    """Of a function."""


class Import(TypedDict):
    path: str
    alias: str
    line: int


class Declarations(TypedDict):
    package: str
    constraint: str
    """The expression after `//go:build`."""
    is_whole: bool
    """False if the declarations do not parse, so that some may be missing."""
    imports: list[Import]
    names: dict[str, Declaration]
    """A method is `Type.Name`."""
    repeated: dict[str, int]
    """Each name that the file declares again, with the line."""


@lru_cache(maxsize=8)
def parse_go(data: bytes) -> tuple[bytes, "Node"]:
    """The text that was parsed, and its tree, which may have errors."""
    source = decode(data).encode(errors="replace") + b"\n"
    root = parser_for("go").parse(source).root_node
    if root.has_error:
        for pattern, replacement in _NEWER_SYNTAX:
            source = pattern.sub(replacement, source)
        root = parser_for("go").parse(source).root_node
    return source, root


def _only_line_breaks(body: re.Match[bytes]) -> bytes:
    return body[1] + b"\n" * body[2].count(b"\n")


def _extract(data: bytes) -> Declarations:
    source, root = parse_go(_BODY.sub(_only_line_breaks, data))
    if root.has_error:
        source, root = parse_go(data)
    found = Declarations(package="", constraint="", is_whole=not root.has_error, imports=[], names={}, repeated={})
    for node in root.named_children:
        if node.type == "package_clause":
            found["package"] = text_of(node.named_children[-1])
            found["constraint"] = " && ".join(_CONSTRAINT.findall(source[: node.start_byte].decode())[:1])
        elif node.type == "import_declaration":
            for spec in specs_of(node):
                path, alias = text_of(spec.child_by_field_name("path")), text_of(spec.child_by_field_name("name"))
                found["imports"].append(Import(path=path[1:-1], alias=alias, line=line_of(spec)))
        for name, declaration in _declared(node):
            if name in found["names"]:
                found["repeated"][name] = declaration["line"]
            elif name.rpartition(".")[2] != "_" and name != "init":
                found["names"][name] = declaration
    return found


def specs_of(declaration: "Node") -> list["Node"]:
    """The entries of an `import`, `var`, `const` or `type`, with or without brackets."""
    lists = [child.named_children if child.type.endswith("_list") else [child] for child in declaration.named_children]
    return [spec for specs in lists for spec in specs if spec.type != "comment"]


def _declared(node: "Node") -> list[tuple[str, Declaration]]:
    if node.type in ("function_declaration", "method_declaration"):
        name = text_of(node.child_by_field_name("name"))
        if receiver := _types_in(node.child_by_field_name("receiver")):
            name = f"{receiver[0].strip('(*) ').partition('[')[0]}.{name}"
        return [(name, _function(node))]
    if node.type == "type_declaration":
        return [(text_of(spec.child_by_field_name("name")), _type(spec)) for spec in specs_of(node)]
    if node.type in ("var_declaration", "const_declaration"):
        return [each for spec in specs_of(node) for each in _variables(spec, node.type.partition("_")[0])]
    return []


def names_of(node: "Node") -> list["Node"]:
    return [name for name in node.children_by_field_name("name") if name.is_named]


def _variables(spec: "Node", kind: str) -> list[tuple[str, Declaration]]:
    written = text_of(spec.child_by_field_name("type"))
    return [(text_of(name), Declaration(line=line_of(name), kind=kind, type=written)) for name in names_of(spec)]


def _function(node: "Node") -> Declaration:
    result = node.child_by_field_name("result")
    results = _types_in(result) if result is None or result.type == "parameter_list" else [text_of(result)]
    signature = Signature(parameters=_types_in(node.child_by_field_name("parameters")), results=results)
    generic = [name for each in children(node.child_by_field_name("type_parameters")) for name in names_of(each)]
    found = Declaration(line=line_of(node), kind="func", signature=signature)
    return {**found, "type_parameters": [text_of(name) for name in generic]} if generic else found


def parameters_in(parameters: "Node | None") -> Iterator[tuple[list["Node"], "Node"]]:
    """Each declaration in a list, with its names. In a long `a, b, c T` the grammar takes the first names for types."""
    entries = children(parameters)
    has_names = any(map(names_of, entries))
    earlier: list[Node] = []
    for each in entries:
        if has_names and not names_of(each):
            earlier.append(each)
        else:
            yield [*earlier, *names_of(each)], each
            earlier = []


def _types_in(parameters: "Node | None") -> list[str]:
    types = []
    for names, each in parameters_in(parameters):
        dots = "..." if each.type == "variadic_parameter_declaration" else ""
        types += [dots + text_of(each.child_by_field_name("type"))] * max(len(names), 1)
    return types


def _type(spec: "Node") -> Declaration:
    body, line = spec.child_by_field_name("type"), line_of(spec)
    if body is None or body.type not in ("struct_type", "interface_type"):
        return Declaration(line=line, kind="alias" if spec.type == "type_alias" else "type", type=text_of(body))
    found = Declaration(line=line, kind=body.type.partition("_")[0], members={}, embedded=[])
    for entry in children(children(body)[0] if body.type == "struct_type" and children(body) else body):
        if entry.type == "method_elem":
            found["members"][text_of(entry.child_by_field_name("name"))] = _function(entry)
        elif names_of(entry):
            found["members"].update(_variables(entry, "field"))
        else:
            written = text_of(entry.child_by_field_name("type") or entry)
            found["embedded"].append(written)
            if body.type == "struct_type":
                name = written.partition("[")[0].rpartition(".")[2]
                found["members"][name] = Declaration(line=line_of(entry), kind="field", type=written)
    return found


GO_DECLARATIONS = FactKind("go-declarations", 3, _extract)
