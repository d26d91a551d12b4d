"""Level L3 for Vitest and Jest: the test files that ran edited code, or read edited data.

Each test file loads its modules afresh, so what it ran includes whatever ran on import or filled a cache.
"""

from collections.abc import Callable

from agents.evidence import Evidence
from agents.evidence.trees import Tree
from agents.selective_test.impact.module_edits import ModuleEdits
from agents.selective_test.maps.model import LEFT_OUT, TestMap, members, union
from agents.selective_test.selection import CONFIDENCE, Selection, prefixes_of
from agents.selective_test.suites import language_of
from arbitration.paths import is_code
from arbitration.text import code


class FunctionSelector:
    def __init__(self, test_map: TestMap, evidence: Evidence, by_imports: Callable[[set[str]], Selection]) -> None:
        self._map, self._header, self._by_imports = test_map, test_map.header, by_imports
        self._base, self._head = evidence.base, evidence.head
        self._recorded = Tree(evidence.repository, self._header.commit)
        self._edits = ModuleEdits(test_map, self._recorded)
        self._tests = test_map.contexts_of("test")
        self._selection = Selection("L3", CONFIDENCE["L3"], set(self._names(self._tests)))

    def select(self, changed: set[str]) -> Selection:
        selection = self._selection
        new = {path for path in changed - self._map.paths if self._is_new_source(path)}
        selection.foreign = {path for path in changed - new if not self._was_seen(path)}
        selection.unknown = {test: why for test, why in self._header.always.items() if test in selection.tests}
        mapped = changed - selection.foreign
        outdated = self._outdated() if mapped else 0
        on_import = set(new)
        for path in sorted(changed):
            for contexts, scope, runs_on_import in self._edits.of(path, self._head):
                self._require(contexts, f"{path}:{scope.first}" if scope else path)
                if scope and not contexts:
                    selection.uncovered.setdefault(path, []).append((scope.line, scope.last))
                if runs_on_import:
                    on_import.add(path)
            self._require(self._readers(path, self._head), path)
            if path in mapped:
                selection.uncovered.setdefault(path, [])
                self._require(outdated & self._edits.loaders(path) if is_code(path) else outdated, path)
                self._require_a_loader(path)
        if mapped:
            self._require_importers(mapped, set(self._names(outdated)))
            self._require_importers(on_import, selection.tests)
            selection.unbounded += self._by_imports(new).unbounded if new else []
            selection.required = selection.unknown | selection.required
        return selection

    def _is_new_source(self, path: str) -> bool:
        """Whether it is a script or snapshot that came after the recording. Imports say who uses it."""
        return language_of(path) in ("js", "snap") and path not in self._recorded

    def _was_seen(self, path: str) -> bool:
        """Code that was only read is not vouched for: the reader may be a compiler, which keeps it for other tests."""
        return path in self._map.paths or (path in self._map.reads and not is_code(path))

    def _readers(self, path: str, now: Tree) -> int:
        """The contexts that read the file or copied its folder, and if it came or went, those that looked for it."""
        places = [path, *prefixes_of(path)]
        if not (path in self._recorded and path in self._base and path in now):
            places += ["/", *(f"{place}/" for place in places)]
        return union(self._map.reads.get(place, 0) for place in [*places, f"{path}/"])

    def _outdated(self) -> int:
        """The tests that may run more than the map says: those partly skipped, or reached by a commit since."""
        then, base = self._recorded.blob_ids, self._base.blob_ids
        drifted = {path for path in {*then, *base} if then.get(path) != base.get(path)}
        partly_run = set(self._header.partly_run)
        found = union(1 << n for n, context in enumerate(self._header.contexts) if context.name in partly_run)
        for path in drifted.union(self._header.uncommitted):
            found |= self._readers(path, self._base)
            if self._edits.loaders(path) & ~found:
                found |= union(edit.contexts for edit in self._edits.of(path, self._base))
        return self._tests if found & ~self._tests else found

    def _names(self, contexts: int) -> list[str]:
        names = (self._header.contexts[number].name for number in members(contexts & self._tests))
        return [name for name in names if name in self._head]

    def _require(self, contexts: int, label: str) -> None:
        if contexts & ~self._tests:
            self._selection.unbounded.append(f"The test runner itself uses {code(label)}, so any test could need it.")
        for test in self._names(contexts):
            self._selection.required.setdefault(test, (label,))

    def _require_a_loader(self, path: str) -> None:
        """Require one test that loads the file, since an edit that nothing runs can still fail to compile."""
        loaders = sorted(self._names(self._edits.loaders(path)))
        if path in loaders or (loaders and self._selection.required.keys().isdisjoint(loaders)):
            self._selection.required[path if path in loaders else loaders[0]] = (path,)

    def _require_importers(self, paths: set[str], among: set[str]) -> None:
        """Require those of the tests that import the files, and any importer that this map has not seen."""
        selection = self._selection
        for test, why in self._by_imports(paths).required.items() if paths else ():
            if test in among or (test in paths and language_of(test) == "js"):
                selection.required.setdefault(test, why)
            elif test not in selection.tests and language_of(test) == "js":
                selection.unknown.setdefault(test, LEFT_OUT)
