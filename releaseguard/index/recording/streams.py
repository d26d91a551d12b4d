"""From what the recorder's processes wrote to a map."""

import marshal
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

from agents.evidence.code.python_outline.model import Outline, qualified
from agents.selective_test.maps.model import FAILED, LEFT_OUT, SKIPPED, Context, Header, Layout, MapBuilder, TestMap
from releaseguard.index.recording.recorder.scopes import LINE_BITS, Key
from releaseguard.index.recording.run import NoTests, NotRecorded

_UNFOLLOWED = "it starts a process that could not be followed"
_OUTCOMES = {"failed": FAILED, "untraced": "it runs code that could not be traced"}


@dataclass
class _Sessions:
    """What all test processes reported."""

    layout: Layout = field(default_factory=Layout)
    whole_files: bool = True
    collected: Counter[str] = field(default_factory=Counter)
    outcomes: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    users: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    timelines: list[list[tuple[float, str]]] = field(default_factory=list)
    """For each process, when each of its tests began."""

    def add(self, summary: dict[str, Any]) -> None:
        if not summary["complete"]:
            raise NotRecorded("The test run stopped early.")
        ignored = sorted({*self.layout.ignored, *summary["ignored"]})
        files = list(dict.fromkeys([*(self.layout.files if self.timelines else ()), *summary["files"]]))
        self.layout = Layout.model_validate(summary | {"ignored": ignored, "files": files})
        self.whole_files &= summary["whole_files"]
        self.timelines.append(summary["started"])
        self.collected |= Counter(summary["collected"])
        for test, outcomes in summary["outcomes"].items():
            self.outcomes[test] += outcomes
        for test, fixtures in summary["fixtures"].items():
            for fixture in fixtures:
                self.users[fixture].add(test)

    def begun_after(self, first: str, until: float) -> set[str]:
        lines = (dropwhile(lambda start: start[1] != first, timeline) for timeline in self.timelines)
        return {test for line in lines for _, test in takewhile(lambda start: start[0] < until, line)} - {first}

    def why_unknown(self, test: str) -> str | None:
        outcomes = self.outcomes.get(test, [])
        if len(outcomes) < self.collected[test]:
            return LEFT_OUT
        if "ran" not in outcomes and "skipped" in outcomes:
            return SKIPPED
        return next((why for outcome, why in _OUTCOMES.items() if outcome in outcomes), None)


