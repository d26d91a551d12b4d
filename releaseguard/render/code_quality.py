"""GitLab's Code Quality report."""

from arbitration.decision import Decision
from arbitration.findings import Severity
from releaseguard.render.annotations import annotations
from releaseguard.render.json_report import to_json

_SEVERITIES = {
    Severity.CRITICAL: "blocker",
    Severity.HIGH: "critical",
    Severity.MEDIUM: "major",
    Severity.LOW: "minor",
    Severity.INFO: "info",
}


def render_code_quality(decision: Decision) -> str:
    # GitLab stops at the first entry that lacks a key, and merges entries whose fingerprints are equal.
    return to_json(
        [
            {
                "description": item.message,
                "check_name": item.finding.rule,
                "fingerprint": item.fingerprint,
                "severity": _SEVERITIES[item.finding.severity],
                "location": {"path": item.path, "lines": {"begin": item.line_start}},
            }
            for item in annotations(decision)
        ]
    )
