"""Timing a whole process, with everything that it starts."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import click
import psutil

ANALYZER = str(Path(sys.executable).with_name("analyzer"))


class Run(NamedTuple):
    output: bytes
    wall_sec: float
    cpu_sec: float
    peak_mb: float
    """Proportional set size, which counts a page that processes share once."""
    heap_mb: float
    """Resident memory less mapped files, such as git's packs."""


def measure(command: Sequence[str], index: str = "", sample_sec: float | None = None) -> Run:
    """Memory is read only with `sample_sec`, since that takes time from the command."""
    environment = {"PATH": os.environ["PATH"], "HOME": index, "RG_INDEX": index}
    with TemporaryFile() as output:
        before, started, samples = os.times(), time.perf_counter(), [(0, 0)]
        with subprocess.Popen(command, env=environment, stdout=output) as process:
            while process.returncode is None:
                samples += [_memory(process.pid)] if sample_sec else []
                with suppress(subprocess.TimeoutExpired):
                    process.wait(sample_sec)
        wall, after = time.perf_counter() - started, os.times()
        if process.returncode:
            raise click.ClickException(f"{Path(command[0]).name} exited with status {process.returncode}.")
        output.seek(0)
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        peak, heap = (max(column) / 2**20 for column in zip(*samples, strict=True))
        return Run(output.read(), wall, cpu, peak, heap)


def _memory(pid: int) -> tuple[int, int]:
    proportional = heap = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                usage = process.memory_full_info()
                proportional += getattr(usage, "pss", usage.rss)
                heap += usage.rss - getattr(usage, "shared", 0)
    return proportional, heap
