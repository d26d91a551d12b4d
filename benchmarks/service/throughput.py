"""How quickly a backlog of new requests is worked off, and what each costs."""

import os
import time
from pathlib import Path
from typing import Any

import click
import psutil

from benchmarks.service.fleet import PATIENCE_SEC, Fleet, running_fleet
from tests.support.service import eventually

_WARM_UP_EACH = 4


def run_throughput(folder: Path, postgres: Any, workers: int, requests: int) -> None:
    with running_fleet(folder, postgres, workers) as fleet:
        numbers = [fleet.open(f"module_{index}") for index in range(requests + workers * _WARM_UP_EACH)]
        _work_off(fleet, numbers[requests:])
        started, used, calls = time.monotonic(), _cpu_seconds(fleet), len(fleet.forge.calls)
        _work_off(fleet, numbers[:requests])
        seconds, used, calls = time.monotonic() - started, _cpu_seconds(fleet) - used, len(fleet.forge.calls) - calls
        if not all(fleet.forge.comments(number) for number in numbers):
            raise click.ClickException("A request got no comment, so this measures nothing.")
        memory = sum(process.memory_full_info().pss for process in _processes(fleet)) / workers / 2**20
    click.echo(
        f"{workers} worker(s), load average {os.getloadavg()[0]:.1f}: {requests / seconds * 60:.0f} requests a minute; "
        f"{used / requests:.2f} CPU seconds and {calls / requests:.0f} API calls a request; {memory:.0f} MiB a worker"
    )


def _work_off(fleet: Fleet, numbers: list[int]) -> None:
    for number in numbers:
        fleet.workers[number % len(fleet.workers)].announce(fleet.forge, number)
    # Asking the service all the while would add to its CPU time.
    eventually(lambda: all(fleet.forge.pulls[number].comments for number in numbers), PATIENCE_SEC)
    fleet.workers[0].settle(PATIENCE_SEC, pause=0.2)


def _processes(fleet: Fleet) -> list[psutil.Process]:
    parents = [psutil.Process(worker.process.pid) for worker in fleet.workers]
    return [process for parent in parents for process in (parent, *parent.children(recursive=True))]


def _cpu_seconds(fleet: Fleet) -> float:
    """With the agents' processes, and git's."""
    return sum(sum(process.cpu_times()[:4]) for process in _processes(fleet))
