"""Undoes a project's latest fixes, and asks whether `analyzer tests` chooses the tests that then fail.

\b
  python -m benchmarks.real_fixes unittest CLONE -- python manage.py test  # Python 3.12 or later
  python -m benchmarks.real_fixes vitest CLONE -- npx vitest run
  python -m benchmarks.real_fixes go CLONE -- go test ./...

A map is recorded once, at the clone's HEAD. A fix is a commit that changes source and tests, whose source half still
reverts cleanly at HEAD and then makes a test fail. Its tests stay, so they are no part of the judged change.
The clone must have its dependencies installed. Its files are changed, and put back.
"""

import json
import os
import re
import subprocess
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click

from agents.selective_test.selection import prefixes_of
from agents.selective_test.suites import places_of
from arbitration.paths import PathKind, classify, folder_of, is_prose
from benchmarks.processes import ANALYZER
from benchmarks.static_selection import Project

_VARIABLES = ("PATH", "HOME", "DJANGO_SETTINGS_MODULE", "GOFLAGS", "GOPROXY")
_EVERY_TEST = ""


class Report(NamedTuple):
    """What a runner said of a whole run. Tests have the ids that `analyzer tests` gives them."""

    seconds: dict[str, float]
    failed: list[str]
    """Tests, and the classes, files or packages that failed before any of their tests could run."""


class Fix(NamedTuple):
    commit: str
    paths: list[str]
    failed: set[str]


def _unittest_report(output: str, clone: Path) -> Report:
    def id_of(dotted: str) -> str:
        parts = dotted.removeprefix("unittest.loader._FailedTest.").split(".")
        files = ((f"{'/'.join(parts[:cut])}.py", parts[cut:]) for cut in range(len(parts), 0, -1))
        return next(("::".join([file, *names]) for file, names in files if (clone / file).is_file()), dotted)

    timed = re.findall(r"^([\d.]+)s +\S+ \((\S+)\)", output, re.MULTILINE)
    failed = re.findall(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): \S+ \((\S+)\)", output, re.MULTILINE)
    return Report({id_of(name): float(seconds) for seconds, name in timed}, list(map(id_of, failed)))


def _vitest_report(output: str, clone: Path) -> Report:
    report, start = Report({}, []), output.rfind('{"numTotalTestSuites"')
    for file in json.JSONDecoder().raw_decode(output, start)[0]["testResults"] if start >= 0 else ():
        path = Path(file["name"]).relative_to(clone).as_posix()
        seconds = sum(test.get("duration") or 0 for test in file["assertionResults"]) / 1000
        report.seconds[path] = report.seconds.get(path, 0) + seconds
        report.failed.extend([path] * (file["status"] == "failed"))
    return report


def _go_report(output: str, clone: Path) -> Report:
    module, report = (clone / "go.mod").read_text().partition("module ")[2].split()[0], Report({}, [])
    for event in (json.loads(line) for line in output.splitlines() if line.startswith("{")):
        if event["Action"] in ("pass", "fail") and "/" not in event.get("Test", ""):
            name = package = event["Package"].removeprefix(module).lstrip("/") or "."
            if "Test" in event:
                report.seconds[name := f"{package}::{event['Test']}"] = event["Elapsed"]
            # A package without tests also "fails" if it does not compile, and so does one in which a test failed.
            is_new = not any(test.startswith(f"{name}::") for test in report.failed)
            if event["Action"] == "fail" and is_new and any((clone / package).glob("*_test.go")):
                report.failed.append(name)
    return report


def _vitest_related(project: Project, fixes: list[Fix], command: Sequence[str]) -> list[set[str]]:
    projects = ",".join(re.findall(r"--project[= ](\S+)", " ".join(command)))
    return project.vitest_related([fix.paths for fix in fixes], projects)[1:]


def _go_list(project: Project, fixes: list[Fix], command: Sequence[str]) -> list[set[str]]:
    packages = project.go_packages()
    owners = [{next((p for p in prefixes_of(path) if p in packages), ".") for path in fix.paths} for fix in fixes]
    return [{f"{test}::" for owner in own & packages.keys() for test in packages[owner][1]} for own in owners]


@dataclass(frozen=True)
class Runner:
    report_flags: tuple[str, ...]
    read: Callable[[str, Path], Report]
    tool_name: str = ""
    tool: Callable[[Project, list[Fix], Sequence[str]], list[set[str]]] | None = None
    """What the language's own tool chooses for each fix."""


_RUNNERS = {
    "unittest": Runner(("--durations=0",), _unittest_report),
    "vitest": Runner(("--reporter=json",), _vitest_report, "vitest related", _vitest_related),
    "go": Runner(("-json",), _go_report, "go list", _go_list),
}


