"""Finding a file's tests by naming convention, among tests that exist."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from arbitration.paths import PathKind, classify, extension_of, folder_of, is_code, is_test_name, name_of

JAVASCRIPT_EXTENSIONS = frozenset({"js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte"})
GO_TEST_NAME = re.compile(r"(?:Test(?!Main\b)|Example|Fuzz)(?![a-z])\w*")
_GO_TEST = re.compile(rf"^func\s+({GO_TEST_NAME.pattern})\s*\(", re.MULTILINE)
_TEST_AFFIX = re.compile(r"^test_|[._](test|spec)(-d)?$|(?<=[a-z0-9])Tests?$")
_NAMED_AFTER_FOLDER = ("__init__", "index", "mod", "tests")
_LAYOUT_FOLDERS = frozenset({"", "src", "lib", "main", "test", "tests", "__tests__", "spec", "unit", "functional"})


@lru_cache(maxsize=65536)
def is_runnable_test(path: str) -> bool:
    """Whether it is a file that a test runner collects, not a helper or fixture beside one."""
    if (
        not is_code(path)
        or not is_test_name(path)
        or classify(path) is not PathKind.TEST
        or name_of(path) == "conftest.py"
    ):
        return False
    folders = path.split("/")[:-1]
    if extension_of(path) == "go":
        return path.endswith("_test.go") and not any(
            part in ("testdata", "vendor") or part.startswith((".", "_")) for part in path.split("/")
        )
    if extension_of(path) == "py" and folders[-1:] == ["fixtures"]:
        folders.pop()  # Tests of the fixtures themselves. A sample project would have a folder of its own.
    return {"testdata", "fixtures", "__fixtures__"}.isdisjoint(folders)


def go_tests_in(text: str) -> list[str]:
    """Return the names of a Go test file's tests, examples and fuzz targets."""
    return _GO_TEST.findall(text)


class NamedTests:
    def __init__(self, paths: Iterable[str]) -> None:
        self._by_subject: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for path in paths:
            if is_runnable_test(path):
                self._by_subject[_subject(path)].append(path)

    def tests_of(self, path: str) -> list[str]:
        """The tests named after a file. Of several, those whose folders best mirror the file's."""
        candidates = self._by_subject.get(_subject(path), [])
        own = _folders(path)
        shared = {test: len(own & _folders(test)) for test in candidates}
        best = max(shared.values(), default=0)
        return [test for test in candidates if shared[test] == best and (best or not _folders(test))]


def _subject(path: str) -> tuple[str, str]:
    """The language, and the name that a file shares with its tests."""
    extension = extension_of(path)
    if extension == "go":
        return extension, folder_of(path)  # Go compiles and tests a folder as one package.
    stem = _TEST_AFFIX.sub("", name_of(path).rpartition(".")[0])
    if stem in _NAMED_AFTER_FOLDER:
        stem = next((name for name in reversed(path.split("/")[:-1]) if name not in _LAYOUT_FOLDERS), stem)
    return "js" if extension in JAVASCRIPT_EXTENSIONS else extension, stem.strip("_").lower()


def _folders(path: str) -> set[str]:
    return set(folder_of(path).split("/")) - _LAYOUT_FOLDERS
