"""Level L2 for Go: the tests that ran an edited statement, or a statement that uses an edited declaration.

Each test was recorded alone, so what it ran includes whatever ran at start-up or filled a cache. What cannot be placed
selects every test that depends on the package, as `go list` would.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from agents.evidence import Evidence
from agents.evidence.code.go_file import Declaration, GoFile, Span, edits, parse_go
from agents.evidence.code.sources import Sources
from agents.evidence.trees import Tree
from agents.selective_test.maps.model import TestMap, members, union
from agents.selective_test.naming import GO_TEST_NAME, go_tests_in, is_runnable_test
from agents.selective_test.selection import CONFIDENCE, Selection, prefixes_of
from agents.selective_test.static.go import GO, is_compiled
from arbitration.paths import folder_of, name_of
from arbitration.text import code

_INERT = re.compile(
    r"(?!net/http/pprof)(archive|bufio|bytes|cmp|compress|container|context|database|debug|embed|encoding|errors|flag"
    r"|fmt|go|hash|html|io|iter|log|maps|math|mime|net|os|path|reflect|regexp|runtime|slices|sort|strconv|strings|sync"
    r"|syscall|testing|text|unicode|unsafe)(/.*)?|crypto|image|time"
)
"""Standard packages that have no effect by being imported. Any other may register something."""
_MAX_NAMES = 200
"""Beyond this many affected names, following them costs more than it saves."""


def is_go_map(test_map: TestMap) -> bool:
    """Whether it is of Go alone and names each test with its package, as `record` and `cover2lcov` do."""
    named = all(GO_TEST_NAME.fullmatch(context.name.partition("::")[2]) for context in test_map.header.contexts)
    return named and all(path.endswith(".go") for path in test_map.paths)


def _package_of(name: str) -> str:
    """Return the package of a file or of a test."""
    return name.partition("::")[0] if "::" in name else folder_of(name) or "."


class GoSelector:
    def __init__(self, test_map: TestMap, evidence: Evidence, changed: set[str]) -> None:
        self._map, self._evidence, self._changed = test_map, evidence, changed
        self._recorded = Tree(evidence.repository, test_map.header.commit)
        then, base = self._recorded.blob_ids, evidence.base.blob_ids
        self._drifted = {path for path in {*then, *base} if then.get(path) != base.get(path)}
        self._sources = Sources(evidence, changed | self._drifted)
        self._graph = GO.graph(self._sources)
        self._file = cache(lambda tree, path: parse_go(tree.text(path)) if path in tree else GoFile())
        self._dependents = cache(lambda path: set(self._graph.chains_from([path])))
        self._has_test_main = cache(lambda path: "func TestMain(" in (evidence.head.text(path) or ""))
        self._defined_in = cache(self._tests_defined_in)
        self._selection = Selection("L2", CONFIDENCE["L2"])
        self._to_build: dict[str, str] = {}
        """Test files whose package has to be built, since the edit of a file can fail to compile there."""

    def select(self) -> Selection:
        selection, head = self._selection, self._evidence.head
        selection.tests = {test for tests in self._tests_in.values() for test in tests}
        selection.unknown = {test: why for test, why in self._map.header.always.items() if test in selection.tests}
        found: dict[str, str] = {}
        reached: dict[str, str] = {}
        for path in sorted(self._changed):
            files = self._dependents(path) | self._readers(path, head)
            if files or (path.endswith(".go") and is_runnable_test(path)):
                reached |= dict.fromkeys(map(_package_of, files), path)
                found = dict.fromkeys([*self._affected(path, head), *self._naming(path)], path) | found
            else:
                selection.foreign.add(path)
        if not reached:
            return selection
        to_build = dict(self._to_build)
        # A test that a commit since the recording affects may run more than the map says, or read any data.
        data = min((path for path in self._changed - selection.foreign if not is_compiled(path)), default=None)
        for test in {test for path in self._drifted for test in self._affected(path, self._evidence.base)}:
            if cause := reached.get(_package_of(test), data):
                found.setdefault(test, cause)
        found = {test: path for test, path in found.items() if test in selection.tests or self._exists(test)}
        built = set(map(_package_of, [*found, *selection.unknown]))
        for file, path in sorted(to_build.items()):
            if _package_of(file) not in built:
                found |= dict.fromkeys(sorted(self._whole({file}))[:1], path)
        selection.required = {**selection.unknown, **{test: (path,) for test, path in found.items()}}
        selection.unbounded += [f"{code(path)} could not be read." for path in self._sources.unread[:1]]
        return selection

    @cached_property
    def _tests_in(self) -> dict[str, list[str]]:
        """The recorded tests that still exist, by package."""
        found: dict[str, list[str]] = {}
        edited = {_package_of(path) for path in self._sources.changed if path.endswith("_test.go")}
        for _, test, _ in self._map.header.contexts:
            if _package_of(test) not in edited or self._exists(test):
                found.setdefault(_package_of(test), []).append(test)
        return found

    def _exists(self, test: str) -> bool:
        package, _, name = test.partition("::")
        return name in self._defined_in(package)

    def _tests_defined_in(self, package: str) -> set[str]:
        head = self._evidence.head
        files = (path for path in head.files_in("" if package == "." else package) if path.endswith("_test.go"))
        return {name for path in files for name in go_tests_in(head.text(path) or "")}

    def _whole(self, files: set[str]) -> Iterator[str]:
        """Yield the recorded tests in the packages of those test files. A package that no map has seen runs anyway."""
        for package in set(map(_package_of, files)):
            yield from self._tests_in.get(package, ())

    def _readers(self, path: str, now: Tree) -> set[str]:
        """Return a test file of each package that opened the file or, if it came or went, listed a folder above it."""
        listed = ["/", *(f"{folder}/" for folder in prefixes_of(path))]
        places = [path] if path in self._recorded and path in now else [path, *listed]
        packages = set(map(_package_of, self._names(union(self._map.reads.get(place, 0) for place in places))))
        return {file for file in self._graph.tests if _package_of(file) in packages} if packages else set()

    def _naming(self, path: str) -> Iterator[str]:
        """Yield the tests that depend on code which spells a data file's name. Go logs no read at start-up."""
        head, literal = self._evidence.head, re.compile(rf'["`/]{re.escape(name_of(path))}["`]')
        for file in () if is_compiled(path) else filter(is_compiled, head.paths):
            if literal.search(head.text(file) or ""):
                yield from self._whole(self._dependents(file))

    def _names(self, contexts: int) -> list[str]:
        return [self._map.header.contexts[number].name for number in members(contexts)]

    def _affected(self, path: str, now: Tree) -> Iterator[str]:
        """Yield the tests that may notice how a file differs from the recording."""
        yield from self._whole(self._readers(path, now))
        before, after = (self._file(tree, path) if is_compiled(path) else None for tree in (self._recorded, now))
        if before is None or after is None or self._links_differently(path, before, after, now):
            yield from self._whole(self._dependents(path))
            new_tests = go_tests_in(now.text(path) or "") if path.endswith("_test.go") else ()
            yield from (f"{_package_of(path)}::{name}" for name in new_tests)
            return
        own = {file for file in self._dependents(path) if folder_of(file) == folder_of(path)}
        self._to_build |= dict.fromkeys(own or sorted(self._dependents(path))[:1], path)
        # Coverage is written before TestMain tears down, so it does not show what runs then.
        self._to_build |= dict.fromkeys(filter(self._has_test_main, self._dependents(path)), path)
        redefined: list[Declaration] = []
        for key in {*before.declarations, *after.declarations}:
            old, new = before.declarations.get(key), after.declarations.get(key)
            if not (old and new):
                found: list[tuple[Span, Span] | None] = [None]
            elif path.endswith("_test.go"):  # It is not measured, and an example's output is in a comment.
                found = [None] * (old.node.text != new.node.text)
            else:
                found = list(edits(old, new))
            for then, written in filter(None, found):
                yield from (ran := self._ran(path, then))
                if not ran and now is self._evidence.head:
                    self._selection.uncovered.setdefault(path, []).append(written)
            if None in found:
                redefined += filter(None, (old, new))
                yield from self._ran(path, old.span) if old and old.is_function else ()
        yield from self._users(path, redefined)

    def _links_differently(self, path: str, before: GoFile, after: GoFile, now: Tree) -> bool:
        """Whether the edit may change which files are compiled, what runs at start-up, or what a name refers to."""
        gone, added = before.imports - after.imports, after.imports - before.imports
        if before.directives != after.directives or len({before.package, after.package} - {""}) > 1:
            return True
        if before.start_up_order != after.start_up_order:
            return True
        if ("C", "C") in before.imports | after.imports or "." in dict(gone | added):
            return True
        if (dict(gone).keys() & dict(added).keys()) - {"_"}:
            return True
        for imports, tree in ((gone, now), (added, self._recorded)):
            for target in (target for _, target in imports if not _INERT.fullmatch(target)):
                if not any(target in self._imports_of(file, tree) for file in self._built_with(path, tree)):
                    return True
        return False

    def _built_with(self, path: str, tree: Tree) -> Iterator[str]:
        """Yield the files of its package that were compiled whenever it was. Others may be for another platform."""
        for file in filter(is_compiled, tree.files_in(folder_of(path))):
            if file == path or file in self._map.paths:
                yield file
            elif path.endswith("_test.go") and (parsed := self._file(tree, file)):
                recorded = self._tests_in.get(_package_of(file), ())
                if any(f"{_package_of(file)}::{name}" in recorded for name, _ in parsed.declarations):
                    yield file

    def _imports_of(self, path: str, tree: Tree) -> set[str]:
        return {target for _, target in (self._file(tree, path) or GoFile()).imports}

    def _ran(self, path: str, span: Span) -> list[str]:
        """Return the tests that ran any of the lines. Lines that were not measured could matter to any dependent."""
        if path.endswith("_test.go"):
            return []
        if self._map.lines(path).keys().isdisjoint(range(span[0], span[1] + 1)):
            return list(self._whole(self._dependents(path)))
        return self._names(self._map.ran(path, *span))

    def _users(self, path: str, declarations: list[Declaration]) -> Iterator[str]:
        """Yield the tests that ran a use of the declarations, or of a type, constant or variable built on them.

        A value of a type can only come from a statement that names the type, or names something built on it.
        """
        pending, seen = [(path, declaration) for declaration in declarations], set[tuple[str, str, bool]]()
        for home, declaration in pending:
            if len(seen) > _MAX_NAMES:
                yield from self._whole(self._dependents(path))
                return
            if declaration.acts_at_start_up:
                yield from self._whole(self._dependents(home))
                continue
            # A test file can add a method to a type whose values come from the package itself.
            only_tests = home.endswith("_test.go") and not declaration.is_method
            for name in declaration.names:
                if name == "_" or (folder_of(home), name, only_tests) in seen:
                    continue
                seen.add((folder_of(home), name, only_tests))
                if home.endswith("_test.go") and GO_TEST_NAME.fullmatch(name):
                    yield f"{_package_of(home)}::{name}"
                if name[0].isupper() or declaration.node.type != "function_declaration":
                    self._to_build |= dict.fromkeys(self._dependents(home), path)
                for file in self._able_to_name(folder_of(home), name, only_tests):
                    tests, built_on_it = self._uses_in(file, name)
                    yield from tests
                    pending += [(file, user) for user in built_on_it]

    def _uses_in(self, path: str, name: str) -> tuple[list[str], list[Declaration]]:
        """Return the tests that ran a file's uses of a name, and the declarations whose use no coverage shows."""
        if (file := self._file(self._recorded, path)) is None:
            return list(self._whole(self._dependents(path))), []
        tests, unmeasured = [], []
        for user in file.declarations.values():
            for statement in set(user.uses_of(name)):
                if path.endswith("_test.go") or not (statement or user.is_function):
                    unmeasured.append(user)
                else:
                    tests += self._ran(path, statement or user.span)
                    if not statement and user.is_visible_to_reflection:  # It reads a signature without a call.
                        unmeasured.append(user)
        return tests, unmeasured

    def _able_to_name(self, folder: str, name: str, only_tests: bool) -> Iterator[str]:
        """Yield the files that contain the name, in its package and, if it is exported, among those that import it."""
        files = set(filter(is_compiled, self._recorded.files_in(folder)))
        if only_tests:
            files = {file for file in files if file.endswith("_test.go")}
        elif name[0].isupper():
            files.update(file for file in self._graph.dependents.get(("package", folder), ()) if isinstance(file, str))
        return (file for file in sorted(files) if name in (self._recorded.text(file) or ""))
