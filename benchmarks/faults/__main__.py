"""Compares `analyzer tests` with pytest-testmon on a file of seeded faults.

    python -m benchmarks.faults CLONE PYTHON FAULTS.json [--age 50] [--no-testmon]

PYTHON has the clone installed in editable mode, with pytest and pytest-testmon. The clone's checkout is changed.
"""

import argparse
import asyncio
import json
import shutil
import statistics
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from agents.evidence import Evidence
from agents.selective_test.agent import SelectiveTestAgent
from agents.selective_test.selection import prefixes_of
from arbitration.metadata.selective_test import SelectedTests
from arbitration.policy import Policy
from benchmarks.faults.project import Fault, Project
from releaseguard.changes.git import git_change

_ANALYZER = Path(sys.executable).with_name("analyzer")
_TIMED = 3
# What its plugin deselects, without the cost of collecting the suite for each fault.
_TESTMON_SKIPS = """
import json, os
from testmon.testmon_core import TestmonData
data = TestmonData.for_local_run(rootdir=os.getcwd())
data.determine_stable()
print(json.dumps(sorted(data.stable_test_names - data.failed_test_names)))
"""


@dataclass
class Score:
    any_found: int = 0
    all_found: int = 0
    shares: list[float] = field(default_factory=list)

    def add(self, fault: Fault, selected: set[str], tests: set[str]) -> str:
        missed = [test for test in fault["failing"] if test not in selected]
        self.any_found += len(missed) < len(fault["failing"])
        self.all_found += not missed
        self.shares.append(len(selected & tests) / len(tests))
        return f"{self.shares[-1]:4.0%}" + (f", misses {len(missed)} such as {missed[0]}" if missed else "")

    def __str__(self) -> str:
        faults = len(self.shares)
        return (
            f"a failing test {self.any_found}/{faults}, every failing test {self.all_found}/{faults}, "
            f"{statistics.mean(self.shares):.1%} of the suite"
        )


def _ours(project: Project, tests: set[str], index: Path) -> set[str]:
    """In this process, which saves a start-up for each fault. The command itself is timed apart."""
    with git_change(project.clone, "HEAD") as change:
        result = asyncio.run(SelectiveTestAgent().analyze(change, Evidence(change, Policy(), index)))
    plan = cast(SelectedTests, result.metadata)
    if plan["run_all"]:
        print(f"  run_all: {plan['reason']}")
        return tests
    required = set(plan["required"])
    return {test for test in tests if required & {(name := test.partition("[")[0]), *prefixes_of(name)}}


def _testmon(project: Project, tests: set[str], data: Path) -> set[str]:
    """From a copy of its database, which it updates even when it only selects."""
    with TemporaryDirectory() as scratch:
        for part in data.parent.glob(f"{data.name}*"):
            shutil.copy(part, scratch)
        run = project.run(project.python, "-c", _TESTMON_SKIPS, env={"TESTMON_DATAFILE": f"{scratch}/{data.name}"})
    return tests - set(json.loads(run.output))


def _time_selection(project: Project, faults: list[Fault], index: Path) -> str:
    seconds = []
    for fault in faults[:: max(len(faults) // _TIMED, 1)][:_TIMED]:
        with project.with_fault(fault):
            seconds.append(project.run(_ANALYZER, "tests", "--base", "HEAD", env={"RG_INDEX": str(index)}).cpu_sec)
    return f"`analyzer tests`: median {statistics.median(seconds):.2f} s CPU, longest {max(seconds):.2f} s"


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
        index, data = Path(scratch, "index"), Path(scratch, "testmondata")
        project.collect()  # Compiles the bytecode, so that no timed run pays for it.
        costs = {"analyzer": project.run(_ANALYZER, "record", "--", *project.pytest(), env={"RG_INDEX": str(index)})}
        selectors = {"analyzer": partial(_ours, index=index)}
        if not options.no_testmon:
            costs["testmon"] = project.run(*project.pytest("--testmon-noselect"), env={"TESTMON_DATAFILE": str(data)})
            selectors["testmon"] = partial(_testmon, data=data)
        for name, run in costs.items():
            print(f"Recording, {name}: {run.cpu_sec:.1f} s CPU ({run.output.splitlines()[-1]})", flush=True)

        project.check_out(labels["commit"])
        tests, _ = project.collect()
        scores = {name: Score() for name in selectors}
        for fault in labels["faults"]:
            with project.with_fault(fault):
                found = {name: select(project, {*tests, *fault["failing"]}) for name, select in selectors.items()}
            cells = (f"{name} {scores[name].add(fault, selected, tests)}" for name, selected in found.items())
            print(f"{fault['id']:18}{fault['kind']:18}", "; ".join(cells), flush=True)
        print(_time_selection(project, labels["faults"], index))
    for name, score in scores.items():
        print(f"{name}: {score}")


if __name__ == "__main__":
    main()
