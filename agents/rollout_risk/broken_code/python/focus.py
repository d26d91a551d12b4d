"""Works out which names and functions of a Python file an edit can affect.

It goes by bare names, whichever module or class they belong to, so it finds more than is needed.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from agents.evidence.code.python_functions import Function, edited, functions_in
from agents.evidence.code.words import search_for, words_in
from agents.rollout_risk.broken_code.python.definitions import (
    IMPORT,
    attributes_set,
    bindings_in,
    bound_by,
    class_named,
    names_in,
    outer_statements,
    return_types_in,
    setters_in,
    special_owner,
    without_strings,
)
from agents.rollout_risk.broken_code.python.source import mentions

_GLOBAL = re.compile(r"global(?<=[ \t]global) ([\w, ]++)[ \t]*+(?=[#;\r\n]|\Z)")
_FIELD = re.compile(r"[ \t]++\w++[ \t]*+:")
_REACHES_ANY_NAME = re.compile(r"import\s++\*|from __future__|def __getattr|\A[ \t]*+(?:if|elif|else|except)\b")
_EVERY_NAME = "def"
"""Every function has this word."""


class _Statement(NamedTuple):
    text: str
    names: str = ""
    """Code with the names to which it gives a meaning."""
    constructs: str = ""
    """The class whose constructor it shapes."""


class Focus(NamedTuple):
    """What an edit can affect in one file: the functions that it changes, and those that mention a changed name."""

    old: str
    """The file before the edit."""
    names: set[str]
    edits: set[str]
    """The text of each edited function and statement, on either side."""

    def covers(self, line: str) -> bool:
        is_named = _EVERY_NAME in self.names or not self.names.isdisjoint(words_in(line))
        return is_named or any(line.strip() in edit for edit in self.edits)

    def functions(self, text: str) -> set[Function]:
        """Return those of either version that are in focus. A method also reaches names through its class's bases."""
        search, sources = search_for(self.names), {each: text[each.start : each.end] for each in functions_in(text)}
        return {
            each
            for each, source in sources.items()
            if source in self.edits or any(search(" ".join((*each.classes, source)).encode()))
        }

    def offered(self, text: str) -> set[str]:
        """Return the changed names that unedited code in other files may take from this one.

        That leaves out those that are new or only imported. It leaves out attributes too, which have common
        names that would bring most of a large file into focus.
        """
        bound = bindings_in(text)
        own = (name for name in self.names - {_EVERY_NAME, *setters_in(text)} if name not in bound.get(name, ()))
        return {name for name in own if not name.startswith("__") and mentions(self.old, name)}

    def take(self, text: str, names: Collection[str]) -> None:
        """Add these names, and the file's aliases and subclasses of all that are in focus."""
        self.names.update(names)
        if self.names:
            self.names.update(_dependents(self.names, _users(text, through_values=False)))


def focus_of(old: str, new: str, lost: Collection[str]) -> Focus:
    """Compare two versions of a file. `lost` are the names that it may use, and that other files altered."""
    focus = Focus(old, set(lost), set())
    if old != new:
        for text, other in ((old, new), (new, old)):
            focus.edits.update(text[each.start : each.end] for each in edited(text, other))
        retyped: set[str] = set()
        for each in set(_statements(old, new)) ^ set(_statements(new, old)):
            focus.edits.add(each.text)
            retyped.update([_EVERY_NAME] if _REACHES_ANY_NAME.search(each.text) else names_in(each.names))
            focus.names.update(filter(None, [each.constructs]))
        if _order(old, new) != _order(new, old):  # A name may now be used before it is bound.
            focus.names.add(_EVERY_NAME)
        focus.names.update(retyped, _dependents(retyped, _users(new, through_values=True)) if retyped else ())
    focus.take(new, ())
    return focus


def _dependents(names: Collection[str], users: dict[str, set[str]]) -> set[str]:
    found: set[str] = set()
    pending = set(names)
    while pending := {user for name in pending for user in users.get(name, ())} - found:
        found |= pending
    return found


@lru_cache(maxsize=64)
def _users(text: str, *, through_values: bool) -> dict[str, set[str]]:
    """For each name, those whose definition has it. `through_values` adds attributes and functions' results."""
    defined = [(name, words_in(without_strings("\n".join(code)))) for name, code in bindings_in(text).items()]
    if through_values:
        defined += ((name, names_in("\n".join(code))) for name, code in return_types_in(text).items())
        for method in {method for methods in setters_in(text).values() for method in methods}:
            defined += ((name, set(sources)) for name, sources in attributes_set(text, method).items())
    users = defaultdict(set)
    for name, words in defined:
        for word in words:
            users[word].add(name)
    return dict(users)


def _order(text: str, other: str) -> list[str]:
    """The imports, classes and functions of a module that its other version has too. A repeated one counts once."""

    def listed(source: str) -> dict[str, None]:
        starts = re.finditer(r"\n(?:from |import |class |def |async def )[^\n(:]*+", f"\n{source}")
        return dict.fromkeys(match[0] for match in starts)

    theirs = listed(other)
    return [each for each in listed(text) if each in theirs]


def _statements(text: str, other: str) -> Iterator[_Statement]:
    """What gives names a meaning beyond one call, in the edited functions and outside all."""
    for each in edited(text, other):
        signature, owner = f"{each.classes}{text[each.start : each.body]}", special_owner(each) or ""
        if each.name in ("__init__", "__new__"):
            yield _Statement(signature, constructs=owner)
        else:
            yield _Statement(signature, f"{each.name} {owner}")
        for name, sources in attributes_set(text, each).items():
            yield _Statement(f"{name}: {sorted(sources)}", name)
        if names := _GLOBAL.findall(text, each.body, each.end):
            yield _Statement(text[each.start : each.end], " ".join(names))
    owner, decorators = "", []
    for statement in outer_statements(text):
        if statement.lstrip().startswith("@"):
            decorators.append(statement)
        elif class_name := class_named(statement):
            yield _Statement("\n".join((*decorators, statement)), class_name)
            owner, decorators = class_name, []
        elif imported := IMPORT.match(statement):
            yield _Statement(statement, imported[1])
        elif statement.startswith("__all__"):
            yield from (_Statement("__all__", name) for name in names_in(statement))
        else:  # An annotated name in a class may be a parameter of its constructor, as in a dataclass.
            constructs = owner if _FIELD.match(statement) else ""
            yield _Statement(statement, bound_by(statement) or without_strings(statement), constructs)
