"""The rollout-risk agent's metadata."""

from typing import Literal, TypedDict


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
    affected_services: list[str]
