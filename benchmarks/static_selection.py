"""Level L1 on a clone's HEAD: how its answers compare with those of the language's own tools."""

import json
import random
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from agents.evidence import Evidence
from agents.selective_test.static import StaticSelection, select_statically
from arbitration.change import FileChange, FileStatus
from arbitration.paths import PathKind, classify, folder_of
from arbitration.policy import Policy
from releaseguard.changes.git import git_change

_VITEST_RELATED = """
import { createVitest } from 'vitest/node'
const vitest = await createVitest('test', { watch: false, project: process.argv[2].split(',').filter(Boolean) })
const answers = []
for (const related of [undefined, ...JSON.parse(process.argv[1])]) {
  vitest.config.related = related
  answers.push((await vitest.getRelevantTestSpecifications()).map(test => test.moduleId))
}
await vitest.close()
process.stdout.write('\\n' + JSON.stringify(answers), () => process.exit(0))
"""
_files_option = click.option("--files", default=40, show_default=True, help="How many source files to change, singly.")


class Project:
    def __init__(self, clone: Path) -> None:
        self.clone = clone.resolve()
        with git_change(clone, "HEAD", "HEAD") as change:
            self._change = change
        self.head = Evidence(change, Policy()).head

    def select(self, path: str, index: str) -> StaticSelection:
        change = replace(self._change, files=(FileChange(path, FileStatus.MODIFIED),))
        return select_statically(change, Evidence(change, Policy(), Path(index)))

    def sample(self, size: int, *endings: str) -> list[str]:
        paths = [path for path in self.head.paths if path.endswith(endings) and classify(path) is PathKind.SOURCE]
        return random.Random(0).sample(paths, min(size, len(paths)))

    def output(self, *command: str) -> str:
        return subprocess.run(command, cwd=self.clone, check=True, stdout=subprocess.PIPE, text=True).stdout

    def relative(self, paths: Iterable[str]) -> set[str]:
        return {Path(path).relative_to(self.clone).as_posix() for path in paths}

    def go_packages(self) -> dict[str, tuple[list[str], set[str]]]:
        """Return each package's folder, with its sources and the folders of the test binaries that depend on it."""
        template = '{{.ImportPath}}\t{{.Dir}}\t{{join .GoFiles ","}}\t{{join .Deps ","}}'
        listed = self.output("go", "list", "-e", "-test", "-f", template, "./...")
        rows = [line.split("\t") for line in listed.splitlines()]
        dependents: defaultdict[str, set[str]] = defaultdict(set)
        for name, folder, _, dependencies in rows:
            for dependency in dependencies.split(",") if name.endswith(".test") else ():
                dependents[dependency.partition(" ")[0]] |= self.relative([folder])
        return {
            self.relative([folder]).pop(): (
                sorted(self.relative(f"{folder}/{file}" for file in files.split(",") if file)),
                dependents[name],
            )
            for name, folder, files, _ in rows
            if " " not in name and not name.endswith(".test")
        }

    def vitest_related(self, changes: Iterable[list[str]], projects: str) -> list[set[str]]:
        """Return every test file, then those that `vitest related` gives for each list of changed files."""
        related = json.dumps([[str(self.clone / path) for path in paths] for paths in changes])
        output = self.output("node", "--input-type=module", "--eval", _VITEST_RELATED, related, projects)
        return list(map(self.relative, json.loads(output.splitlines()[-1])))

    def compare(self, expected: dict[str, set[str]], suite: set[str], unit: Callable[[str], str] = str) -> None:
        found = missed = extra = same = unbounded = 0
        with TemporaryDirectory() as index:
            for path, theirs in expected.items():
                selection = self.select(path, index)
                ours = set(map(unit, selection.required)) & suite
                found, missed, extra = (
                    found + len(ours & theirs),
                    missed + len(theirs - ours),
                    extra + len(ours - theirs),
                )
                same += ours == theirs
                unbounded += bool(selection.unbounded)
                if ours != theirs:
                    more = [chain for test, chain in selection.required.items() if unit(test) in ours - theirs]
                    click.echo(f"{path}: missed {sorted(theirs - ours)[:3]}, {len(ours - theirs)} more {more[:1]}")
        pairs = len(expected) * len(suite)
        click.echo(f"{len(expected)} changes, a suite of {len(suite)}: {same} answers the same, {unbounded} unbounded")
        click.echo(f"Of the tool's {found + missed} selections, {missed} missed; {extra} more selected")
        click.echo(f"Share of the suite: the tool {(found + missed) / pairs:.1%}, L1 {(found + extra) / pairs:.1%}")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("clone", type=Path)
def go(clone: Path) -> None:
    """Change each package, and compare with the test binaries that `go list -test` says depend on it."""
    project = Project(clone)
    packages = project.go_packages()
    expected = {files[0]: tests for files, tests in packages.values() if files}
    project.compare(
        expected, set().union(*(tests for _, tests in packages.values())), lambda test: folder_of(test) or "."
    )


@main.command()
@click.argument("clone", type=Path)
@click.option("--config", help="Jest's config file, if it is not in the root.")
@_files_option
def jest(clone: Path, config: str | None, files: int) -> None:
    """Compare with `jest --findRelatedTests`. The clone's dependencies must be installed."""
    project = Project(clone)

    def listed(*arguments: str) -> set[str]:
        options = ("--config", config) if config else ()
        return project.relative(
            json.loads(project.output("node_modules/.bin/jest", *options, "--listTests", "--json", *arguments))
        )

    project.compare(
        {path: listed("--findRelatedTests", path) for path in project.sample(files, ".ts", ".tsx")}, listed()
    )


@main.command()
@click.argument("clone", type=Path)
@click.option("--projects", default="", help="Vitest's projects to ask, with commas between.  [default: all]")
@_files_option
def vitest(clone: Path, projects: str, files: int) -> None:
    """Compare with `vitest related`, through its API. The clone's dependencies must be installed."""
    project = Project(clone)
    paths = project.sample(files, ".ts", ".tsx")
    suite, *answers = project.vitest_related([[path] for path in paths], projects)
    project.compare(dict(zip(paths, answers, strict=True)), suite)


if __name__ == "__main__":
    main()
