"""Where the search starts: what a change does to each file."""

from collections.abc import Iterator
from functools import cached_property, partial

from agents.evidence.code.python_outline.compare import edited_steps, pair_units
from agents.evidence.code.python_outline.model import Unit, is_dunder, tokens_in
from agents.selective_test.impact.edges import Edges
from agents.selective_test.impact.rebased_map import Site, label_of, module_name
from agents.selective_test.impact.resolve import importers_of, uses_of
from agents.selective_test.impact.search import Node, everything
from agents.selective_test.impact.suite import Suite
from agents.selective_test.maps.model import IMPORTED, union
from arbitration.paths import folder_of, name_of
from arbitration.text import code

_DOC_READERS = (".__doc__", "@__doc__", ".getdoc", "getdoc", "__doc__")


class ModuleSeeds:
    def __init__(self, edges: Edges, suite: Suite, path: str, changed: set[str]) -> None:
        self._is_test = suite.is_test_file(path)
        self._edges, self._rebased, self._path, self._changed = edges, edges.rebased, path, changed
        self._old, self._new = self._rebased.outline("base", path), self._rebased.outline("head", path)
        self.uncovered: list[tuple[int, int]] = []
        """Spans at head that no recorded test would run."""
        self.runs_on_import = False
        self.nodes = list(self._nodes())

    def _nodes(self) -> Iterator[Node]:
        path, blobs = self._path, self._rebased.blobs
        if not self._is_loaded():
            self.uncovered = [(unit["start"], unit["last"]) for unit in self._new["units"]]
            return
        if not (self._old["parsed"] and self._new["parsed"]):
            yield self._edges.anywhere(path, f"{code(path)} could not be parsed.")
            return
        marks_package = name_of(path) == "__init__.py" and (path in blobs["base"]) != (path in blobs["head"])
        if marks_package and folder_of(path) in map(folder_of, self._rebased.map.paths - self._changed):
            yield everything(f"Adding or removing {code(path)} changes how its folder is imported.")
        if path not in blobs["head"]:
            yield self._edges.name(path, module_name(path))
        elif path not in blobs["base"]:  # An optional import of it used to fail.
            yield from map(self._edges.use, importers_of(self._rebased, path))
        if self._old["doc"] != self._new["doc"]:
            yield from self._doc_readers(path)
        for old, new in pair_units(self._old, self._new):
            unit = new or old
            assert unit is not None
            if found := list(self._edit(old, new) if old and new else self._header(old, new)):
                yield Node(("edit", path, id(unit)), label_of(path, unit), partial(list, found))
        if self.runs_on_import:
            importers = self._rebased.map.ran(path, IMPORTED, IMPORTED) & self._edges.tests
            yield Node(("import", path), path, contexts=importers)

    def _is_loaded(self) -> bool:
        """Whether a test may import the file: one did, or something that the map does not describe may."""
        rebased, path = self._rebased, self._path
        if path in rebased.map.paths or self._is_test or name_of(path) in ("conftest.py", "__init__.py"):
            return True
        token = f".{module_name(path)}"
        is_new = path not in rebased.blobs["recorded"]
        if is_new and (rebased.sites(token) or f"{folder_of(path)}/" in rebased.map.reads):
            return True
        return token in self._used_by_change or any(site.path in rebased.drifted for site in rebased.sites(token))

    @cached_property
    def _used_by_change(self) -> set[str]:
        return set().union(*(tokens_in(self._rebased.outline("head", path)["units"]) for path in self._changed))

    def _edit(self, old: Unit, new: Unit) -> Iterator[Node]:
        site = Site(self._path, old)
        plain = old["kind"] == "function" and not any(unit["calls"] or unit["guarded"] for unit in (old, new))
        if (old["digest"] != new["digest"] and not plain) or (old["calls"] and old["doc"] != new["doc"]):
            yield from self._header(old, new)
        elif (old["digest"], old["signature"]) != (new["digest"], new["signature"]):
            self.runs_on_import = True
            # A library's decorator may read the signature unseen. The project's own would be seen to.
            seen = all(self._rebased.files_defining(call, "function") for call in old["calls"])
            same_calls = (old["digest"], old["signature"].split()[0]) == (new["digest"], new["signature"].split()[0])
            yield from self._edges.signature(site, same_calls=same_calls) if seen else [self._edges.unit(site)]
        if old["doc"] != new["doc"]:
            yield from self._doc_readers(label_of(self._path, old))
        for anchors, written in edited_steps(old["body"], new["body"]):
            ran = [self._rebased.ran(Site(self._path, old, step), with_blocks=True) for step in anchors]
            contexts = union(ran) if ran else self._rebased.entered(site)
            yield self._edges.ran(site, contexts)
            if old["name"].startswith("pytest_"):  # Not every hook runs while the recorder is tracing.
                yield self._edges.anywhere(self._path, f"{code(label_of(self._path, old))} configures pytest.")
            if not contexts and self._rebased.recorded(site):
                self.uncovered += [(step["start"], step["last"]) for step in written]
        if added := sorted(set(new["writes"]) - set(old["writes"])):
            yield from self._edges.altered("head", self._path, added)

    def _doc_readers(self, label: str) -> Iterator[Node]:
        if readers := [site for token in _DOC_READERS for site in self._rebased.sites(token)]:
            yield Node(("doc", label), label, partial(map, self._edges.use, readers), dynamic=True)

    def _header(self, old: Unit | None, new: Unit | None) -> Iterator[Node]:
        """Seeds for a unit that is added or removed, or edited in the part that runs on import."""
        edges, path = self._edges, self._path
        self.runs_on_import = True
        if old:
            yield edges.ran(Site(path, old), self._rebased.entered(Site(path, old)))
            yield from edges.bound("base", path, old)
            yield from edges.stored_on_import(Site(path, old))
        if old and not new and not old["owner"]:
            yield from self._broken_imports(old["name"])
        if new and (old or path in self._rebased.blobs["base"]):
            yield from edges.bound("head", path, new)
        elif new:  # Only changed code can name what a new file defines, but a fixture is found by its name alone.
            yield from edges.bound("head", path, new) if new["calls"] or name_of(path) == "conftest.py" else ()
            yield from edges.altered("head", path, new["mutates"])
        if new:
            yield from self._registered(new)
        if new and not old and new["kind"] == "function" and not self._is_named(new):
            self.uncovered.append((new["start"], new["last"]))
        for unit in filter(None, (old, new)):
            if unit["kind"] == "effect" or (unit["kind"] == "import" and self._is_for_effect(unit, unit is old)):
                yield edges.anywhere(path, f"{code(label_of(path, unit))} runs on import, and could affect any test.")

    def _broken_imports(self, name: str) -> Iterator[Node]:
        """Seeds for the files that still import a name which is gone, since each fails as a whole."""
        if any(name in unit["binds"] or unit["name"] in ("*", "__getattr__") for unit in self._new["units"]):
            return
        wanted = {f".{name}", f".{module_name(self._path)}"}
        for path in sorted({site.path for site in self._rebased.sites(f".{name}") if site.unit["kind"] == "import"}):
            units = self._rebased.outline("head", path)["units"]
            sources = [unit["source"] for unit in units if unit["kind"] == "import" and wanted.issubset(unit["uses"])]
            # A library may have a module of the same name.
            if any(source.partition(".")[0] in ("", *self._rebased.module_names) for source in sources):
                yield self._edges.anywhere(path, f"{code(path)} imports {code(name)}, which the change removes.")

    def _registered(self, unit: Unit) -> Iterator[Node]:
        """Seeds for where a new decorator, base class or call stores: as was seen before, or as its code says."""
        rebased, edges = self._rebased, self._edges
        dotted = [
            name for name in (*unit["calls"], *unit["bases"]) if not rebased.is_external("head", self._path, name)
        ]
        names = {name.rpartition(".")[2] for name in dotted}
        if unit["kind"] == "variable":
            names = {token.lstrip(".") for token in unit["called"]}
        for name in sorted(names - {"?"}):
            for site in rebased.mentions(name):
                yield from edges.stored_on_import(site) if site.step is None else ()
            for path in sorted({*rebased.files_naming(name), *self._changed}):
                for other in rebased.outline("head", path)["units"]:
                    if other["name"] == name or (other["owner"] == name and is_dunder(other["name"])):
                        yield from edges.altered("head", path, other["writes"])
        if unit["bases"]:
            yield from map(edges.use, rebased.attribute_uses("__subclasses__"))

    def _is_for_effect(self, unit: Unit, at_base: bool) -> bool:
        """Whether it imports a project module, or `__future__`, for effect: it binds nothing that the file uses."""
        if ".__future__" in unit["uses"]:
            return self._path in self._rebased.blobs["base"] and self._path in self._rebased.blobs["head"]
        if unit["name"] in tokens_in((self._old if at_base else self._new)["units"]):
            return False
        modules = [path for path in self._rebased.blobs["head"] if path.endswith(f"{unit['uses'][-1][1:]}.py")]
        modules += [path for path in self._rebased.blobs["head"] if path.endswith(f"/{unit['name']}.py")]
        units = (inner for path in modules for inner in self._rebased.outline("head", path)["units"])
        named = any(module_name(path) == unit["name"] or unit["name"] in path.split("/") for path in modules)
        return named and any(inner["kind"] == "effect" or inner["calls"] or inner["bases"] for inner in units)

    def _is_named(self, unit: Unit) -> bool:
        name = unit["name"]
        if unit["calls"] or is_dunder(name) or uses_of(self._rebased, Site(self._path, unit)):
            return True
        return not self._used_by_change.isdisjoint((name, f".{name}", f"@{name}"))
