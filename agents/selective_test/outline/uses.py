"""The names that a piece of syntax uses, and a digest that ignores its layout."""

import ast
import re
import zlib
from collections.abc import Collection, Iterable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")

_DOTTED = re.compile(r"[\w.:]{1,120}")
_REFLECTION = ("getattr", "hasattr", "vars", "dir", "getmembers", "attrgetter", "methodcaller")


def digest(*parts: object) -> str:
    data = repr(parts).encode(errors="backslashreplace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def dump(nodes: Iterable[ast.AST | None]) -> list[str]:
    return [ast.dump(node, annotate_fields=False) if node else "" for node in nodes]


def header_of(node: ast.AST) -> list[ast.AST]:
    """What a statement evaluates itself, as against the statements in its blocks."""
    if not any(isinstance(getattr(node, block, None), list) for block in BLOCKS):
        return [node]
    fields = (value for name, value in ast.iter_fields(node) if name not in BLOCKS)
    parts = (part for value in fields for part in (value if isinstance(value, list) else [value]))
    return [part for part in parts if isinstance(part, ast.AST)]


def chain_of(node: ast.AST) -> list[str]:
    """The names in `a.b[0].c()`, root first; empty unless it starts with a name."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Attribute(value, name):
            return [*inner, name] if (inner := chain_of(value)) else []
        case ast.Subscript(value) | ast.Call(value) | ast.Starred(value):
            return chain_of(value)
    return []


def uses_of(nodes: Iterable[ast.AST | None], local: Collection[str] = ()) -> list[str]:
    tokens = {token for root in nodes if root for node in ast.walk(root) for token in _tokens(node)}
    return sorted(token for token in tokens if token not in local)


def _tokens(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name, ast.Load() | ast.Del()) | ast.AugAssign(ast.Name(name)):
            yield name
        case ast.Attribute(value, name):
            yield f"@{name}" if isinstance(value, ast.Name) and value.id in ("self", "cls") else f".{name}"
            if name == "__dict__":
                yield from _computed(value)
        case ast.Constant(str(text)) if _DOTTED.fullmatch(text):
            yield from (f".{part}" for part in re.split("[.:]", text) if part.isidentifier())
        case ast.alias(dotted) | ast.ImportFrom(str(dotted)):
            yield from (f".{part}" for part in dotted.split("."))
        case ast.MatchClass(kwd_attrs=names):
            yield from (f".{name}" for name in names)
        case ast.Call(ast.Name("globals" | "eval" | "exec")):
            yield "*globals"
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [target, *rest]) if name in _REFLECTION:
            if not (rest and isinstance(rest[0], ast.Constant)):
                yield from _computed(target)


def _computed(target: ast.AST) -> Iterator[str]:
    yield "*"
    yield from ("*globals" if name == "modules" else f"*{name}" for name in chain_of(target)[-1:])


def own_nodes(function: Function) -> Iterator[ast.AST]:
    """Its syntax, without the insides of the functions and classes that it defines."""
    pending: list[ast.AST] = list(function.body)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Function | ast.ClassDef | ast.Lambda):
            pending.extend(ast.iter_child_nodes(node))


def parameters_of(function: Function) -> list[str]:
    return [node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]


def locals_of(function: Function, nodes: list[ast.AST]) -> set[str]:
    """A name bound only in a comprehension is not the function's, and an imported one stays a use."""
    looped = {id(n) for node in nodes if isinstance(node, ast.comprehension) for n in ast.walk(node.target)}
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store) and id(n) not in looped}
    stored.update(node.name for node in nodes if isinstance(node, Function | ast.ClassDef))
    declared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    return stored.union(parameters_of(function)) - declared
