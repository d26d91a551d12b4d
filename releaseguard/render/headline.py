"""What a busy reviewer reads first: the verdict, why, where, and what to do next."""

import re
from dataclasses import dataclass

from arbitration.decision import Decision
from arbitration.findings import WHOLE_CHANGE, AgentName, AgentStatus, Finding, Severity, Unexamined
from arbitration.text import code, count, listing
from arbitration.verdict import SignalKind, Verdict

_MAX_POINTS = 3


@dataclass(frozen=True, slots=True)
class Point:
    label: str
    """A severity, or another word or two that lead the line."""
    text: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Headline:
    why: str
    points: tuple[Point, ...]
    more: int
    next_step: str | None


def headline(decision: Decision) -> Headline:
    findings = decision.findings()
    if decision.verdict is Verdict.PROCEED:
        # Worth a glance, though they do not stop the change.
        points = [finding_point(f) for f in findings if f.severity not in (Severity.LOW, Severity.INFO)]
        places = place_points(decision)
        why = f"{decision.rationale} Read first:" if places else decision.rationale
        shown = _shown(points)
        return Headline(why, (*shown, *places), len(points) - len(shown), None)

    by_id = {finding.stable_id: finding for finding in findings}
    raised = [signal for signal in decision.signals if signal.verdict is not Verdict.PROCEED]
    causes = [by_id[stable_id] for signal in raised for stable_id in signal.findings]
    points = [*map(finding_point, causes), *(gap_point(gap) for gap in decision.unexamined if gap.needed)]
    lead = "Do not merge yet." if decision.verdict is Verdict.HOLD else "Have a person review this."
    advice = causes[0].suggestion if causes else _advice_without_findings(decision, {signal.kind for signal in raised})
    shown = _shown(points)
    next_step = None if decision.is_accepted else f"{lead} {advice}".strip()
    return Headline(decision.rationale, shown, len(points) - len(shown), next_step)


def _shown(points: list[Point]) -> tuple[Point, ...]:
    """Return the points to list. A single extra one is listed too, since counting it would take the same line."""
    return tuple(points if len(points) <= _MAX_POINTS + 1 else points[:_MAX_POINTS])


def not_checked(decision: Decision) -> str:
    """What did not look at the change, in sentences; empty if everything did."""
    skipped = [result for result in decision.results if result.status is AgentStatus.SKIPPED]
    sentences = [f"No model read the code. {each.summary}" for each in skipped if each.agent == AgentName.AI_REVIEWER]
    sentences += [
        f"{code(each.agent)} did not run. {each.summary}" for each in skipped if each.agent != AgentName.AI_REVIEWER
    ]
    sentences += [gap.reason for gap in decision.unexamined if gap.path == WHOLE_CHANGE]
    if paths := sorted({gap.path for gap in decision.unexamined} - {WHOLE_CHANGE}):
        sentences.append(f"Not read in full: {listing(map(code, paths))}.")
    return " ".join(sentences)


def _advice_without_findings(decision: Decision, kinds: set[SignalKind]) -> str:
    if kinds != {SignalKind.RISK_SCORE} or decision.risk is None:
        return "Check what was not examined, or fix the cause and run again."
    return "Policy asks for that because of the risk assessment, not because of a finding."


def finding_point(finding: Finding, notes: tuple[str, ...] = ()) -> Point:
    where = finding.location
    if where is None:
        return Point(finding.severity, finding.title, notes)
    if where.side == "base":
        return Point(finding.severity, f"{code(where.file)} (was line {where.line_start}): {finding.title}", notes)
    return Point(finding.severity, f"{code(f'{where.file}:{where.line_start}')}: {finding.title}", notes)


def place_points(decision: Decision) -> list[Point]:
    places = decision.risk.regression.read_first if decision.risk else ()
    return [Point("", f"{code(f'{place.file}:{place.line}')} {place.reason}") for place in places]


def gap_point(gap: Unexamined) -> Point:
    text = gap.reason if gap.path == WHOLE_CHANGE else f"{code(gap.path)}: {gap.reason}"
    return Point("unchecked" if gap.needed else "", text)


def scope(decision: Decision) -> str:
    files, revisions = decision.change.files, decision.change.revisions
    added, removed = sum(file.additions for file in files), sum(file.deletions for file in files)
    size = f"{count(len(files), 'file')}, +{added:,} -{removed:,}"
    if revisions is None:
        return f"{size}, from a patch"
    head = f"the {revisions.head_name}" if revisions.snapshot_dir else _name(revisions.head_name)
    base = _name(revisions.base_name) if revisions.target else revisions.base_name
    return f"{size}, {head} against {base}"


def _name(revision: str) -> str:
    return code(re.sub(r"([0-9a-f]{10})[0-9a-f]{30}", r"\1", revision))
