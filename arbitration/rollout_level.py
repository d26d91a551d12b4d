"""The thresholds that grade rollout findings, shared by the matrix and the agent's `riskLevel`."""

from collections.abc import Sequence
from typing import Literal

from arbitration.findings import Finding, Severity


def holding(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.can_hold]


def serious(findings: Sequence[Finding]) -> list[Finding]:
    """High findings, and critical ones too uncertain to hold a change."""
    return [f for f in findings if f.severity in (Severity.CRITICAL, Severity.HIGH) and not f.can_hold]


def widespread(findings: Sequence[Finding], medium_files: int) -> list[Finding]:
    """The medium findings, if they touch enough files to matter together."""
    medium = [finding for finding in findings if finding.severity is Severity.MEDIUM]
    return medium if len(files_of(medium)) >= medium_files else []


def files_of(findings: Sequence[Finding]) -> set[str]:
    return {finding.location.file for finding in findings if finding.location}


def rollout_level(findings: Sequence[Finding], medium_files: int) -> Literal["HIGH", "MED", "LOW"]:
    if holding(findings):
        return "HIGH"
    return "MED" if serious(findings) or widespread(findings, medium_files) else "LOW"
