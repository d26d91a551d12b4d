"""Functions whose work outlives the call. Only the first test to call one runs that work; later ones still rely on it."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from agents.selective_test.outline.uses import Function, chain_of, own_nodes, parameters_of

CACHING = re.compile(r"cache|memo|lazy|reify|once|singleton", re.IGNORECASE)

_MUTATOR = re.compile(r"(append|add|extend|insert|update|setdefault|set|put|push|register)(left|_\w+)?")


class Keeping(NamedTuple):
    holder: str | None
    """The parameter that a result is kept on; empty if it is kept for everyone, None if it is not kept."""
    writes: list[str]


def stores_in(node: ast.AST) -> Iterator[list[str]]:
    """The chain of names behind each attribute, item or container that the node stores into."""
    match node:
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            yield chain_of(node)
        case ast.Call(ast.Attribute(target, method)) if _MUTATOR.fullmatch(method):
            yield chain_of(target)
        case ast.Call(ast.Name("setattr") | ast.Attribute(attr="__setattr__"), [target, name, _]):
            yield [*chain_of(target), str(name.value) if isinstance(name, ast.Constant) else "__dict__"]


def fields_set_by(function: Function) -> set[str]:
    chains = (chain for node in own_nodes(function) for chain in stores_in(node))
    return {chain[1] for chain in chains if chain[1:] and chain[0] == "self"}


def keeping(
    function: Function, nodes: list[ast.AST], local: Collection[str], siblings: Mapping[str, Function]
) -> Keeping:
    """`siblings` are the methods of its class, one of which may do the storing."""
    aliases = {
        node.targets[0].id: chain_of(node.value)
        for node in nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Name)
        and isinstance(node.value, ast.Name | ast.Attribute | ast.Subscript)
    }
    stores = [[*aliases.get(chain[0], chain[:1]), *chain[1:]] for n in nodes for chain in stores_in(n) if chain]
    stores = [chain for chain in stores if chain]
    shared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    for chain in stores:
        if chain[0] not in local:
            shared.add(".".join(chain))
        elif chain[0] == "cls" or "__class__" in chain:
            shared.add(".".join(["cls", *chain[1:]]))
    if shared or _has_mutable_default(function):
        return Keeping("", sorted(shared))
    if function.name in ("__init__", "__post_init__", "__setstate__"):
        return Keeping(None, [])
    parameters = parameters_of(function)
    kept = {(chain[0], chain[1]) for chain in stores if chain[1:] and chain[0] in parameters}
    checked = set(_checks(nodes, aliases))
    if any(holder == "self" for holder, _ in checked):
        for node in nodes:
            if isinstance(node, ast.If):
                kept.update(("self", field) for field in _set_by_calls(node, siblings))
    return Keeping(min((holder for holder, _ in kept & checked), default=None), [])


def _set_by_calls(branch: ast.If, siblings: Mapping[str, Function]) -> Iterator[str]:
    for statement in branch.body:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), name))) if name in siblings:
                yield from fields_set_by(siblings[name])


def _has_mutable_default(function: Function) -> bool:
    return any(isinstance(value, ast.Dict | ast.List | ast.Set) for value in function.args.defaults)


def _checks(nodes: list[ast.AST], aliases: Mapping[str, list[str]]) -> Iterator[tuple[str, str]]:
    """The fields that are looked at to see whether the work is already done."""
    for node in nodes:
        looked: list[ast.AST] = []
        match node:
            case ast.If(test) | ast.IfExp(test):
                looked = [test]
            case ast.Try(body=[first, *_]):
                looked = [first]
            case ast.BoolOp(ast.Or(), [first, *_]):
                looked = [first]
            case ast.Call(ast.Attribute(attr="get" | "setdefault") | ast.Name("getattr")):
                looked = [node]
        for inner in (inner for root in looked for inner in ast.walk(root)):
            match inner:
                case ast.Attribute(ast.Name(holder), field, ast.Load()):
                    yield holder, field
                case ast.Call(ast.Name("hasattr" | "getattr"), [ast.Name(holder), ast.Constant(str(field)), *_]):
                    yield holder, field
                case ast.Name(name) if len(aliases.get(name, ())) > 1:
                    yield aliases[name][0], aliases[name][1]
