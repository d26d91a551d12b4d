"""The shape of each agent's `metadata`. The keys are part of the JSON report."""

from typing import Literal, TypedDict


class SelectedTests(TypedDict):
    analysis_level: Literal["L1", "L2", "L3"]
    confidence: float
    run_all: bool
    required: list[str]
    skippable: list[str]
    reason: str
    fallback_chain: list[str]


class Zone(TypedDict):
    Type: str
    Detail: str
    Severity: str


class Silenced(TypedDict):
    stable_id: str
    rule: str
    path: str
    reason: str


class Rollout(TypedDict):
    riskLevel: Literal["HIGH", "MED", "LOW"]
    zones: list[Zone]
    silenced: list[Silenced]


class SuggestedReviewer(TypedDict):
    name: str
    context: str


class ImpactZone(TypedDict):
    path: str
    recent_active_authors_count: int
    lookback_days: int


HiddenDependency = TypedDict("HiddenDependency", {"from": str, "to": str, "co_change_ratio": float, "context": str})


class Ownership(TypedDict):
    """Facts only: nothing here may score or rank a person."""

    owners: dict[str, list[str]]
    suggested_reviewers: list[SuggestedReviewer]
    impact_zones: list[ImpactZone]
    hidden_dependency_hints: list[HiddenDependency]


class ModelUsage(TypedDict):
    model: str
    input_tokens: int
    output_tokens: int
