"""Hands each agent to a worker and turns whatever happens into a result."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agents.protocol import Agent
from arbitration.change import Change
from arbitration.findings import AgentName, AgentResult, AgentStatus
from arbitration.policy import Policy
from releaseguard.analysis.workers.child import AgentTask
from releaseguard.analysis.workers.worker import StartMethod, Worker, WorkerLost
from releaseguard.system.signals import signals_held


class WorkerPool:
    def __init__(
        self, start_method: StartMethod | None = None, index_folder: Path | None = None, *, background: bool = False
    ) -> None:
        self._background = background
        self._index_folder = index_folder
        self._start_method = start_method
        self._idle: list[tuple[str, Worker]] = []
        self._busy: set[Worker] = set()

    def start(self, preloads: Mapping[str, Sequence[str]]) -> None:
        """Start a worker for each named agent ahead of its job, to import these modules meanwhile."""
        # A signal must not end us between starting a worker and noting it. If one cannot start, `run` will say so.
        with signals_held(), suppress(OSError):
            for name, modules in preloads.items():
                # The rollout rules nearly always end last, so on few cores the others give way to them.
                gives_way = name != AgentName.ROLLOUT_RISK and AgentName.ROLLOUT_RISK in preloads
                worker = Worker(self._start_method, background=self._background or gives_way, preload=modules)
                self._idle.append((name, worker))

    async def run(
        self, agents: Sequence[Agent], change: Change, policy: Policy, timeout_sec: float
    ) -> list[AgentResult]:
        """Run the agents within `timeout_sec`, and return one result for each, in their order."""
        if timeout_sec <= 0:
            reason = "Reading the change used all of `ANALYZE_TIMEOUT_SEC`."
            return [AgentResult(agent.name, AgentStatus.TIMED_OUT, reason) for agent in agents]
        started = time.monotonic()
        # Every worker starts before any is spoken to: forking is safe only until the first thread exists.
        workers = [self._take_worker(agent.name) for agent in agents]
        self._busy.update(worker for worker in workers if isinstance(worker, Worker))
        jobs = [AgentTask(agent, change, policy, timeout_sec, self._index_folder) for agent in agents]
        warnings: set[str] = set()
        results = await asyncio.gather(
            *(self._run(worker, job, started, warnings) for worker, job in zip(workers, jobs, strict=True))
        )
        for warning in sorted(warnings):
            logging.getLogger(__name__).warning("%s", warning)
        return results

    def close(self) -> None:
        for _, worker in self._idle:
            worker.dismiss()  # They all wind down at once, and are then waited for in turn.
        while self._idle:
            self._idle.pop()[1].kill(idle=True)
        # A run that is cancelled before its jobs begin never gives its workers back.
        while self._busy:
            self._busy.pop().kill()

    def _take_worker(self, name: str) -> Worker | OSError:
        # The worker that last ran this agent has its parsers loaded and its history in memory.
        self._idle.sort(key=lambda idle: idle[0] == name)
        while self._idle:
            _, worker = self._idle.pop()
            if worker.is_alive():
                return worker
            worker.kill()
        try:
            return Worker(self._start_method, background=self._background)
        except OSError as error:
            return error

    async def _run(self, worker: Worker | OSError, job: AgentTask, started: float, warnings: set[str]) -> AgentResult:
        name = job.agent.name
        if isinstance(worker, OSError):
            return AgentResult(name, AgentStatus.FAILED, f"Its process could not start ({worker.strerror}).")
        reusable = False
        try:
            async with asyncio.timeout(job.timeout_sec - (time.monotonic() - started)):
                result, told = await worker.run(job)
            warnings.update(told)
            reusable = True
        except TimeoutError:
            limit = f"{round(job.timeout_sec, 1):g} s"
            advice = "`AGENT_TIMEOUT_SEC` and `ANALYZE_TIMEOUT_SEC` set the limit"
            result = AgentResult(name, AgentStatus.TIMED_OUT, f"It was stopped after {limit}; {advice}.")
        except WorkerLost as loss:
            result = AgentResult(name, AgentStatus.FAILED, str(loss))
        finally:
            self._busy.discard(worker)
            if reusable:
                self._idle.append((name, worker))
            else:
                worker.kill()
        return replace(result, agent=name, duration_ms=round((time.monotonic() - started) * 1000))
