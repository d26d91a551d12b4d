"""The units of one side of a change, and the guards that they reach through helpers."""

import re
from collections.abc import Iterator
from itertools import chain

from agents.evidence.code.python_functions import Function, abridged, unedited
from agents.evidence.code.syntax import GRAMMARS
from agents.evidence.code.words import words_in
from agents.evidence.trees import Tree
from agents.rollout_risk.protection_removed import names
from agents.rollout_risk.protection_removed.outline import read_units
from agents.rollout_risk.protection_removed.units import Guard, Shape, Unit, last_name
from arbitration.paths import extension_of, folder_of, is_test, name_of
from arbitration.text import words

MAX_CHARACTERS = 1_000_000
_MAX_CANDIDATES = 60
_DEPTH = 3
_SELF = ("self", "this", "cls", "super")
_IMPORT = re.compile(
    r"""^from +(?P<python>[\w.]+) +import +(?:\([^)]*\)|.*)"""
    r"""|^(?:import|const|let|var)\s[^'";]{1,2000}?(?:from\s*|require\()['"](?P<script>[^'"]+)""",
    re.MULTILINE,
)


def without_idle_bodies(text: str, other: str) -> str:
    """Return a version of a Python file, less the bodies of unedited functions that guard nothing but themselves."""

    def is_idle(each: Function) -> bool:
        signature = words_in(text[each.start : each.body])
        is_hook = each.name in (*names.HOOKS, "__call__") or not names.REQUEST_HOOKS.isdisjoint(signature)
        return not is_hook and all(text.find(mark, each.body, each.end) < 0 for mark in ("super(", "def ", "class "))

    return abridged(text, emptied=filter(is_idle, unedited(text, other)))


class Side:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._files: dict[str, list[Unit]] = {}
        self._definitions: dict[tuple[str, Unit], list[Unit]] = {}
        self._changed_texts: dict[str, str] = {}
        self.changed: list[Unit] = []
        """The units of the changed files."""

    def add(self, path: str, text: str, units: list[Unit]) -> None:
        self._changed_texts[path] = text
        if extension_of(path) != "py":  # Python's may lack bodies, so a helper is sought in the whole text.
            self._files[path] = units
        self.changed += units

    def guards_behind(self, name: str, user: Unit, depth: int = _DEPTH) -> list[Guard]:
        """The guards inside the helper, decorator or base class that a unit knows by this name."""
        found = []
        for definition in self.definitions(name, user) if depth else ():
            is_class = definition.shape is Shape.CLASS
            for unit in self._files[definition.path]:
                # A method guards only itself, unless it is how a middleware is called.
                if unit is definition or (definition in unit.lineage() and (not is_class or unit.name == "__call__")):
                    found += unit.guards
                    for inner in (*unit.wrappers, *filter(_is_own, unit.calls)):
                        found += self.guards_behind(inner, unit, depth - 1)
        return found

    def definitions(self, name: str, user: Unit) -> list[Unit]:
        """By name: in the same file, in what its imports seem to name, or else in another changed file."""
        key = name, user
        if key not in self._definitions:
            files = (self._units_if_mentioned(path, last_name(name)) for path in self._candidates(name, user))
            changed = (unit for path in self._changed_texts for unit in self._units_if_mentioned(path, last_name(name)))
            found = ([unit for unit in units if _is_meant(unit, name, user)] for units in chain(files, [changed]))
            self._definitions[key] = next(filter(None, found), [])
        return self._definitions[key]

    def _units_if_mentioned(self, path: str, name: str) -> list[Unit]:
        if path not in self._files:
            text = self._changed_texts.get(path) or self._tree.text(path) or ""
            if len(text) > MAX_CHARACTERS or not re.search(rf"\b{re.escape(name)}\b", text):
                return []
            try:
                self._files[path] = read_units(path, text)
            except RecursionError:
                return []
        return self._files[path]

    def _candidates(self, name: str, user: Unit) -> Iterator[str]:
        yield user.path
        first = name.partition(".")[0]
        if extension_of(user.path) == "go":
            modules = {first, name_of(folder_of(user.path))}
            if name.count(".") > 1:  # A method of a field, whose type can be from any import.
                modules.update(re.findall(r'/(\w+)"$', self._tree.text(user.path) or "", re.MULTILINE))
        else:
            sought = _classes_of(user) if first in _SELF else {first}
            modules = set(self._imported_from(user.path, sought))
        suffixes = tuple(f".{each}" for each in GRAMMARS if _family(each) == _family(user.path))
        paths = [path for path in self._tree.paths_ending(suffixes) if _is_in(path, modules)] if modules else []
        paths.sort(key=lambda path: -len(set(path.split("/")) & set(user.path.split("/"))))
        yield from [path for path in paths if not is_test(path)][:_MAX_CANDIDATES]

    def _imported_from(self, path: str, sought: set[str]) -> Iterator[str]:
        """The last part of each module that one of these names comes from, or is."""
        for statement in _IMPORT.finditer(self._tree.text(path) or ""):
            if bound := sought.intersection(re.findall(r"\w+", statement[0])):
                yield from bound
                module = statement["python"]
                yield last_name(module) if module else name_of(statement["script"]).partition(".")[0]


def _family(path: str) -> str:
    extension = last_name(path).lower()
    return extension if extension in ("py", "go") else "js"


def _is_in(path: str, modules: set[str]) -> bool:
    return name_of(path).partition(".")[0] in modules or name_of(folder_of(path)) in modules


def _is_own(call: str) -> bool:
    """Whether a call is of a function or of the object's own method, whose name is enough to find it by."""
    return re.fullmatch(r"((self|this|cls|\w)\.)?\w+", call) is not None


def _classes_of(unit: Unit) -> set[str]:
    """The names of the class that a unit is in, and of its bases."""
    classes = (each for each in unit.lineage() if each.shape is Shape.CLASS)
    return {part for each in classes for name in (each.name, *each.wrappers) for part in name.split(".")}


def _is_meant(unit: Unit, name: str, user: Unit) -> bool:
    """Without types, a one-word name such as `get` or `save` is followed only where its owner is plain."""
    owner, _, wanted = name.rpartition(".")
    if unit.shape not in (Shape.FUNCTION, Shape.CLASS) or last_name(unit.name) != wanted:
        return False
    if (unit.path, unit.name, unit.node.start_point) == (user.path, user.name, user.node.start_point):
        return False
    holder = unit.parent.name if unit.parent and unit.parent.shape is Shape.CLASS else None
    if not owner:
        return holder is None
    if owner in _SELF and holder:
        return holder in _classes_of(user)
    is_receiver = len(owner) == 1 and unit.name.partition(".")[0] == user.name.partition(".")[0]
    return is_receiver or len(words(wanted)) > 1 or owner == holder or _is_in(unit.path, {owner})
