"""Checking each of the model's findings against the diff."""

import hashlib
from collections.abc import Iterable, Sequence

from agents.ai_reviewer.schema import ReportedFinding
from agents.evidence.secrets import redact
from arbitration.change import FileChange
from arbitration.findings import AgentName, Confidence, Finding, Location, Severity, worst_first
from arbitration.text import printable

_SHORTEST_PARTIAL_QUOTE = 12
_LONGEST_TITLE, _LONGEST_TEXT = 160, 1200


def ground(reported: Iterable[ReportedFinding], shown: Sequence[FileChange]) -> tuple[Finding, ...]:
    """A finding whose quote is not a changed line keeps no location, and so cannot cause HOLD."""
    files = {printable(file.path): file for file in shown}
    findings = [_finding(item, _locate(item, files.get(item.file))) for item in reported]
    unique: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: (not finding.can_hold, worst_first(finding))):
        unique.setdefault(finding.stable_id, finding)
    return tuple(unique.values())


def tidy(text: str, limit: int = _LONGEST_TITLE) -> str:
    line = redact(" ".join(text.split()), "model.py")  # As code: prose such as "token: is unchecked" is no secret.
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def _locate(item: ReportedFinding, file: FileChange | None) -> Location | None:
    if file is None:
        return None
    quote = " ".join(item.quote.split())

    def is_quoted(text: str) -> bool:
        text = " ".join(redact(text, file.path).split())
        return bool(quote) and (quote == text or (len(quote) >= _SHORTEST_PARTIAL_QUOTE and quote in text))

    places = [Location(file.path, n, n, "head") for n, text, _ in file.added_lines() if is_quoted(text)]
    places += [Location(file.path, n, n, "base") for n, text, _ in file.removed_lines() if is_quoted(text)]
    return min(places, key=lambda place: abs(place.line_start - item.line), default=None)


def _finding(item: ReportedFinding, location: Location | None) -> Finding:
    title, body = tidy(item.title), tidy(item.body, _LONGEST_TEXT)
    identity = f"{AgentName.AI_REVIEWER}:{item.category}:{item.file}:{title}"
    return Finding(
        stable_id=hashlib.sha256(identity.encode()).hexdigest(),
        rule="ai-review",
        category=item.category,
        severity=Severity(item.severity),
        title=title,
        body=body if location else f"{body} The line that the model quoted is not in the diff.",
        suggestion=tidy(item.suggestion, _LONGEST_TEXT),
        location=location,
        confidence=Confidence(item.confidence) if location else Confidence.LOW,
    )
