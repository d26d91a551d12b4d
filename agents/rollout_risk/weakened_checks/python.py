"""Tests as pytest and unittest find them."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from agents.evidence.code.python_functions import abridged, edited, unedited
from agents.evidence.code.syntax import children, text_of
from agents.rollout_risk.weakened_checks import assertions, nodes
from agents.rollout_risk.weakened_checks.assertions import Assertion
from agents.rollout_risk.weakened_checks.suite import Reader, Skip, Test, reached, skip_when

_MARK = re.compile(r"(\w+\.)*(skip(?!_?(if|unless))\w*|xfail|expectedFailure)")
_CONDITIONAL_MARK = re.compile(r"(?i)(\w+\.)*(xfail|skip_?if\w*|skip_?unless\w*)")
_SKIP_CALL = re.compile(r"(pytest\.)?(skip|xfail)|\w+\.skipTest|(\w+\.)*SkipTest")
_ASSERTION = re.compile(r"_?(assert|check_|verify_|expect_)\w*|raises|warns|fail")
_MAY_MARK = re.compile(r"@(?![\w.]*\bpatch\b)")
_SET_UP = ("setUp", "setUpClass", "setUpTestData", "setUpModule", "setup_method", "setup_class", "setup_module")
_DEFINITIONS = ("function_definition", "class_definition", "decorated_definition")


def without_unedited_tests(text: str, other: str) -> str:
    """Return a version of a file without the bodies of the tests that the other version has too.

    What skips a class or a module shows on any of its tests, so of those with no mark of their own, one is enough.
    It is the first, since a later one may stand in an `if` after the class.
    """
    replacing = {each.name for each in edited(text, other) | edited(other, text)}
    shared = [each for each in unedited(text, other) if each.name.startswith("test") and each.name not in replacing]
    plain = [each for each in shared if not _MAY_MARK.search(text, each.start, each.body)]
    spare = set(plain).difference({(each.classes, each.indent): each for each in reversed(plain)}.values())
    return abridged(text, emptied=set(shared) - spare, dropped=spare)


def _tests(reader: Reader, path: str, root: Node) -> Iterator[Test]:
    source = text_of(root)
    aliases = {
        text_of(nodes.field(node, "left")): value
        for statement in children(root)
        for node in children(statement)[:1]
        if node.type == "assignment" and (value := nodes.field(node, "right"))
    }

    def within(block: Node, groups: tuple[str, ...], inherited: list[Skip], is_collected: bool) -> Iterator[Test]:
        members = list(nodes.walk(block, lambda node: node.type not in _DEFINITIONS))
        marks = [*inherited, *_shared_skips(reader, path, members)]
        for table in (node for node in members if node.type == "assignment" and _rows(node)):
            yield Test(reader, path, groups, text_of(nodes.field(table, "left")), table, is_helper=True)
        for node in (node for node in members if node.type in _DEFINITIONS):
            definition = nodes.field(node, "definition") or node
            name, body = text_of(nodes.field(definition, "name")), nodes.field(definition, "body")
            decorators = [children(part)[0] for part in children(node) if part.type == "decorator"]
            own = [*marks, *(skip for each in decorators for skip in _marks(aliases.get(text_of(each), each)))]
            if definition.type == "function_definition":
                is_fixture = any("fixture" in text_of(each).partition("(")[0] for each in decorators)
                is_test = is_collected and name.startswith("test") and not is_fixture
                yield Test(reader, path, groups, name, node, own if is_test else [], is_helper=not is_test)
            elif body:
                is_named = name.startswith("Test") or name.endswith(("Mixin", "Base"))
                has_tests = (
                    is_named or nodes.field(definition, "superclasses") or re.search(rf"[(,]\s*{name}\b", source)
                )
                yield from within(body, (*groups, name), own, bool(has_tests))

    return within(root, (), [], True)


def _shared_skips(reader: Reader, path: str, members: list[Node]) -> Iterator[Skip]:
    """Yield what skips a whole module or class: `pytestmark`, `__test__`, and a skip in its body or set-up."""
    for node in members:
        target, value = text_of(nodes.field(node, "left")), nodes.field(node, "right")
        if node.type == "assignment" and value and target == "pytestmark":
            yield from (skip for each in (value, *children(value)) for skip in _marks(each))
        elif node.type == "assignment" and value and target == "__test__":
            yield from skip_when("__test__", node, value, holds=False)
        elif node.type in _DEFINITIONS:
            name = text_of(nodes.field(nodes.field(node, "definition") or node, "name"))
            is_automatic = node.type == "decorated_definition" and "autouse=True" in text_of(children(node)[0])
            if name in _SET_UP or is_automatic:
                yield from Test(reader, path, (), name, node, is_helper=True).skips
        else:
            yield from reached(node, _skips(node))


def _marks(mark: Node) -> Iterator[Skip]:
    if mark.parent and mark.parent.type == "call":
        return
    name = nodes.callee(mark) or text_of(mark)
    given = [*nodes.arguments(mark)[:1], *filter(None, [nodes.keywords(mark).get("condition")])]
    if given and _CONDITIONAL_MARK.fullmatch(name):
        if given[0].type == "string" and "xfail" not in name:  # An expression for pytest, or a feature for Django.
            yield Skip(name, mark.start_point[0] + 1, nodes.one_line(given[0]))
        else:
            yield from skip_when(name, mark, given[0], holds="unless" not in name.lower())
    elif _MARK.fullmatch(name) or _CONDITIONAL_MARK.fullmatch(name):
        yield from skip_when(name, mark)


def _skips(node: Node) -> Iterator[Skip]:
    if node.type == "keyword_argument" and text_of(nodes.field(node, "name")) == "marks":  # One case of a table.
        case = nodes.one_line(children(node.parent)[0])
        for skip in (skip for each in nodes.walk(node) for skip in _marks(each) if each.type in ("call", "attribute")):
            yield Skip(skip.how, skip.line, skip.condition or f"the case is {case}")
    elif node.type == "raise_statement" and text_of(node).endswith("SkipTest"):
        yield from skip_when("SkipTest", node)
    elif name := nodes.callee(node):
        if name.endswith("importorskip"):
            yield Skip(name, node.start_point[0] + 1, f"{nodes.plain(nodes.field(node, 'arguments'))} is missing")
        elif name.endswith((".add_marker", ".applymarker")):
            yield from (skip for mark in nodes.arguments(node) for skip in _marks(mark))
        elif _SKIP_CALL.fullmatch(name) and node.parent and node.parent.type != "decorator":
            yield from skip_when(name, node)


def _assertion(node: Node) -> Assertion | None:
    if node.type == "assert_statement" and children(node):
        return assertions.of_condition(node, children(node)[0])
    owner, _, name = nodes.callee(node).rpartition(".")
    if not _ASSERTION.fullmatch(name) or (name.startswith(("check", "verify", "expect")) and owner not in ("", "self")):
        return None
    mock = nodes.field(nodes.field(node, "function"), "object") if re.search("call|await", name) else None
    return assertions.of_matcher(node, name, [*filter(None, [mock]), *nodes.arguments(node)])


def _rows(node: Node) -> list[Node]:
    if nodes.callee(node).endswith((".parametrize", "parameterized.expand")):
        return [row for table in nodes.arguments(node)[-1:] if table.type in nodes.LISTS for row in children(table)]
    table = nodes.field(node, "right") if node.type in ("for_statement", "assignment") else None
    is_table = node.type == "for_statement" or "cases" in text_of(nodes.field(node, "left")).lower()
    return children(table) if table and table.type in nodes.LISTS and is_table else []


READER = Reader(_tests, _assertion, _skips, _rows)
