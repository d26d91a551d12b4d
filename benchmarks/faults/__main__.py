"""Compares `analyzer tests` with pytest-testmon on a file of seeded faults.

    python -m benchmarks.faults CLONE PYTHON FAULTS.json [--age 50] [--no-testmon]

PYTHON has the clone installed in editable mode, with pytest and pytest-testmon. The clone's checkout is changed.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.selective_test.selection import prefixes_of
from benchmarks.faults.project import Fault, Project, Run

_ANALYZER = Path(sys.executable).with_name("analyzer")
_Selector = Callable[[Fault], tuple[set[str], Run]]


@dataclass
class Score:
    any_found: int = 0
    all_found: int = 0
    shares: list[float] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)

    def add(self, fault: Fault, selected: set[str], run: Run, tests: set[str]) -> str:
        missed = [test for test in fault["failing"] if test not in selected]
        self.any_found += len(missed) < len(fault["failing"])
        self.all_found += not missed
        self.shares.append(len(selected & tests) / len(tests))
        self.runs.append(run)
        return f"{self.shares[-1]:4.0%}" + (f", misses {len(missed)} such as {missed[0]}" if missed else "")

    def __str__(self) -> str:
        faults, cpu = len(self.runs), statistics.median(run.cpu_sec for run in self.runs)
        return (
            f"a failing test {self.any_found}/{faults}, every failing test {self.all_found}/{faults}, "
            f"{statistics.mean(self.shares):.1%} of the suite, median selection {cpu:.2f} s CPU"
        )


def _ours(project: Project, tests: set[str], env: dict[str, str]) -> tuple[set[str], Run]:
    run = project.run(_ANALYZER, "tests", "--base", "HEAD", env=env)
    plan = json.loads(run.output)
    if plan["run_all"]:
        print(f"  run_all: {plan['reason']}")
        return set(tests), run
    required = set(plan["required"])
    return {test for test in tests if required & {(name := test.partition("[")[0]), *prefixes_of(name)}}, run


def _testmon(project: Project, data: Path) -> tuple[set[str], Run]:
    """From a copy of its database, which it updates even when it only selects."""
    with TemporaryDirectory() as scratch:
        for part in data.parent.glob(f"{data.name}*"):
            Path(scratch, part.name).write_bytes(part.read_bytes())
        return project.collect("--testmon-forceselect", env={"TESTMON_DATAFILE": str(Path(scratch, data.name))})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("clone", "python", "faults"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--age", type=int, default=0, help="record this many commits earlier, as `git log` lists them")
    parser.add_argument("--no-testmon", action="store_true")
    options = parser.parse_args()
    labels = json.loads(options.faults.read_text())
    project = Project(options.clone.resolve(), options.python.absolute(), labels["pytest_args"])
    project.check_out(project.ancestor(labels["commit"], options.age))

    with TemporaryDirectory() as scratch:
        ours, data = {"RG_INDEX": f"{scratch}/index"}, Path(scratch, "testmondata")
        project.collect()  # Compiles the bytecode, so that no timed run pays for it.
        costs = {"plain": project.run(*project.pytest())} if not options.age else {}
        costs["analyzer"] = project.run(_ANALYZER, "record", "--", *project.pytest(), env=ours)
        selectors: dict[str, _Selector] = {"analyzer": lambda fault: _ours(project, {*tests, *fault["failing"]}, ours)}
        if not options.no_testmon:
            costs["testmon"] = project.run(*project.pytest("--testmon-noselect"), env={"TESTMON_DATAFILE": str(data)})
            selectors["testmon"] = lambda _: _testmon(project, data)
        for name, run in costs.items():
            print(f"Recording, {name}: {run.cpu_sec:.1f} s CPU ({run.output.splitlines()[-1]})", flush=True)

        project.check_out(labels["commit"])
        project.run(_ANALYZER, "index", env=ours)
        tests, _ = project.collect()
        scores = {name: Score() for name in selectors}
        for fault in labels["faults"]:
            with project.with_fault(fault):
                cells = [
                    f"{name} {scores[name].add(fault, *select(fault), tests)}" for name, select in selectors.items()
                ]
            print(f"{fault['id']:14}{fault['kind']:18}", "; ".join(cells), flush=True)
    for name, score in scores.items():
        print(f"{name}: {score}")


if __name__ == "__main__":
    main()
