"""A map carried forward from the commit where it was recorded to the change's base.

It answers which contexts would run a piece of code as it stands at the base, though its lines may have moved since.
In a function that was edited since, every statement counts as run by all of the function's tests.
Throughout, `then` is code as recorded and `now` is the same code at the base.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Literal, NamedTuple

from agents.evidence import Evidence
from agents.evidence.code.facts import load_facts
from agents.evidence.code.python_outline.compare import pair_units, same_body
from agents.evidence.code.python_outline.extract import OUTLINES, extract
from agents.evidence.code.python_outline.model import Kind, Outline, Step, Unit, qualified, steps_of, tokens_in
from agents.evidence.trees import Tree
from agents.selective_test.maps.model import TestMap, union
from arbitration.paths import folder_of, name_of

Side = Literal["recorded", "base", "head"]

_ABSENT = Outline(parsed=True, doc="", units=[], imports={}, wrapped=[])
_UNREAD = Outline(parsed=False, doc="", units=[], imports={}, wrapped=[])


class Site(NamedTuple):
    """A place at the base: a statement in a function, or without `step`, the import-time part of a unit."""

    path: str
    unit: Unit
    step: Step | None = None

    @property
    def uses(self) -> list[str]:
        return (self.step or self.unit)["uses"]


def module_name(path: str) -> str:
    stem = name_of(path).removesuffix(".py")
    return name_of(folder_of(path)) if stem == "__init__" else stem


def label_of(path: str, unit: Unit) -> str:
    return f"{path}::{qualified(unit)}" if unit["name"] else f"{path}:{unit['start']}"


class RebasedMap:
    def __init__(self, test_map: TestMap, evidence: Evidence) -> None:
        self.map, self._evidence = test_map, evidence
        self._outlines: dict[str, Outline] = {}
        recorded = dict(Tree(evidence.repository, test_map.header.commit).blob_ids)
        self._uncommitted = test_map.header.uncommitted
        for path, source in self._uncommitted.items():
            recorded.pop(path, None)
            if source is not None:
                recorded[path] = f"uncommitted {path}"
                self._outlines[recorded[path]] = extract(source.encode("latin-1"))
        self.blobs = {"recorded": recorded, "base": evidence.base.blob_ids, "head": evidence.head.blob_ids}
        self.drifted = {path for path, blob in self.blobs["base"].items() if recorded.get(path) != blob}
        """Files that are not at the base as they were when recorded."""
        self._pairs = cache(lambda path: pair_units(self.outline("recorded", path), self.outline("base", path)))
        self._branching: dict[int, bool] = {}
        self.counterparts = cache(self._counterparts)
        self._sites_in = cache(self._index_sites)
        self.files_naming = cache(self._files_naming)
        self.files_defining = cache(self._files_defining)

    def load(self, side: Side, paths: Iterable[str]) -> None:
        blobs = self.blobs[side]
        wanted = {blobs[path]: blobs[path] for path in paths if path in blobs and blobs[path] not in self._outlines}
        if wanted:
            self._outlines |= dict.fromkeys(wanted, _UNREAD) | load_facts(self._evidence, OUTLINES, wanted)

    def outline(self, side: Side, path: str) -> Outline:
        if path not in self.blobs[side]:
            return _ABSENT
        if self.blobs[side][path] not in self._outlines:
            self.load(side, [path])
        return self._outlines[self.blobs[side][path]]

    def recorded(self, site: Site) -> Unit | None:
        """The site's unit as it was when recorded."""
        return self.counterparts(site.path).get(id(site.unit)) if site.path in self.drifted else site.unit

    def has_drifted(self, site: Site) -> bool:
        then = self.recorded(site)
        return then is None or (then is not site.unit and not same_body(then, site.unit))

    def may_branch_anew(self, site: Site) -> bool:
        """Whether a function was edited since, or reads a variable that was."""
        if (key := id(site.unit)) not in self._branching:
            self._branching[key] = self.has_drifted(site) or not self._revalued.isdisjoint(tokens_in([site.unit]))
        return self._branching[key]

    @cached_property
    def _since(self) -> list[tuple[str, Unit | None, Unit | None]]:
        """The units of recorded files that were edited, added or removed since."""
        paths = sorted(
            path for path in self.map.paths if self.blobs["base"].get(path) != self.blobs["recorded"].get(path)
        )
        paths = [path for path in paths if path.endswith(".py")]
        self.load("recorded", paths)
        self.load("base", paths)
        pairs = ((path, *pair) for path in paths for pair in self._pairs(path))
        return [
            (path, then, now) for path, then, now in pairs if not (then and now and then["digest"] == now["digest"])
        ]

    @cached_property
    def _revalued(self) -> set[str]:
        edited = [now for _, then, now in self._since if then and now and now["kind"] == "variable"]
        return {f"{mark}{unit['name']}" for unit in edited for mark in (".", "@" if unit["owner"] else "")}

    def entered_same_name(self, unit: Unit) -> int:
        """The contexts that ran a function of this name which is gone, as after a move or without an override."""
        gone = ((path, then) for path, then, now in self._since if then and not now and then["name"] == unit["name"])
        return union(self.map.ran(path, then["body"][0]["start"], then["last"]) for path, then in gone if then["body"])

    def ran(self, site: Site, *, with_blocks: bool = False) -> int:
        """The contexts that ran a site. In a function edited since, any of its tests may now reach any statement."""
        then = self.recorded(site)
        if then is None:
            return 0
        if site.step is None:
            return self.map.ran(site.path, then["start"], then["end"])
        if self.drifted and self.may_branch_anew(site):
            return self.entered(site)
        step = site.step
        if then is not site.unit:
            pairs = zip(steps_of(site.unit["body"]), steps_of(then["body"]), strict=True)
            step = next(old for new, old in pairs if new is site.step)
        return self.map.ran(site.path, step["start"], step["last" if with_blocks else "end"])

    def entered(self, site: Site) -> int:
        """The contexts that ran any of the function's body."""
        then = self.recorded(site)
        return self.map.ran(site.path, then["body"][0]["start"], then["last"]) if then and then["body"] else 0

    def unit_at(self, path: str, line: int) -> Iterator[Site]:
        """What became of the units that held a recorded line."""
        for unit in self.outline("base", path)["units"]:
            then = self.recorded(Site(path, unit))
            if then and then["start"] <= line <= then["last" if then["kind"] == "function" else "end"]:
                yield Site(path, unit)

    def sites(self, token: str, path: str | None = None) -> list[Site]:
        """Where a token is used: in one file, or in any that can run. `.name` finds strings too."""
        paths = [path] if path else self.files_naming(token.lstrip(".@?*"))
        return [site for file in paths for site in self._sites_in(file).get(token, ())]

    def mentions(self, name: str) -> list[Site]:
        """Where a global may be meant: by its bare name, or through its module."""
        return self.sites(name) + self.sites(f".{name}")

    def attribute_uses(self, name: str) -> list[Site]:
        """Where an attribute may be meant, on any object."""
        return self.sites(f".{name}") + self.sites(f"@{name}")

    def _files_defining(self, name: str, kind: Kind) -> list[str]:
        """The files that define a global of this name and kind."""
        return [
            path
            for path in self.files_naming(name)
            for unit in self.outline("base", path)["units"]
            if name in unit["binds"] and unit["kind"] == kind and not unit["owner"]
        ]

    def is_external(self, side: Side, path: str, dotted: str) -> bool:
        """Whether a name's root is imported from outside the repository."""
        package = self.outline(side, path)["imports"].get(dotted.partition(".")[0])
        return bool(package) and package not in self.module_names

    @cached_property
    def module_names(self) -> set[str]:
        """What could be imported by a top-level name: a module in a package cannot."""
        head = self.blobs["head"]
        paths = {part for path in head if path.endswith(".py") for part in _importable(path.removesuffix(".py"))}
        return {name_of(path) for path in paths if f"{folder_of(path)}/__init__.py" not in head}

    @cached_property
    def stems(self) -> set[str]:
        return {module_name(path) for path in self.blobs["head"] if path.endswith(".py")}

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        repository, base = self._evidence.repository, self.blobs["base"]
        assert repository is not None
        paths = sorted(path for path in self.map.paths | self.drifted if path.endswith(".py") and path in base)
        waiting = {path: repository[base[path]].read_raw() for path in paths}
        # A file that was never loaded can run only if one that can run now names it.
        found = [path for path in paths if path in self.map.paths or name_of(path) == "conftest.py"]
        sources: dict[str, bytes] = {}
        while found:
            sources |= {path: waiting.pop(path) for path in found}
            naming = b" ".join(sources[path] for path in found if path in self.drifted)
            found = [path for path in waiting if module_name(path).encode(errors="replace") in naming]
        return sources

    def _files_naming(self, word: str) -> list[str]:
        needle = word.encode(errors="replace")
        paths = [path for path, source in self._sources.items() if needle in source]
        self.load("base", paths)
        return paths

    def _counterparts(self, path: str) -> dict[int, Unit]:
        return {id(now): then for then, now in self._pairs(path) if then and now}

    def _index_sites(self, path: str) -> dict[str, list[Site]]:
        index = defaultdict(list)
        for unit in self.outline("base", path)["units"]:
            for step in (None, *steps_of(unit["body"])):
                site = Site(path, unit, step)
                for token in site.uses:
                    index[token.replace("'", ".")].append(site)
        return index


def _importable(path: str) -> Iterator[str]:
    while path:
        yield path
        path = folder_of(path)
