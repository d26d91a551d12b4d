"""What runs inside a worker process."""

import asyncio
import gc
import logging
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from agents.evidence import Evidence
from agents.protocol import Agent
from arbitration.change import Change
from arbitration.findings import AgentResult, AgentStatus
from arbitration.policy import Policy
from arbitration.text import code
from releaseguard.system.errors import place_of
from releaseguard.system.signals import ENDING_SIGNALS

_ORPHAN_GRACE_SEC = 2
_JOBS_PER_FULL_COLLECTION = 5
"""What a cache keeps beyond its job reaches the oldest generation, which Python itself hardly ever collects."""


@dataclass(frozen=True, slots=True)
class AgentTask:
    agent: Agent
    change: Change
    policy: Policy
    timeout_sec: float
    index_folder: Path | None


class Answer(NamedTuple):
    result: AgentResult
    warnings: list[str]
    """For the parent to log, so that trouble which every worker meets is told once."""


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def serve(connection: Connection, background: bool, preload: Sequence[str], folder: str) -> None:
    tempfile.tempdir = folder or None
    _detach(background, folder)
    gc.freeze()  # Scanning the objects of a forked parent would copy every page that holds one.
    for module in preload:
        with suppress(Exception):  # The job that needs it will fail, and say why.
            import_module(module)
    warnings, log = _Warnings(), logging.getLogger("agents")
    log.handlers, log.propagate = [warnings], False
    with suppress(EOFError, OSError):
        for jobs in count(1):
            job: AgentTask = connection.recv()
            # If the parent is killed while an agent holds the interpreter lock, only the kernel can end us.
            _set_alarm(job.timeout_sec + _ORPHAN_GRACE_SEC)
            result = _run(job)
            _set_alarm(0)
            connection.send(Answer(result, warnings.messages))
            warnings.messages.clear()
            # A job's garbage holds syntax trees and libgit2's caches, which Python does not count.
            gc.collect(1 if jobs % _JOBS_PER_FULL_COLLECTION else 2)
    _end_group(folder)


def _run(job: AgentTask) -> AgentResult:
    try:
        result: object = asyncio.run(job.agent.analyze(job.change, Evidence(job.change, job.policy, job.index_folder)))
    except BaseException as error:
        place = code(place_of(error))
        return AgentResult(job.agent.name, AgentStatus.FAILED, f"It raised {type(error).__name__} at {place}.")
    if not isinstance(result, AgentResult):
        return AgentResult(job.agent.name, AgentStatus.FAILED, "It returned no result.")
    return result


def _detach(background: bool, folder: str) -> None:
    """Lead a process group that can be killed whole, and that ends when the parent does."""
    if hasattr(os, "setsid"):
        # Linux shares the processor equally among sessions, so in a new one our low priority would not count.
        os.setpgid(0, 0) if background else os.setsid()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for number in ENDING_SIGNALS:  # What comes from the terminal is the parent's to handle.
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
    multiprocessing.current_process().daemon = False  # Or a user's rule could not start processes of its own.
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
    os.dup2(2, 1)  # Standard output is for the report.
    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()


def _end_with_parent(folder: str) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _end_group(folder)


def _end_group(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def _set_alarm(seconds: float) -> None:
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)
