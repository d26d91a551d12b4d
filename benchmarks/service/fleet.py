"""Service processes on one database, and the forge that they serve."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.forges.approvals import ReviewingGitHub
from tests.support.service import ServiceProcess

PATIENCE_SEC = 3600


@dataclass
class Fleet:
    forge: Any
    workers: list[Any]
    database_url: str

    def open(self, name: str) -> int:
        return int(self.forge.open({}, {f"{name}.py": "value = 0\n"}))


@contextmanager
def running_fleet(folder: Path, postgres: Any, workers: int) -> Iterator[Fleet]:
    """With default settings, and every agent but the AI reviewer."""
    with ReviewingGitHub(folder) as forge, ExitStack() as stack:
        forge.socket.listen(128)
        forge.handle_error = lambda *_: None  # A killed worker leaves its calls unanswered.
        fleet = Fleet(forge, [], postgres.new_database())
        for index in range(workers):
            own = {"POSTGRES_URL": fleet.database_url, "RG_CACHE": str(folder / f"cache-{index}")}
            fleet.workers.append(ServiceProcess(forge.env() | own, folder / f"worker-{index}.log"))
            stack.callback(fleet.workers[-1].kill)
        yield fleet
