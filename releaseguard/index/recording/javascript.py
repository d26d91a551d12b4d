"""Recording Vitest and Jest: which functions each test file ran, and which files it loaded or read.

The scripts in `node/` arrive through NODE_OPTIONS, so they reach the runner through any package manager or script.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from agents.evidence.code.javascript_functions import Scope, scopes_of
from agents.selective_test.maps.model import FAILED, IMPORTED, Context, Header, MapBuilder, TestMap
from releaseguard.index.recording.run import NoTests, NotRecorded, Recorder, Run

Spans = list[tuple[int, int]]


class _Record(BaseModel):
    """A line of the scripts' output. Paths are absolute."""

    finished: bool = False
    shared: str = ""
    """A file that was used outside any test file."""
    test: str = ""
    failed: bool = False
    partial: bool = False
    untraced: bool = False
    scripts: list[tuple[str, Spans, Spans]] = []
    """Each file loaded, with the first and last lines of the functions that ran, and of those that did not.

    A line that the source map lacks is 0, or the last mapped line before it, negated.
    """
    reads: list[str] = []
    looks: list[str] = []
    """Folders that were listed, and files that were checked for."""


def start(run: Run) -> Recorder:
    folder = shutil.copytree(
        Path(__file__).with_name("node"), run.scratch.resolve() / "node", copy_function=shutil.copy
    )
    folder.chmod(0o700)
    (folder / "output").mkdir()
    (folder / "root").write_bytes(os.fsencode(run.root))
    preload = json.dumps(str(folder / "preload.cjs"), ensure_ascii=False)
    options = f"{os.environ.get('NODE_OPTIONS', '')} --require {preload}".strip()
    # Code from Node's compile cache lacks the positions that V8's coverage needs.
    variables = {"NODE_OPTIONS": options, "NODE_DISABLE_COMPILE_CACHE": "1", "RG_RECORDING_STARTED": ""}
    return Recorder(variables, lambda: _read(run, folder / "output"))


def _read(run: Run, output: Path) -> TestMap:
    assembly, finished = _Assembly(run), False
    for found in _records(output):
        assembly.add(found)
        finished |= found.finished
    if not assembly.tests:
        raise NoTests("No Vitest or Jest test file ran. A wrapper has to pass NODE_OPTIONS on.")
    if not finished:
        raise NotRecorded("The test run stopped early.")
    return assembly.finish()


def _records(folder: Path) -> Iterator[_Record]:
    for stream in sorted(folder.iterdir()):
        with stream.open("rb") as lines:
            try:
                yield from map(_Record.model_validate_json, lines)
            except ValidationError:
                raise NotRecorded("A test process stopped while it was writing its record.") from None


class _Assembly:
    def __init__(self, run: Run) -> None:
        self._run, self._head, self._builder = run, run.evidence.head, MapBuilder()
        self._scope_of = cache(lambda path: scopes_of(path, self._head.text(path)))
        self._path_of = cache(lambda name: Path(os.path.relpath(os.path.realpath(name), run.root)).as_posix())
        self._always: dict[str, str] = {}
        self._partial: set[str] = set()
        self.tests: set[str] = set()

    def add(self, found: _Record) -> None:
        builder = self._builder
        if found.shared and (path := self._path_of(found.shared)) in self._head:
            builder.reads[path].append(builder.number(Context("session")))
        if not found.test or (test := self._path_of(found.test)) not in self._head:
            return
        self.tests.add(test)
        number = builder.number(Context("test", test))
        builder.lines[test][IMPORTED].append(number)
        for name, ran, idle in found.scripts:
            if (path := self._path_of(name)) in self._head:
                builder.lines[path][IMPORTED].append(number)
                for line, was_run in _functions(self._scope_of(path), ran, idle):
                    builder.lines[path][line] += [number] * was_run
            elif Path(name).is_file():
                self._always[test] = "it loads code that is built, or is not in the repository"
        for path in map(self._path_of, found.reads):
            builder.reads[path].append(number)
        for path in map(self._path_of, found.looks):
            builder.reads["/" if path == "." else f"{path}/"].append(number)
        if found.partial:
            self._partial.add(test)
        if found.untraced:
            self._always[test] = "it starts a process, or runs code that could not be traced"
        if found.failed:
            self._always[test] = FAILED

    def finish(self) -> TestMap:
        run, builder = self._run, self._builder
        header = Header(
            commit=run.commit,
            level="L3",
            contexts=list(builder.numbers),
            suite=run.suite,
            by_function=True,
            always=self._always,
            partly_run=sorted(self._partial),
            uncommitted=dict.fromkeys(sorted(run.edited & {*builder.lines, *builder.reads})),
        )
        return builder.build(header)


def _functions(module: Scope | None, ran: Spans, idle: Spans) -> Iterator[tuple[int, bool]]:
    """Each function's line, and whether it may have run. It has, unless V8 says that it or one around it has not."""
    started, idle_ends = {first for first, _ in ran}, defaultdict(list)
    for first, last in idle:
        idle_ends[first].append(last)
    pending = [(scope, True) for scope in module.inner] if module else []
    for scope, outer_ran in pending:
        heading = range(scope.first, scope.line + 1)
        ends = (end for line in heading for end in idle_ends[line])
        is_idle = not outer_ran or any(end == scope.last or scope.line < -end <= scope.last for end in ends)
        was_run = not is_idle or not started.isdisjoint(heading)
        yield scope.line, was_run
        pending += [(inner, was_run) for inner in scope.inner]
