"""One run of the user's test command, as each runner's module is given it."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from agents.evidence import Evidence
from agents.selective_test.maps.model import TestMap
from releaseguard.system.errors import InputError

_GRACE_SEC = 5


class NotRecorded(Exception):
    """No test map was recorded. The message says why, as a sentence."""


class NoTests(NotRecorded):
    """The command started none of a recorder's runners."""


class Recorder(NamedTuple):
    variables: dict[str, str]
    """What the command needs in its environment to load the recorder."""
    read: Callable[[], TestMap]
    """Builds the map, once the command has ended."""


@dataclass
class Run:
    command: Sequence[str]
    folder: Path
    """Where the command runs."""
    root: Path
    commit: str
    suite: str
    evidence: Evidence
    """Its base is the commit, and its head the working tree."""
    edited: set[str]
    """The files in which those two differ."""
    scratch: Path
    status: int = 0
    """The tests' exit status."""

    def execute(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        """Run a command in the foreground, and keep its status."""
        try:
            process = subprocess.Popen(command, cwd=self.folder, env=variables)
        except OSError as error:
            raise InputError(
                f"Cannot run {command[0]}: {error.strerror}. Give the command that runs this project's tests."
            ) from None
        try:
            status = process.wait()
        except (KeyboardInterrupt, SystemExit) as ending:
            _stop_gracefully(process, ending)
            raise
        self.status = status if status >= 0 else 128 - status


def _stop_gracefully(process: subprocess.Popen[bytes], ending: BaseException) -> None:
    """Stop the test run, giving fixtures time to remove containers or databases. A terminal's Ctrl-C has reached it."""
    try:
        if isinstance(ending, SystemExit):
            process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SEC)
    finally:
        process.kill()
        process.wait()
