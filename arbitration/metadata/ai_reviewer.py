"""The AI reviewer's metadata."""

from typing import Literal, TypedDict

from arbitration.findings import AgentStatus
from arbitration.risk.issue_tier import Criteria, Rollback, Scope

SHOWSTOPPER_RULE, QUALITY_RULE = "ai-review", "ai-quality"

PassName = Literal["showstoppers", "code_quality", "self_reflection", "linked_issue"]


class ModelUsage(TypedDict):
    model: str
    input_tokens: int
    """Not counting those written to the prompt cache or read from it."""
    output_tokens: int
    cache_write_tokens: int
    cache_read_tokens: int
    calls: int
    cost_usd: float | None
    """At list price; None where that is not known."""


class PassRun(TypedDict):
    name: PassName
    status: AgentStatus
    summary: str
    """What the pass concluded, or why it failed."""
    tool_calls: int
    reused: bool


class DroppedFinding(TypedDict):
    finding: dict[str, object]
    reason: str


class IssueJudgement(TypedDict):
    scope: Scope
    criteria_met: Criteria
    rollback: Rollback


class ModelReview(ModelUsage):
    passes: list[PassRun]
    parts: int
    guidance: list[str]
    passages: list[str]
    """The source of each passage that was retrieved and sent."""
    retrieval_note: str
    dropped: list[DroppedFinding]
    linked_issue: IssueJudgement | None
