"""Recording `go test`. Go measures only whole runs, so the command's tests are run one at a time."""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from agents.selective_test.maps.artifacts import read_artifact
from agents.selective_test.maps.model import FAILED, SKIPPED, TestMap, UnusableMap
from releaseguard.index.go_coverage import Flags, GoTests, lcov_records
from releaseguard.index.recording.run import NotRecorded, Run
from releaseguard.system.errors import InputError

# From `go help build` and `go help testflag`. Each flag, and whether it takes a value.
_BUILD = dict.fromkeys(("a", "asan", "buildvcs", "modcacherw", "msan", "race", "trimpath"), False) | dict.fromkeys(
    ("asmflags", "compiler", "gccgoflags", "gcflags", "ldflags", "mod", "modfile", "p", "pgo", "tags", "toolexec"), True
)
_TEST = dict.fromkeys(("fullpath", "short"), False) | dict.fromkeys(("cpu", "parallel", "run", "skip", "timeout"), True)
_NO_EFFECT = dict.fromkeys(("cover", "v"), False) | dict.fromkeys(
    ("count", "covermode", "coverpkg", "shuffle", "vet"), True
)
_FLAGS = _BUILD | _TEST | _NO_EFFECT


def takes(run: Run) -> bool:
    return Path(run.command[0]).stem == "go" and list(run.command[1:2]) == ["test"]


def record(run: Run) -> TestMap:
    if edited := sorted(path for path in run.edited if path.endswith(".go")):
        raise InputError(f"A map of Go tests describes a commit, and {edited[0]} differs from it. Commit or stash it.")
    packages, flags = parse(list(run.command[2:]))
    tests = GoTests(run.root, run.folder, packages or ["."], lambda text: print(text.rstrip(), file=sys.stderr), flags)
    with (lcov := run.scratch / "go.lcov").open("w", encoding="utf-8") as file:
        file.writelines(lcov_records(tests.run(), run.root))
    run.status = 1 if tests.failed else 0
    try:
        test_map = read_artifact(lcov, run.commit, run.evidence.head.paths, run.suite)
    except UnusableMap:
        test_map = None
    if test_map is None:
        raise NotRecorded("No Go test ran in a package with code to measure.")
    always = dict.fromkeys(tests.with_processes, "it starts a process that could not be followed")
    always |= dict.fromkeys(tests.skipped, SKIPPED) | dict.fromkeys(tests.failed, FAILED)
    reads: defaultdict[str, int] = defaultdict(int)
    for number, context in enumerate(test_map.header.contexts):
        for path in tests.reads[context.name]:
            reads[path] |= 1 << number
    return replace(test_map, header=test_map.header.model_copy(update={"always": always, "artifact": ""}), reads=reads)


def parse(words: list[str]) -> tuple[list[str], Flags]:
    """Split the arguments of `go test` into packages and flags."""
    packages, flags = [], Flags()
    while words:
        word = words.pop(0)
        name, equals, value = word.lstrip("-").removeprefix("test.").partition("=")
        if not word.startswith("-"):
            packages.append(word)
        elif name == "args":
            flags.test.extend(words)
            break
        elif name not in _FLAGS:
            raise InputError(
                f"`go test -{name}` cannot be recorded, since each test runs alone. "
                "Leave it out, or put it after -args if the tests define it."
            )
        else:
            if _FLAGS[name] and not equals:
                if not words:
                    raise InputError(f"`go test -{name}` needs a value.")
                equals, value = "=", words.pop(0)
            if name in ("run", "skip") and "/" in value:
                raise InputError(f"`go test -{name} {value}` would record part of a test. Name only top-level tests.")
            if name == "run":
                flags.only = value or "."
            elif name in _BUILD:
                flags.build.append(f"-{name}{equals}{value}")
            elif name in _TEST:
                flags.test.append(f"-test.{name}{equals}{value}")
    return packages, flags
