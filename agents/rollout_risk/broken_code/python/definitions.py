"""Finds the code that gives each name of a Python file its meaning, without parsing the file."""

import keyword
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from agents.evidence.code.python_functions import Function, abridged, functions_in, without_prose
from agents.evidence.code.words import words_in

IMPORT = re.compile(r"[ \t]*+(?:from +[\w.]+ +)?import\b([\s\S]*+)")
_IMPORTED = re.compile(r"([\w.]++)(?:\s++as\s++(\w++))?")
_CLASS = re.compile(r"[ \t]*+class (\w++)")
_BINDS = re.compile(r"[ \t]*+(?:class (\w++)|(\w++)[ \t]*+[:=])")
_BINDS_LOCALS = re.compile(r"[ \t]*+(?:(?:async )?for ([\w, ()]+?) in |([\w, ()]++)[:=])|.* as (\w++)")
_SETS_ATTRIBUTE = re.compile(
    r"\.(?:(?<=self\.)|(?<=cls\.))(\w++)(?=[ \t]*+(?::[^=\n]{1,200}+|(?:, [\w.]++){1,9}+ )?=(?!=))"
)
_ANNOTATED = re.compile(r"\b(\w++): ((?:[^,=()\[]|\[[^=()\[\]]*+)++)")
_BRACKETS = re.compile(r"([()])")
_CALLEE = re.compile(r"[\w\]]")
_STRING = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?""")
_NO_NAMES = frozenset({*keyword.kwlist, "self"})


def names_in(code: str) -> set[str]:
    return set(filter(str.isidentifier, words_in(code) - _NO_NAMES))


def without_strings(code: str) -> str:
    return _STRING.sub("", code)


@lru_cache(maxsize=512)
def outer_statements(text: str) -> tuple[str, ...]:
    """Return the statements outside functions, in order. A heading or a decorator counts as one."""
    statements = _statements(abridged(text, dropped=functions_in(text)))
    return tuple(each for each in statements if each.strip() != "pass")


def bound_by(statement: str) -> str | None:
    """Return the name that a class's heading or a plain assignment binds."""
    match = _BINDS.match(statement)
    return (match[1] or match[2]) if match else None


def class_named(heading: str) -> str | None:
    match = _CLASS.match(heading)
    return match[1] if match else None


def special_owner(function: Function) -> str | None:
    """Return the class of a method such as `__call__`, which code reaches without naming it."""
    return class_named(function.classes[-1]) if function.classes and function.name.startswith("__") else None


@lru_cache(maxsize=512)
def bindings_in(text: str) -> dict[str, list[str]]:
    """Return the imports, assignments and class headings that say what each name is."""
    found = defaultdict(list)
    for statement in outer_statements(text):
        if imported := IMPORT.match(statement):
            for dotted, alias in _IMPORTED.findall(imported[1]):
                found[alias or dotted.partition(".")[0]].append(dotted.rpartition(".")[2])
        elif name := bound_by(statement):
            found[name].append(statement if class_named(statement) else _without_arguments(statement))
    return dict(found)


@lru_cache(maxsize=512)
def return_types_in(text: str) -> dict[str, list[str]]:
    """Return them by function, or by class for a special method."""
    found = defaultdict(list)
    for each in functions_in(text):
        if (arrow := text.rfind("->", each.start, each.body)) >= 0:
            found[special_owner(each) or each.name].append(text[arrow : each.body])
    return dict(found)


@lru_cache(maxsize=512)
def setters_in(text: str) -> dict[str, list[Function]]:
    """Return the methods that set each attribute."""
    found = defaultdict(list)
    for method in (each for each in functions_in(text) if each.classes):
        for name in set(_SETS_ATTRIBUTE.findall(text, method.body, method.end)):
            found[name].append(method)
    return dict(found)


@lru_cache(maxsize=512)
def attributes_set(text: str, method: Function) -> dict[str, frozenset[str]]:
    """Return the names that decide the type of each attribute that a method sets, also by way of its variables."""
    if not _SETS_ATTRIBUTE.search(text, method.body, method.end):
        return {}
    found: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    variables = {name: names_in(kind) for name, kind in _ANNOTATED.findall(text, method.start, method.body)}
    for statement in map(_without_arguments, _statements(text[method.body : method.end])):
        attributes, bound = _SETS_ATTRIBUTE.findall(statement), _BINDS_LOCALS.match(statement)
        if attributes or bound:
            sources = set().union(*(variables.get(name, [name]) for name in names_in(statement)))
            for name in attributes:
                found[name] |= sources
            if bound and not attributes:
                variables |= dict.fromkeys(words_in("".join(bound.groups(""))), sources)
    return dict(found)


def _without_arguments(code: str) -> str:
    """What a call returns seldom depends on its arguments, and they name a great deal."""
    kept, in_call = [], [False]
    for token in _BRACKETS.split(code):
        if token == ")" and len(in_call) > 1:
            in_call.pop()
        if not in_call[-1]:
            kept.append(token)
        if token == "(":
            in_call.append(in_call[-1] or _CALLEE.search("".join(kept[-2:-1])[-1:]) is not None)
    return "".join(kept)


def _statements(code: str) -> Iterator[str]:
    """Join the lines that brackets or backslashes continue."""
    lines: list[str] = []
    depth = 0
    for line in filter(None, map(str.rstrip, without_prose(code).split("\n"))):
        lines.append(line)
        bare = without_strings(line)
        depth += sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
        if depth <= 0 and not line.endswith("\\"):
            yield "\n".join(lines)
            lines, depth = [], 0
    if lines:
        yield "\n".join(lines)