class Assembly:
    def __init__(self, outlines: Mapping[str, Outline]) -> None:
        self._outlines, self._modules = outlines, list(outlines)
        self._builder = MapBuilder()
        self._sessions = _Sessions()
        self._rows: dict[int, list[int]] = {}
        self._library_reads: set[tuple[str, str, str, int]] = set()
        self._read_by_django: set[str] = set()
        self._unreported: Counter[Key] = Counter()
        self._lost: set[Key] = set()
        self._children: list[tuple[str, float, list[int | str]]] = []
        """Processes that a test started: the test, when the process ended, and what it ran."""
        units = (unit for outline in outlines.values() for unit in outline["units"])
        self._methods = {unit["name"] for unit in units if unit["owner"] and unit["kind"] == "function"}
        self._defined = cache(self._names_in)

    def read(self, stream: Path) -> None:
        opening: tuple[Any, ...] = ("empty",)
        owned: list[int | str] = []
        for record in _records(stream):
            match record:
                case ("pytest" | "unittest",) | ("child" | "fork", _):
                    opening = record
                case ("seen", key, seen):
                    self._add(key, seen)
                    owned += seen if key in opening[1:] else ()
                case ("summary", summary):
                    self._sessions.add(summary)
                case ("pythons", owners):
                    self._unreported.update(owners)
                case ("library reads", reads):
                    self._library_reads.update((path, library, *self._place(line)) for path, library, line in reads)
                case ("read by django", paths):
                    self._read_by_django.update(paths)
                case ("done", when):
                    if owned and opening[1][0] == "test":
                        self._children.append((opening[1][1], when, owned))
                    self._unreported.subtract(opening[1:] if opening[0] == "child" else ())
                    return
        if len(opening) == 1:
            raise NotRecorded("A test process ended without finishing its record.")
        self._lost.add(opening[1])

    def finish(self, commit: str, suite: str, uncommitted: dict[str, str | None]) -> TestMap:
        sessions, builder = self._sessions, self._builder
        if not any(sessions.outcomes.values()):
            raise NoTests(
                "No test ran under pytest or unittest. A wrapper has to pass PYTHONPATH and PYTEST_PLUGINS on."
            )
        for owner, ended, seen in self._children:  # A pool or a server also works for the tests that it outlives.
            for test in sessions.begun_after(owner, ended):
                self._add(("test", test), seen)
        always = {self._id(test): why for test in sessions.collected if (why := sessions.why_unknown(test))}
        for kind, name in self._lost.union(+self._unreported):
            collected = [test for test in sessions.collected if test.partition("::")[0] == name]
            tests = {"test": [name], "fixture": sessions.users[name], "collect": collected}.get(kind, ())
            always.update((self._id(test), _UNFOLLOWED) for test in tests)
        numbers = {test: builder.number(Context("test", self._id(test))) for test in sorted(sessions.collected) if test}
        fixtures = [context.name for context in builder.numbers if context.kind == "fixture"]
        header = Header(
            commit=commit,
            level="L3",
            contexts=list(builder.numbers),
            suite=suite,
            whole_files=sessions.whole_files,
            layout=sessions.layout,
            always={test: why for test, why in always.items() if test},
            inherited=sorted(filter(self._is_inherited, sessions.collected)),
            fixture_users={
                name: [numbers[t] for t in sorted(sessions.users[name]) if t in numbers] for name in fixtures
            },
            writers=[
                (path, unit["start"])
                for path in builder.lines
                for unit in self._outlines[path]["units"]
                if unit["writes"] or unit["alters"] or unit["acts"]
            ],
            library_reads=sorted(self._library_reads),
            read_by_django=sorted(self._read_by_django),
            uncommitted=uncommitted,
        )
        return builder.build(header)

    def _add(self, key: Key, seen: list[int | str]) -> None:
        kind, name = key
        if not seen or (kind == "test" and not self._id(name)):
            return
        if kind in ("statement", "keeper"):
            context = Context(kind, *self._place(name))  # type: ignore[arg-type]
        else:
            context = Context(kind, self._id(name) if kind == "test" else name)  # type: ignore[arg-type]
        number, rows = self._builder.number(context), self._rows
        for item in seen:
            if isinstance(item, str):
                self._builder.reads[item].append(number)
            elif item in rows:
                rows[item].append(number)
            else:
                path, line = self._place(item)
                rows[item] = self._builder.lines[path][line] = [number]

    def _place(self, line: int) -> tuple[str, int]:
        return self._modules[line >> LINE_BITS], line & ((1 << LINE_BITS) - 1)

    def _id(self, test: str) -> str:
        """Return a test's id. A generated one goes by its class or file, since no `def` says if it still exists."""
        if self._is_inherited(test):
            return test
        path, *names = test.split("::")
        while names and ".".join(names) not in self._defined(path):
            names.pop()
        return "::".join([path, *names])

    def _is_inherited(self, test: str) -> bool:
        path, *names = test.split("::")
        defined = self._defined(path)
        return ".".join(names[:-1]) in defined and ".".join(names) not in defined and names[-1] in self._methods

    def _names_in(self, path: str) -> set[str]:
        units = self._outlines[path]["units"] if path in self._outlines else []
        return {qualified(unit) for unit in units if unit["kind"] in ("function", "class")}


def _records(stream: Path) -> Iterator[tuple[Any, ...]]:
    with stream.open("rb") as file, suppress(EOFError, ValueError, TypeError):
        while True:
            yield marshal.load(file)
