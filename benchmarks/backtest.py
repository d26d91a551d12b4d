"""Times `analyzer backtest` on a clone from an empty index, at one count and at ten times as many."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import psutil

_SAMPLE_SEC = 0.25


class Run(NamedTuple):
    changes: int
    wall_sec: float
    cpu_sec: float
    peak_mb: float


def measure(clone: Path, last: int) -> Run:
    command = [sys.executable, "-m", "releaseguard", "backtest", f"--repo={clone}", f"--last={last}", "--format=json"]
    with TemporaryDirectory() as folder, Path(folder, "out.json").open("w+") as output:
        environment = {"PATH": os.environ["PATH"], "HOME": folder, "RG_INDEX": folder}
        before, started, peak = os.times(), time.perf_counter(), 0
        with subprocess.Popen(command, env=environment, stdout=output) as process:
            while process.returncode is None:
                peak = max(peak, _memory(process.pid))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SAMPLE_SEC)
        wall, after = time.perf_counter() - started, os.times()
        if process.returncode:
            raise click.ClickException(f"The backtest exited with status {process.returncode}.")
        output.seek(0)
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return Run(len(json.load(output)["changes"]), wall, cpu, peak / 2**20)


def _memory(pid: int) -> int:
    """Resident memory over the process and its workers, less mapped files such as git's packs."""
    total = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children()):
            usage = process.memory_info()
            total += usage.rss - getattr(usage, "shared", 0)
    return total


@click.command(help=__doc__)
@click.argument("clone", type=Path)
@click.option("--last", default=300, show_default=True, help="The smaller count.")
def main(clone: Path, last: int) -> None:
    for run in (measure(clone, count) for count in (last, last * 10)):
        click.echo(
            f"{run.changes:6} changes: {run.changes / run.wall_sec:5.1f} a second, "
            f"{1000 * run.cpu_sec / run.changes:5.1f} ms of CPU each, peak {run.peak_mb:.0f} MB"
        )


if __name__ == "__main__":
    main()
