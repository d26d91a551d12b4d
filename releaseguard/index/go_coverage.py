"""Runs a Go module's tests one at a time, and writes their cover profiles as per-test LCOV."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from arbitration.text import decode, with_line_feeds
from releaseguard.system.errors import InputError
from releaseguard.system.files import scratch_folder

_TEST_NAME = re.compile(r"^(?:Test|Example|Fuzz)\w*$", re.MULTILINE)
_TESTED = "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}"
_LOCATED = "{{if .Module}}{{.ImportPath}}\t{{.Module.Path}}\t{{.Dir}}{{end}}"
_TIMEOUT = "-test.timeout=10m"  # As `go test` sets it.
_BLOCK = re.compile(r"^(.+)/([^/\n]+):(\d+)\.\d+,(\d+)\.\d+ (\d+) (\d+)$", re.MULTILINE)
_LOOKED_AT = re.compile(r"^(open|stat|chdir) (.+)$", re.MULTILINE)
_STARTED_A_PROCESS = re.compile(r"^os/exec/exec\.go:.* [1-9]\d*$", re.MULTILINE)
_FUNCTION = re.compile(r"^func .*[{(,]\n(?:(?!func |}).*\n)*}", re.MULTILINE)  # As gofmt lays one out.

Hits = dict[str, dict[int, int]]
"""For each file, how often each line ran."""


@dataclass
class Flags:
    build: list[str] = field(default_factory=list)
    test: list[str] = field(default_factory=list)
    """Arguments for the test binary."""
    only: str = "."
    """The pattern of `-run`."""


class GoTests:
    """The tests of some packages, named as from `folder`, in the repository at `root`."""

    def __init__(
        self, root: Path, folder: Path, patterns: Sequence[str], log: Callable[[str], None], flags: Flags | None = None
    ) -> None:
        if shutil.which("go") is None:
            raise InputError("The `go` program is not on PATH. Install Go, or run this where the tests run.")
        self._root, self._folder, self._log = root.resolve(), folder, log
        self.failed: list[str] = []
        self.skipped: list[str] = []
        self.with_processes: list[str] = []
        """Tests that started a process, whose work no profile shows."""
        self.reads: dict[str, set[str]] = {}
        """The files that each test opened or checked for, and the folders that it listed, with a final slash."""
        self._flags = flags or Flags()
        self.ran = 0
        patterns = patterns or self._main_modules()
        self._packages = self._go("list", "-f", _TESTED, *patterns).split()
        if not self._packages:
            raise InputError(f"No package in {' '.join(patterns)} has tests. Name packages as for `go test`.")
        self._folders: dict[str, str] = {}
        modules = set()
        for line in filter(None, self._go("list", "-deps", "-test", "-f", _LOCATED, *patterns).splitlines()):
            package, module, place = line.split("\t", 2)
            path = Path(place).resolve()
            if place and path.is_relative_to(self._root) and "vendor" not in path.relative_to(self._root).parts:
                self._folders[package.partition(" ")[0]] = path.relative_to(self._root).as_posix()
                modules.add(f"{module}/...")
        self._measured = ",".join(sorted(modules))
        if outside := [package for package in self._packages if package not in self._folders]:
            raise InputError(f"The package {outside[0]} is not part of {root}. Name only the repository's packages.")

    def run(self) -> Iterator[tuple[str, Hits]]:
        """Run the tests one at a time, as those of one package expect. Yield each one's id and the lines it ran."""
        with scratch_folder() as scratch:
            binary, profile = Path(scratch, "package.test.exe"), Path(scratch, "cover.out")
            for number, package in enumerate(self._packages, 1):
                folder = self._folders[package]
                self._log(f"[{number}/{len(self._packages)}] {folder}")
                # `atomic` counts, and is the one mode that also works with GOFLAGS=-race.
                cover = "-covermode=atomic", f"-coverpkg={self._measured},os/exec"
                self._go("test", "-c", "-vet=off", "-o", str(binary), *cover, package)
                for name in self._names(binary, folder):
                    profile.unlink(missing_ok=True)
                    yield f"{folder}::{name}", self._run_one(binary, folder, name, profile)

    def _names(self, binary: Path, folder: str) -> list[str]:
        done = _start([str(binary), f"-test.list={self._flags.only}", _TIMEOUT, *self._flags.test], self._root / folder)
        if done.returncode:
            self._log(done.stdout + done.stderr)
            raise InputError(f"The tests of {folder} fail before any begins. Fix that, or leave the package out.")
        return list(dict.fromkeys(_TEST_NAME.findall(done.stdout)))

    def _run_one(self, binary: Path, folder: str, name: str, profile: Path) -> Hits:
        command = [str(binary), f"-test.run=^{name}$", f"-test.coverprofile={profile}", "-test.v", _TIMEOUT]
        log = profile.with_name("test.log")  # What `go test` itself decides by whether a cached result still holds.
        done = _start([*command, f"-test.testlogfile={log}", *self._flags.test], self._root / folder)
        self.ran += 1
        if f"--- SKIP: {name} " in done.stdout or f"=== RUN   {name}\n" not in done.stdout:
            self.skipped.append(f"{folder}::{name}")
        if done.returncode:
            self.failed.append(f"{folder}::{name}")
            self._log(done.stdout + done.stderr)
        if not profile.is_file() or "\npanic: " in f"\n{done.stderr}":
            raise InputError(
                f"{folder}::{name} ended without whole coverage, and a map that lacked it would never select it. "
                "Fix the test, or leave its package out."
            )
        counts = decode(profile.read_bytes())
        if _STARTED_A_PROCESS.search(counts):
            self.with_processes.append(f"{folder}::{name}")
        self.reads[f"{folder}::{name}"] = set(self._files_in(log, self._root / folder))
        return read_profile(counts, self._folders)

    def _files_in(self, log: Path, folder: Path) -> Iterator[str]:
        """Yield the repository's paths in a test's log. `folder` is where the test began."""
        lines = os.fsdecode(log.read_bytes()) if log.exists() else ""  # A TestMain may leave without running tests.
        for action, name in _LOOKED_AT.findall(lines):
            path = Path(os.path.realpath(folder / name.replace("\0", "")))
            if action == "chdir":
                folder = path
            elif path.is_relative_to(self._root):
                relative = "/".join(path.relative_to(self._root).parts)
                if not path.is_dir():
                    yield relative
                elif action == "open":
                    yield f"{relative}/"

    def _main_modules(self) -> list[str]:
        folders = list(filter(None, self._go("list", "-m", "-f", "{{.Dir}}").splitlines()))
        if not folders:
            raise InputError(f"{self._folder.resolve()} is in no Go module. Give --repo the folder with go.mod.")
        return [f"{folder}/..." for folder in folders]

    def _go(self, *arguments: str) -> str:
        done = _start(["go", arguments[0], *self._flags.build, *arguments[1:]], self._folder)
        if done.returncode:
            self._log(done.stderr)
            raise InputError(f"`go {arguments[0]}` failed in {self._folder.resolve()}. Fix what it reports above.")
        return done.stdout


