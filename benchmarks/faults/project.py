"""A clone with its own Python, in which faults are applied and tests are run."""

import os
import re
import resource
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

Fault = dict[str, Any]
"""`replacement` for the span from (`line`, `start_col`) to (`end_line`, `end_col`) of `path`."""

_OUTCOME = re.compile(r"^(?:FAILED|ERROR) (\S+?(?:\[.*?\])?)(?: - .*)?$", re.MULTILINE)


class Run(NamedTuple):
    status: int
    output: str
    cpu_sec: float
    wall_sec: float


@dataclass(frozen=True)
class Project:
    clone: Path
    python: Path
    pytest_args: Sequence[str]

    def run(self, *command: object, env: Mapping[str, str] | None = None, timeout: float = 1800) -> Run:
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.clone.parent), "PYTHONHASHSEED": "0", **(env or {})}
        started, before = time.monotonic(), _children_cpu()
        done = subprocess.run(
            list(map(str, command)), cwd=self.clone, env=environment, capture_output=True, timeout=timeout
        )
        return Run(done.returncode, done.stdout.decode(), _children_cpu() - before, time.monotonic() - started)

    def pytest(self, *options: str) -> list[object]:
        return [self.python, "-m", "pytest", "--verbosity=-1", "--tb=no", *options, *self.pytest_args]

    def collect(self, *options: str, env: Mapping[str, str] | None = None) -> tuple[set[str], Run]:
        run = self.run(*self.pytest("--collect-only", *options), env=env)
        return {line for line in run.output.splitlines() if re.match(r"\S+\.py::", line)}, run

    def failing(self, timeout: float) -> list[str]:
        return sorted(set(_OUTCOME.findall(self.run(*self.pytest("-rfE"), timeout=timeout).output)))

    def ancestor(self, commit: str, age: int) -> str:
        """The nearest first-parent ancestor that lacks at least `age` of the commit's history."""
        for candidate in self.run("git", "rev-list", "--first-parent", commit).output.split():
            if int(self.run("git", "rev-list", "--count", f"{candidate}..{commit}").output) >= age:
                return candidate
        raise SystemExit(f"The clone has fewer than {age} commits.")

    def check_out(self, revision: str) -> None:
        subprocess.run(["git", "checkout", "-q", "--detach", revision], cwd=self.clone, check=True)

    @contextmanager
    def with_fault(self, fault: Fault) -> Iterator[None]:
        path = self.clone / fault["path"]
        original = path.read_bytes()
        lines = [*original.decode().split("\n"), ""]
        start = sum(len(line) + 1 for line in lines[: fault["line"] - 1]) + fault["start_col"]
        end = sum(len(line) + 1 for line in lines[: fault["end_line"] - 1]) + fault["end_col"]
        try:
            _rewrite(path, (original.decode()[:start] + fault["replacement"] + original.decode()[end:]).encode())
            yield
        finally:
            _rewrite(path, original)


def _rewrite(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    # Bytecode is trusted when the size and the second of the last edit are the same.
    for stale in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
        stale.unlink()


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
