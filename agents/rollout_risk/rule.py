"""A rule is one small function over a subject, with the text that explains it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from agents.rollout_risk.scan import Scan
from arbitration.findings import Confidence, Severity

Subject = TypeVar("Subject")
Category = Literal[
    "broken_code",
    "weakened_checks",
    "protection_removed",
    "breaking_api",
    "spec_code_drift",
    "migration",
    "config_drift",
    "infra",
    "ci",
    "dependency",
    "secret",
    "team_rule",
    "external",
]


@dataclass(frozen=True, slots=True)
class Hit:
    """One place where a rule fires."""

    path: str
    line: int
    title: str
    """What changed, with names marked by `arbitration.text.code`. Never a value that may be secret."""
    key: str = ""
    """Tells this hit from others of its rule in the file, and stays the same when lines move."""
    side: Literal["head", "base"] = "head"
    confidence: Confidence = Confidence.HIGH
    severity: Severity | None = None
    """In place of the rule's, where this hit is more or less certain or harmful than the rule's others."""
    matched_values: frozenset[str] = field(default=frozenset(), repr=False, kw_only=True)
    """The values behind it, if its line does not show them all. An acceptance covers no new one. Never written out."""
    stands_for: str = field(default="", kw_only=True)
    """Another rule, whose policy overrides apply where this hit's own rule has none."""


@dataclass(frozen=True)
class Rule(Generic[Subject]):
    id: str
    category: Category
    severity: Severity
    reason: str
    """Why it matters."""
    remedy: str
    """The safer way."""
    check: Callable[[Subject], Iterable[Hit]]


def rule(
    id: str, category: Category, severity: Severity, *, reason: str, remedy: str
) -> Callable[[Callable[[Subject], Iterable[Hit]]], Rule[Subject]]:
    return lambda check: Rule(id, category, severity, reason, remedy, check)


@dataclass(frozen=True)
class Detector(Generic[Subject]):
    """Turns the change into subjects once, for all of its rules to look at."""

    name: str
    subjects: Callable[[Scan], Iterable[Subject]]
    rules: tuple[Rule[Subject], ...]