@dataclass(frozen=True)
class Suite:
    project: Project
    runner: Runner
    command: Sequence[str]
    store: Path

    def run(self, *command: str, errors: int | None = subprocess.STDOUT) -> str:
        variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
        # Python trusts bytecode if the source has the same size and was edited in the same second.
        variables |= {"RG_INDEX": str(self.store / "index"), "PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1"}
        done = subprocess.run(command, cwd=self.project.clone, env=variables, stdout=subprocess.PIPE, stderr=errors)
        return done.stdout.decode(errors="replace")

    def report(self, name: str) -> Report:
        """Run the whole suite, unless the store has a report of that name."""
        if not (kept := self.store / f"{name}.json").exists():
            output = self.run(*self.command, *self.runner.report_flags)
            kept.write_text(json.dumps(self.runner.read(output, self.project.clone)))
        report = Report(*json.loads(kept.read_text()))
        return report if report.seconds or report.failed else Report({}, [_EVERY_TEST])

    def fixes(self, failing_anyway: set[str]) -> Generator[Fix, None, None]:
        """Yield the fixes, newest first. Each is undone until the next is asked for."""
        for commit in self.project.output("git", "rev-list", "--no-merges", "--min-parents=1", "HEAD").split():
            paths = self.project.output("git", "diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit)
            kinds = {path: classify(path) for path in paths.split("\0") if path and not is_prose(path)}
            source = [path for path, kind in kinds.items() if kind is not PathKind.TEST]
            if {PathKind.SOURCE, PathKind.TEST} <= set(kinds.values()):
                with self._undone(commit, source) as reverts:
                    if reverts and (failed := set(self.report(commit).failed) - failing_anyway):
                        yield Fix(commit, source, failed)

    @contextmanager
    def _undone(self, commit: str, paths: list[str]) -> Iterator[bool]:
        patch = self.store / "fix.patch"
        self.project.output("git", "diff", "--binary", f"--output={patch}", f"{commit}^", commit, "--", *paths)
        applied = subprocess.run(["git", "apply", "-R", patch], cwd=self.project.clone, capture_output=True)
        try:
            yield not applied.returncode
        finally:
            if not applied.returncode:
                self.project.output("git", "apply", "--whitespace=nowarn", str(patch))


def _is_within(test: str, chosen: set[str]) -> bool:
    """Whether the test is among those ids, or beneath one. A Go package is written with a final `::`."""
    place = test.partition("::")[0]
    names = {test, *prefixes_of(test), _EVERY_TEST, f"{place}::"}
    return not chosen.isdisjoint(names)


def _score(fix: Fix, chosen: set[str], seconds: dict[str, float]) -> tuple[list[str], float]:
    """Return the failures that the chosen tests would not show, and their share of the suite's time."""
    chosen = chosen | {f"{folder_of(test) or '.'}::" for test in chosen if test.endswith("_test.go")}
    tests = {test for test in seconds if _is_within(test, chosen)}
    shown = places_of(tests) | ({_EVERY_TEST} if tests else set())
    missed = sorted(test for test in fix.failed - shown if not _is_within(test, chosen))
    return missed, sum(seconds[test] for test in tests) / sum(seconds.values())


def _summary(name: str, scores: list[tuple[list[str], float]]) -> str:
    whole, share = sum(not missed for missed, _ in scores), mean(share for _, share in scores)
    return f"{name}: every failing test for {whole} of {len(scores)} fixes, at {share:.0%} of the suite's time"


@click.command(help=__doc__)
@click.argument("runner", type=click.Choice(list(_RUNNERS)))
@click.argument("clone", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("command", nargs=-1, required=True)
@click.option("--count", default=15, show_default=True, help="How many fixes to undo.")
@click.option("--keep", type=Path, help="A folder that keeps the map and the runs, for use again at the same HEAD.")
def main(runner: str, clone: Path, command: tuple[str, ...], count: int, keep: Path | None) -> None:
    project = Project(clone)
    if project.output("git", "status", "--porcelain"):
        raise click.UsageError(f"{clone} has uncommitted files, which would count as part of every change.")
    with TemporaryDirectory() as scratch:
        store = (keep or Path(scratch)).resolve() / project.output("git", "rev-parse", "HEAD").strip()
        store.mkdir(parents=True, exist_ok=True)
        suite = Suite(project, _RUNNERS[runner], command, store)
        seconds, failing_anyway = suite.report("unchanged")
        if not seconds:
            raise click.ClickException("The command reports no test. See that it runs in the clone.")
        click.echo(f"{len(seconds):,} tests take {sum(seconds.values()):.1f} s, and {len(failing_anyway)} fail anyway")
        if not (store / "index").exists():
            click.echo(suite.run(ANALYZER, "record", "--", *command).splitlines()[-1])
        fixes, scores = [], []
        with closing(suite.fixes(set(failing_anyway))) as undone:
            for fix in islice(undone, count):
                plan = json.loads(suite.run(ANALYZER, "tests", "--base", "HEAD", errors=None))
                missed, share = _score(fix, {_EVERY_TEST} if plan["run_all"] else set(plan["required"]), seconds)
                fixes.append(fix)
                scores.append((missed, share))
                notes = f"{len(missed)} missed {missed[:3] or ''} {plan['reason'] if plan['run_all'] else ''}"
                click.echo(f"{fix.commit[:10]} {share:4.0%} {len(fix.failed):3} failing, {notes}".rstrip())
    if not fixes:
        raise click.ClickException("No fix with a test reverts cleanly at HEAD.")
    click.echo(_summary("analyzer tests", scores))
    if tool := suite.runner.tool:
        pairs = zip(fixes, tool(project, fixes, command), strict=True)
        click.echo(_summary(suite.runner.tool_name, [_score(fix, chosen, seconds) for fix, chosen in pairs]))


if __name__ == "__main__":
    main()
