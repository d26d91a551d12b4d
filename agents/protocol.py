"""All that the runner knows about an agent."""

from typing import Protocol

from agents.evidence import Evidence
from arbitration.change import Change
from arbitration.findings import AgentResult


class Agent(Protocol):
    """Agents are pickled to a worker process. They may block, raise or die there: the runner reports it."""

    @property
    def name(self) -> str: ...

    async def analyze(self, change: Change, evidence: Evidence) -> AgentResult: ...
