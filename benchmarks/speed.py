"""Times whole `analyzer` processes on each clone, beside the least that any such program has to do."""

import json
import sys
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from arbitration.paths import PathKind, classify, is_code
from benchmarks.processes import ANALYZER, Run, measure
from releaseguard.changes.revisions import find_repository
from releaseguard.measure.backtest.commits import latest_commits

_PRINT_DIFF = """
import sys, pygit2
from pydantic import BaseModel
print(pygit2.Repository(sys.argv[1]).diff(sys.argv[2] + "^", sys.argv[2]).patch)
"""
_PARSE_PYTHON = """
import ast, contextlib, sys, pygit2, warnings
warnings.simplefilter("ignore")
pending = [pygit2.Repository(sys.argv[1])[sys.argv[2]].tree]
while pending:
    for entry in pending.pop():
        if isinstance(entry, pygit2.Tree):
            pending.append(entry)
        elif entry.name.endswith(".py"):
            with contextlib.suppress(SyntaxError):
                ast.parse(entry.data)
"""


def analyze(clone: Path, sha: str, index: str, sample_sec: float | None = None) -> Run:
    """Judge a commit as a user would, with a policy file and the text report."""
    policy, report = Path(index, "policy.yml"), Path(index, "report.json")
    policy.write_text("ownership: {lookback_days: 180}\n")
    command = [ANALYZER, "analyze", f"--repo={clone}", f"--base={sha}^", f"--head={sha}", f"--config={policy}"]
    run = measure(["env", f"RG_REPORT_PATH={report}", *command], index, sample_sec)
    for agent in json.loads(report.read_bytes())["agents"]:
        if agent["status"] in ("failed", "timed_out"):
            raise click.ClickException(f"At {sha}, {agent['agent']} did not do its work.")
    return run


def _compare(title: str, ours: float, floor: float, name: str) -> None:
    click.echo(f"  {title}: {ours:.3f} s, {ours / floor:.1f} times {name} ({floor:.3f} s)")


def _start_up() -> None:
    commands = ([sys.executable, "-c", "pass"], [ANALYZER, "--version"], [ANALYZER, "--help"])
    rounds = [[measure(command).wall_sec for command in commands] for _ in range(15)]
    floor, version, help_page = map(median, zip(*rounds, strict=True))
    _compare("--version", version, floor, "an empty Python")
    _compare("--help", help_page, floor, "an empty Python")


def _changes_to_source(clone: Path, count: int) -> list[str]:
    """The latest commits that change source code, oldest first. The others are much quicker to judge."""
    repository = find_repository(clone)

    def changes_source(sha: str) -> bool:
        paths = (delta.new_file.path for delta in repository.diff(f"{sha}^", sha).deltas)
        return any(is_code(path) and classify(path) is PathKind.SOURCE for path in paths)

    shas = (commit.sha for commit in latest_commits(repository, 50 * count)[:-1])
    return list(islice(filter(changes_source, shas), count))[::-1]


def _on_clone(clone: Path, commits: int) -> None:
    first, *later = _changes_to_source(clone, commits + 1)
    with TemporaryDirectory() as index:
        cold = analyze(clone, first, index).wall_sec
        parsing = measure([sys.executable, "-c", _PARSE_PYTHON, str(clone), first]).wall_sec
        click.echo(f"  First run: {cold:.1f} s; parsing its Python files takes {parsing:.1f} s")
        rounds = [
            (analyze(clone, sha, index), measure([sys.executable, "-c", _PRINT_DIFF, str(clone), sha])) for sha in later
        ]
    warm, bare = (sorted(run.wall_sec for run in runs) for runs in zip(*rounds, strict=True))
    _compare(f"A new commit, median of {len(later)}", median(warm), median(bare), "printing its diff")
    click.echo(f"  The quickest took {warm[0]:.1f} s, and the slowest {warm[-1]:.1f} s")
    slowest = max(zip(later, rounds, strict=True), key=lambda each: each[1][0].wall_sec)[0]
    with TemporaryDirectory() as index:
        peaks = [analyze(clone, sha, index, 0.02).peak_mb for sha in (first, slowest)]
    click.echo(f"  Peak memory: {peaks[0]:.0f} MB on the first run, and {peaks[1]:.0f} MB on the slowest commit")


@click.command(help=__doc__)
@click.argument("clones", type=Path, nargs=-1)
@click.option("--commits", default=21, show_default=True, type=click.IntRange(1), help="How many new commits.")
def main(clones: tuple[Path, ...], commits: int) -> None:
    _start_up()
    for clone in clones:
        click.echo(clone)
        _on_clone(clone, commits)


if __name__ == "__main__":
    main()
