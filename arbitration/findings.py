"""What an agent reports: findings, what it could not examine, and how its run ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal


class AgentName(StrEnum):
    SELECTIVE_TEST = "selective_test"
    ROLLOUT_RISK = "rollout_risk"
    OWNERSHIP = "ownership"
    AI_REVIEWER = "ai_reviewer"


class Severity(StrEnum):
    """How serious a finding is, worst first."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"
    INFO = "info"


class Confidence(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class AgentStatus(StrEnum):
    OK = "ok"
    PARTIAL = "partial"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line_start: int = 1
    line_end: int = 1
    side: Literal["head", "base"] = "head"
    """`base` when the lines were removed, and so are numbered as they were."""


@dataclass(frozen=True, slots=True)
class Finding:
    stable_id: str
    """The same for the same problem across pushes, so it holds no line number."""
    rule: str
    category: str
    severity: Severity
    title: str
    body: str = ""
    suggestion: str = ""
    location: Location | None = None
    confidence: Confidence = Confidence.HIGH
    references: tuple[str, ...] = ()

    @property
    def can_hold(self) -> bool:
        return self.severity is Severity.CRITICAL and self.location is not None and self.confidence is Confidence.HIGH


def worst_first(finding: Finding) -> tuple[int, str, int, str]:
    where = finding.location or Location("")
    return tuple(Severity).index(finding.severity), where.file, where.line_start, finding.stable_id


WHOLE_CHANGE = "*"


@dataclass(frozen=True, slots=True, order=True)
class Unexamined:
    path: str
    """A file, or `WHOLE_CHANGE`."""
    reason: str
    needed: bool
    """False for a deliberate bound, which is disclosed but is not a failure."""


@dataclass(frozen=True, slots=True)
class AgentResult:
    agent: str
    status: AgentStatus = AgentStatus.OK
    summary: str = ""
    """One sentence: the outcome, or why the agent failed or was skipped."""
    findings: tuple[Finding, ...] = ()
    unexamined: tuple[Unexamined, ...] = ()
    metadata: Mapping[str, object] = field(default_factory=dict)
    """One of the shapes in `arbitration.metadata`; empty when the agent did not finish."""
    duration_ms: int = 0
    matched_values: Mapping[str, frozenset[str]] = field(default_factory=dict, repr=False, compare=False)
    """By `stable_id`, the values behind a finding. They may be secrets: never write them, or a hash of them."""

    @property
    def broke(self) -> bool:
        return self.status in (AgentStatus.FAILED, AgentStatus.TIMED_OUT)


def status_given(unexamined: tuple[Unexamined, ...]) -> AgentStatus:
    return AgentStatus.PARTIAL if any(gap.needed for gap in unexamined) else AgentStatus.OK