def _start(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    output, errors = (with_line_feeds(decode(data)) for data in (done.stdout, done.stderr))
    return subprocess.CompletedProcess(command, done.returncode, output, errors)


def read_profile(text: str, folders: Mapping[str, str]) -> Hits:
    """Parse a cover profile. `folders` gives each import path's place in the repository; others are left out."""
    hits: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for package, name, first, last, _, count in _BLOCK.findall(text):
        if package in folders:
            lines = hits[f"{folders[package]}/{name}".removeprefix("./")]
            for line in range(int(first), int(last) + 1):
                lines[line] = max(lines.get(line, 0), int(count))  # Blocks meet on lines such as `} else {`.
    return dict(hits)


def _function_records(file: Path) -> Iterator[str]:
    """Yield each function's first and last line. They place an edit between the blocks that Go counts."""
    text = with_line_feeds(decode(file.read_bytes())) if file.is_file() else ""
    for function in _FUNCTION.finditer(text):
        first, last = (text.count("\n", 0, offset) + 1 for offset in function.span())
        yield f"FN:{first},{last},func{first}\n"


def lcov_records(tests: Iterable[tuple[str, Hits]], root: Path) -> Iterator[str]:
    """Yield LCOV records for each test. A line that did not run is listed, as 0, only the first time it is seen."""
    seen: defaultdict[str, set[int]] = defaultdict(set)
    for test, hits in tests:
        listed = {
            path: {line: count for line, count in lines.items() if count or line not in seen[path]}
            for path, lines in sorted(hits.items())
        }
        # A test that ran nothing still gets a record, so that the map knows of it.
        for path in [path for path, lines in listed.items() if lines] or list(listed)[:1]:
            lines = listed[path]
            functions = "" if seen[path] else "".join(_function_records(root / path))
            seen[path].update(lines)
            counts = "".join(f"DA:{line},{count}\n" for line, count in sorted(lines.items()))
            totals = f"LF:{len(lines)}\nLH:{sum(map(bool, lines.values()))}\n"
            yield f"TN:{test}\nSF:{path}\n{functions}{counts}{totals}end_of_record\n"
