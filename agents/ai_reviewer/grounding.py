"""Checking each of the model's findings against the diff, then merging and filtering them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from agents.ai_reviewer.parts import Row
from agents.ai_reviewer.schema import QualityConcern, ReportedFinding
from agents.evidence.secrets import redact
from arbitration.findings import AgentName, Confidence, Finding, Location, Severity, worst_first
from arbitration.metadata.ai_reviewer import QUALITY_RULE, SHOWSTOPPER_RULE
from arbitration.text import printable

_SHORTEST_PARTIAL_QUOTE = 12
_LONGEST_TITLE, _LONGEST_TEXT = 160, 1200
_MAX_LESSER_FINDINGS = 20
# No row of the matrix reads a reviewer finding below high, so code quality cannot raise a verdict.
_QUALITY_SEVERITIES = {"blocker": Severity.MEDIUM, "major": Severity.LOW, "minor": Severity.INFO}


def ground(item: ReportedFinding, rows: Sequence[Row], sources: Mapping[str, str]) -> Finding:
    """A finding whose quote is not a changed line keeps no location, and so cannot cause HOLD.

    `sources` maps each id that the model may cite to the name that a reader is given.
    """
    location = _locate(item, rows)
    title, body = tidy(item.title), tidy(item.body, _LONGEST_TEXT)
    identity = f"{AgentName.AI_REVIEWER}:{item.category}:{item.file}:{title}"
    is_quality = isinstance(item, QualityConcern)
    return Finding(
        stable_id=hashlib.sha256(identity.encode()).hexdigest(),
        rule=QUALITY_RULE if is_quality else SHOWSTOPPER_RULE,
        category=item.category,
        severity=_QUALITY_SEVERITIES[item.severity] if is_quality else Severity(item.severity),
        title=f"Code quality ({item.severity.title()}): {title}" if is_quality else title,
        body=body if location else f"{body} The line that the model quoted is not in the diff.",
        suggestion=tidy(item.suggestion, _LONGEST_TEXT),
        location=location,
        confidence=Confidence(item.confidence) if location else Confidence.LOW,
        references=tuple(dict.fromkeys(sources[cited] for cited in item.references if cited in sources)),
    )


def sift(findings: Iterable[Finding]) -> tuple[list[Finding], list[tuple[Finding, str]]]:
    """What stands, and what is dropped with the reason. Nothing that could raise a verdict is dropped."""
    kept, dropped, lesser = [], [], 0
    for finding in _merged(findings):
        if finding.severity in (Severity.CRITICAL, Severity.HIGH):
            kept.append(finding)
        elif finding.location is None:
            dropped.append((finding, "Its quote is not in the diff."))
        elif finding.confidence is Confidence.LOW:
            dropped.append((finding, "The model had low confidence in it."))
        elif (lesser := lesser + 1) > _MAX_LESSER_FINDINGS:
            dropped.append((finding, f"Only the worst {_MAX_LESSER_FINDINGS} findings below high are shown."))
        else:
            kept.append(finding)
    return kept, dropped


def tidy(text: str, limit: int = _LONGEST_TITLE) -> str:
    line = redact(" ".join(text.split()), "model.py")  # As code: prose such as "token: is unchecked" is no secret.
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """Findings with one id, or of one category on one line, are one. The strongest stands for them."""

    def strongest_first(finding: Finding) -> tuple[object, ...]:
        order = worst_first(finding)
        return not finding.can_hold, order[0], tuple(Confidence).index(finding.confidence), order

    unique: dict[str, Finding] = {}
    places: dict[tuple[Location, str], str] = {}
    for finding in sorted(findings, key=strongest_first):
        key = finding.stable_id
        if finding.location and key not in unique:
            key = places.setdefault((finding.location, finding.category), key)
        first = unique.get(key, finding)
        unique[key] = replace(first, references=tuple(dict.fromkeys(first.references + finding.references)))
    return list(unique.values())


def _locate(item: ReportedFinding, rows: Sequence[Row]) -> Location | None:
    quotes = {" ".join(line.split()) for line in item.quote.split("\n")}
    quotes |= {quote[1:].lstrip() for quote in quotes if quote.startswith(("+", "-"))}
    if "\n" in item.quote.strip():  # Of several lines, a lone brace would match anywhere.
        quotes = {quote for quote in quotes if len(quote) >= _SHORTEST_PARTIAL_QUOTE}

    def is_quoted(row: Row) -> bool:
        text = " ".join(row.text.split())
        return any(
            quote == text or (len(quote) >= _SHORTEST_PARTIAL_QUOTE and quote in text) for quote in quotes if quote
        )

    paths = {path for path in {row.path for row in rows} if printable(path) == item.file}
    found = (row for row in rows if row.path in paths and row.sign != " " and is_quoted(row))
    row = min(found, key=lambda row: (abs(row.number - item.line), row.sign != "+"), default=None)
    return row and Location(row.path, row.number, row.number, "head" if row.sign == "+" else "base")
