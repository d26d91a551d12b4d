"""Cuts Python files down to the code that an edit can affect, and to the definitions that this code relies on.

It goes by bare names, whichever module or class they belong to, so it keeps more than is needed.
"""

import keyword
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from agents.evidence.code.python_functions import Function, abridged, edited, functions_in, without_prose
from agents.evidence.code.words import search_for, words_in
from agents.rollout_risk.broken_code.python.project import Project

_IMPORT = re.compile(r"\n[ \t]*+(?:from +[\w.]+ +)?import\b(\s*+\([^()]*+\)|(?:.*\\\r?\n)*+.*+)")
_IMPORTED = re.compile(r"([\w.]++)(?:\s++as\s++(\w++))?")
_BINDS = re.compile(r"\n[ \t]*+(?:class (\w++)[^:]*+|(\w++)[ \t]*+[:=].*+)")
_SETS_ATTRIBUTE = re.compile(r"\.(?:(?<=self\.)|(?<=cls\.))(\w++)[ \t]*+(?::[^=\n]++)?=(?!=).*+")
_GLOBAL = re.compile(r"global (.*+)")
_STRING = re.compile(r""""[^"\n]*+"|'[^'\n]*+'""")
_REACHES_ANY_NAME = re.compile(r"import\s++\*|from __future__|def __getattr")
_IN_EVERY_FUNCTION = "def"
_NO_NAMES = frozenset({*keyword.kwlist, "self"})


class Focus(NamedTuple):
    """What an edit can affect in one file: the functions that it changes, and those that mention a changed name."""

    old: str
    """The file before the edit."""
    names: set[str]
    edits: set[str]
    """The text of each edited function and statement, on either side."""

    def covers(self, line: str) -> bool:
        return not self.names.isdisjoint(words_in(line)) or any(line.strip() in edit for edit in self.edits)


def focus_of(old: str, new: str, lost: Collection[str]) -> Focus:
    """Compare two versions of a file. `lost` are the names that it may use, and that other files altered."""
    focus = Focus(old, set(lost), set())
    sides = []
    for text, other in ((old, new), (new, old)) if old != new else ():
        functions = edited(text, other)
        focus.edits.update(text[each.start : each.end] for each in functions)
        sides.append(set(_statements(text, functions)))
    for statement, names in set.symmetric_difference(*sides) if sides else ():
        focus.edits.add(statement)
        focus.names.update([_IN_EVERY_FUNCTION] if _REACHES_ANY_NAME.search(statement) else _names_in(names))
    return focus


def _statements(text: str, functions: Collection[Function]) -> Iterator[tuple[str, str]]:
    """What gives names a meaning beyond one call, in these functions and outside all. Each comes with its names."""
    for each in functions:
        yield f"{each.classes}{text[each.start : each.body]}", each.name
        for pattern in (_SETS_ATTRIBUTE, _GLOBAL):
            yield from ((match[0], match[1]) for match in pattern.finditer(text, each.body, each.end))
    outside = _outside_functions(text)
    yield from ((match[0], match[1]) for match in _IMPORT.finditer(outside))
    for line in set(_IMPORT.sub("", outside).split("\n")):
        binding = _BINDS.match(f"\n{line}")
        yield line, (binding[1] or binding[2]) if binding else _STRING.sub("", line)


def _in_focus(text: str, focus: Focus) -> set[Function]:
    """A function may also reach a name through an alias, or through its class's bases."""
    names = set(focus.names)
    for name, definition in _bindings(text):
        if not names.isdisjoint(words_in(_STRING.sub("", definition))):
            names.add(name)
    search, sources = search_for(names), {each: text[each.start : each.end] for each in functions_in(text)}
    return {
        each
        for each, source in sources.items()
        if source in focus.edits or any(search(" ".join((*each.classes, source)).encode()))
    }


class Excerpts:
    """The files to check keep the functions in focus. Other functions keep a signature if that code may call them."""

    def __init__(self, project: Project, checked: Mapping[str, Focus]) -> None:
        self._project = project
        self._whole: dict[str, set[Function]] = {}
        self._wanted = {"*"}
        self._unwanted: dict[str, set[str]] = {}
        for path, focus in checked.items():
            text = project.source(path).text
            self._whole[path] = _in_focus(text, focus)
            code = without_prose("\n".join(text[each.start : each.end] for each in self._whole[path]))
            self._wanted |= focus.names | _names_in(code) | _names_in(_IMPORT.sub("", _outside_functions(text)))

    def files(self) -> tuple[set[str], set[str]]:
        """Return the files that define what is wanted, and the folders in which their imports are found."""
        while True:  # A file that is reached late may want more of one that was reached early.
            known = len(self._wanted)
            found = self._project.with_imports(self._whole, self._wanted_imports)
            if len(self._wanted) == known:
                return found

    def text(self, path: str) -> str:
        text = self._project.source(path).text
        setters = (each for name, each in _setters(text) if name in self._wanted)
        cut = set(functions_in(text)).difference(self._whole.get(path, ()), setters)
        unused = {each for each in cut if each.classes and each.name not in self._wanted and each.name[:2] != "__"}
        return abridged(text, emptied=cut - unused, dropped=unused)

    def _wanted_imports(self, path: str, imports: Collection[str]) -> list[str]:
        definitions = _definitions(self._project.source(path).text)
        unwanted = self._unwanted.setdefault(path, set(definitions))
        while names := unwanted & self._wanted:
            unwanted -= names
            self._wanted |= _names_in(" ".join(part for name in names for part in definitions[name]))
        return [name for name in imports if name.rpartition(".")[2] in self._wanted]


@lru_cache(maxsize=512)
def _definitions(text: str) -> dict[str, list[str]]:
    """For each name of a file, the pieces of code that say what it is."""
    found = defaultdict(list)
    for name, definition in _bindings(text):
        found[name].append(definition)
    for each in functions_in(text):
        found[each.name].append(text[each.start : each.body])
    for name, each in _setters(text):  # An attribute is often set from an annotated parameter.
        settings = (match[0] for match in _SETS_ATTRIBUTE.finditer(text, each.body, each.end) if match[1] == name)
        found[name] += (text[each.start : each.body], *settings)
    return dict(found)


def _bindings(text: str) -> Iterator[tuple[str, str]]:
    """Each name that is bound outside functions, in order, with the start of what it is bound to."""
    outside = _outside_functions(text)
    for statement in _IMPORT.finditer(outside):
        for dotted, alias in _IMPORTED.findall(statement[1]):
            yield alias or dotted.partition(".")[0], dotted.rpartition(".")[2]
    yield from ((match[1] or match[2], match[0]) for match in _BINDS.finditer(outside))


@lru_cache(maxsize=512)
def _setters(text: str) -> set[tuple[str, Function]]:
    """Each attribute, with the methods that set it."""
    methods = (each for each in functions_in(text) if each.classes)
    return {(name, each) for each in methods for name in _SETS_ATTRIBUTE.findall(text, each.body, each.end)}


@lru_cache(maxsize=16)
def _outside_functions(text: str) -> str:
    return "\n" + without_prose(abridged(text, dropped=functions_in(text)))


def _names_in(code: str) -> set[str]:
    return set(filter(str.isidentifier, words_in(code) - _NO_NAMES))
