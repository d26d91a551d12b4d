"""A test plan as a runner's arguments.

No answer is ever empty. An empty list means "everything" to a runner and "nothing" to `xargs -r`, so "run all" and
"run none" are both spelled out.
"""

import configparser
import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agents.selective_test.maps.model import LEFT_OUT
from agents.selective_test.selection import IGNORED, UNSEEN, is_under
from agents.selective_test.static.runners import go_arguments, jest_arguments, vitest_arguments
from arbitration.metadata.selective_test import SelectedTests
from arbitration.paths import is_code
from arbitration.text import decode
from releaseguard.cli.go_packages import buildable, tests_of_package, why_left_out
from releaseguard.cli.unittest_labels import is_searched, labels, whole_suite

_NOTHING = {
    "pytest": ["--collect-only", "-qq"],
    "unittest": ["--help"],  # From Python 3.12, a run without tests fails.
    "go": ["-run=^$", "./..."],
    "jest": ["--passWithNoTests", "--testPathIgnorePatterns=."],
    "vitest": ["--passWithNoTests", "no-test-is-needed"],
}
_EVERYTHING = {"go": ["./..."], "jest": ["."], "vitest": ["."]}
_PYTEST_SECTIONS = (
    ("pytest.toml", ("pytest",)),
    ("pytest.ini", ("pytest",)),
    (".pytest.ini", ("pytest",)),
    ("pyproject.toml", ("tool", "pytest", "ini_options")),
    ("pyproject.toml", ("tool", "pytest")),
    ("tox.ini", ("pytest",)),
    ("setup.cfg", ("tool:pytest",)),
)


def arguments_for(runner: str, plan: SelectedTests, root: Path, folder: Path) -> list[str]:
    """Return the arguments for a runner started in `folder`, without tests elsewhere in the repository at `root`."""
    arguments = _arguments(runner, plan, root, folder)
    return (buildable(arguments, folder) or buildable(_NOTHING["go"], folder)) if runner == "go" else arguments


def left_out(runner: str, plan: SelectedTests, root: Path, folder: Path) -> list[str]:
    """Name each Go package or unittest module with required tests that `arguments_for` drops, in a sentence."""
    if runner == "unittest" and not plan["run_all"]:
        return [
            f"{test} is left out: discovery does not reach it." for test in sorted(_undiscovered(plan, root, folder))
        ]
    packages = [word for word in _arguments(runner, plan, root, folder) if word[0] == "."] if runner == "go" else []
    reasons = {package: why_left_out(package, folder) for package in packages if package != "./..."}
    return [f"The required tests in {package} are left out: {why}." for package, why in reasons.items() if why]


def _arguments(runner: str, plan: SelectedTests, root: Path, folder: Path) -> list[str]:
    if runner == "unittest":
        return _unittest_arguments(plan, root, folder)
    # A coverage file may name tests in a way that no runner can be given.
    unplaced = [test for test in plan["required"] if "::" not in test and "." not in test]
    if runner == "go" and unplaced and unplaced == plan["required"] and not plan["run_all"]:
        # Go can still find them by name, if they are looked for in every package.
        named = go_arguments(f".::{test}" for test in unplaced)
        if len(named) == 2 and all(test.startswith("Test") for test in unplaced):
            return [named[0], "./..."]
    if plan["run_all"] or unplaced:
        return _EVERYTHING.get(runner) or _test_paths(folder)
    prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
    tests = [test.replace(f"{prefix[:-1]}::", f"{prefix}.::", 1) if prefix else test for test in plan["required"]]
    tests = [test.removeprefix(prefix) for test in tests if test.startswith(prefix)]
    if runner == "pytest":
        uncollected = _uncollected(plan, prefix, folder)
        tests = [test for test in tests if test not in uncollected]
    if any("\n" in test or "\r" in test for test in tests):
        return _EVERYTHING.get(runner) or _test_paths(folder)
    if runner == "go" and any("::" in test for test in tests):
        tests = [named for test in tests for named in tests_of_package(test, folder)]
    writers = {"pytest": _pytest_arguments, "go": go_arguments, "jest": jest_arguments, "vitest": vitest_arguments}
    return writers[runner](tests) or _NOTHING[runner]


def _unittest_arguments(plan: SelectedTests, root: Path, folder: Path) -> list[str]:
    if plan["run_all"] or any("\n" in test or not {".", ":"} & set(test) for test in plan["required"]):
        return whole_suite(folder)
    prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
    dropped = _undiscovered(plan, root, folder)
    tests = [test.removeprefix(prefix) for test in plan["required"] if test.startswith(prefix) and test not in dropped]
    return labels(tests, folder) or _NOTHING["unittest"]


def _undiscovered(plan: SelectedTests, root: Path, folder: Path) -> set[str]:
    """Test files that no map has seen because discovery passes over their folder, as it does a sample project's."""
    unseen = (
        test for choice in plan["why"] if choice["note"] in (UNSEEN, IGNORED, LEFT_OUT) for test in choice["tests"]
    )
    here = (test for test in unseen if test.endswith(".py") and (root / test).is_relative_to(folder))
    return {test for test in here if not is_searched((root / test).parent, folder)}


def _uncollected(plan: SelectedTests, prefix: str, folder: Path) -> set[str]:
    """Test files that no map has seen because pytest, started here, passes over them. Naming one would force it in."""
    notes = {test: choice["note"] for choice in plan["why"] for test in choice["tests"] if test.startswith(prefix)}
    unseen = {test.removeprefix(prefix): note for test, note in notes.items() if note in (UNSEEN, IGNORED)}
    recorded_here = len(notes) > len(unseen) or any(test.startswith(prefix) for test in plan["skippable"])
    roots = [Path(path).as_posix() for path in _test_paths(folder)]
    return {
        test
        for test, note in unseen.items()
        if (note == IGNORED and recorded_here) or not any(root == "." or is_under(test, root) for root in roots)
    }


def _pytest_arguments(tests: list[str]) -> list[str]:
    """Return the tests that pytest can be given. Files that are not code count, since plugins collect doctests."""
    own = [
        test
        for test in tests
        if (path := test.partition("::")[0]).endswith(".py") or (path == test and not is_code(path))
    ]
    return [f"./{test}" if test[0] in "-@" else test for test in own]


def _test_paths(folder: Path) -> list[str]:
    """Return what pytest collects when given no path. A plain `.` would override `testpaths`."""
    patterns = next(_configured_paths(folder), [])
    found = [path for pattern in patterns if not Path(pattern).is_absolute() for path in _matches(folder, pattern)]
    return [os.path.relpath(path, folder) for path in found] or ["."]


def _matches(folder: Path, pattern: str) -> list[Path]:
    if "*" in pattern:
        return sorted(folder.glob(pattern))
    return [folder / pattern] if (folder / pattern).exists() else []


def _configured_paths(folder: Path) -> Iterator[list[str]]:
    for name, keys in _PYTEST_SECTIONS:
        with suppress(OSError, ValueError, KeyError, TypeError, configparser.Error):
            text = decode((folder / name).read_bytes())
            if name.endswith(".toml"):
                section = tomllib.loads(text)
            else:
                parser = configparser.ConfigParser(interpolation=None)
                parser.read_string(text)
                section = {title: dict(parser[title]) for title in parser}
            for key in keys:
                section = section[key]
            paths = section.get("testpaths", [])
            yield paths.split() if isinstance(paths, str) else list(map(str, paths))
