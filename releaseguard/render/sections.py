"""The detail below the headline, as text that any renderer can lay out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from arbitration.decision import Decision
from arbitration.findings import AgentName, AgentResult, AgentStatus
from arbitration.metadata.ai_reviewer import ModelReview, PassRun
from arbitration.metadata.ownership import ImpactZone, Ownership
from arbitration.metadata.rollout_risk import Rollout
from arbitration.metadata.selective_test import ALL_RELATED, Choice, SelectedTests, Span
from arbitration.risk.assessment import Dimension, RiskAssessment, Tier
from arbitration.text import code, count, listing
from arbitration.verdict import Verdict
from releaseguard.render.headline import Point, finding_point, gap_point, place_points

_MAX_POINTS = 50
_MAX_SERVICES = 30
_MAX_NAMES = 10
_MAX_CHOICES = 6
_MAX_SPANS = 10
_RISKIER_HALF = 50
_WORTH_A_ROW = 1.5
_TRUE_OF_MOST_CHANGES = ("AUTHOR_IS_BOT",)
_TITLES = {"metadata": "Metadata", "history": "History", "issue": "Linked issue"}


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    gist: str
    """One line that stands for the section while it is collapsed."""
    points: Sequence[Point]
    """Complete without the gist, which a short report leaves out."""
    table: Sequence[Sequence[str]] = ()
    """Headings, then rows. It follows the points."""


def sections(decision: Decision) -> list[Section]:
    builders = (
        _findings_section,
        _signals_section,
        _unexamined_section,
        _ignored_section,
        _review_section,
        _risk_section,
        _tests_section,
        _people_section,
        _agents_section,
    )
    return [_capped(section) for build in builders for section in build(decision)]


def gap_sections(decision: Decision) -> list[Section]:
    return [_capped(section) for section in _unexamined_section(decision)]


def _capped(section: Section) -> Section:
    if (extra := len(section.points) - _MAX_POINTS) <= 0:
        return section
    return replace(
        section, points=[*section.points[:_MAX_POINTS], Point("", f"{extra:,} more are in the JSON report.")]
    )


def _findings_section(decision: Decision) -> Iterator[Section]:
    points, explained = [], set()
    for finding in decision.findings():
        advice = f"Safer: {finding.suggestion}" if finding.suggestion else ""
        notes = tuple(filter(None, (f"{finding.body} ({code(finding.rule)})", advice)))
        # A rule that fires many times is explained once.
        points.append(finding_point(finding, () if notes in explained else notes))
        explained.add(notes)
    rollout = cast(Rollout | None, decision.metadata_of(AgentName.ROLLOUT_RISK))
    silenced = rollout["silenced"] if rollout else []
    points += [Point("silenced", f"{code(s['path'])}: {code(s['rule'])}. {s['reason']}") for s in silenced]
    if labels := [point.label for point in points]:
        gist = ", ".join(f"{labels.count(label):,} {label}" for label in dict.fromkeys(labels))
        yield Section("Findings", gist, points)
    if services := [code(name) for name in rollout["affected_services"]] if rollout else []:
        text = f"The diagrams show these calling what changed, nearest first: {listing(services, _MAX_SERVICES)}"
        yield Section("Affected services", listing(services), [Point("", text)])


def _review_section(decision: Decision) -> Iterator[Section]:
    result = decision.result_of(AgentName.AI_REVIEWER)
    facts = cast(ModelReview | None, decision.metadata_of(AgentName.AI_REVIEWER))
    if not result or not facts:
        return
    points = [Point("", _pass(run), (run["summary"],) if run["summary"] else ()) for run in facts["passes"]]
    for label, names in (("Guidance", facts["guidance"]), ("Retrieved", facts["passages"])):
        if names:
            points.append(Point("", f"{label}: {listing(map(code, names), _MAX_NAMES)}"))
    if facts["retrieval_note"]:
        points.append(Point("", facts["retrieval_note"]))
    points += [
        Point("", f"{finding.title.rstrip('.')}: cites {listing(map(code, finding.references), _MAX_NAMES)}")
        for finding in result.findings
        if finding.references
    ]
    points.append(Point("", _usage(facts)))
    points += [Point("dropped", str(each["finding"]["title"]), (each["reason"],)) for each in facts["dropped"]]
    states = ", ".join(map(_state, facts["passes"]))
    yield Section("AI review", f"{states}{_cost(facts)}", points)


def _state(run: PassRun) -> str:
    words = {AgentStatus.OK: "ran", AgentStatus.PARTIAL: "ran in part"}
    return f"{run['name'].replace('_', ' ')} {words.get(run['status'], run['status'].replace('_', ' '))}"


def _pass(run: PassRun) -> str:
    tools = f", with {count(run['tool_calls'], 'tool call')}" if run["tool_calls"] else ""
    return f"{_state(run).capitalize()}{tools}{'; its stored answer was reused' if run['reused'] else ''}."


def _usage(facts: ModelReview) -> str:
    cached = facts["cache_read_tokens"]
    sent = facts["input_tokens"] + facts["cache_write_tokens"] + cached
    tokens = f"{sent:,} tokens in{f' ({cached:,} cached)' if cached else ''}, {facts['output_tokens']:,} out"
    parts = f" The diff was read in {facts['parts']} parts." if facts["parts"] > 1 else ""
    return f"{code(facts['model'])}: {count(facts['calls'], 'call')}, {tokens}{_cost(facts)}.{parts}"


def _cost(facts: ModelReview) -> str:
    if not (cost := facts["cost_usd"]):
        return ""
    return f"; about ${cost:.2f}" if cost >= 0.01 else "; under a cent"


def _people_section(decision: Decision) -> Iterator[Section]:
    ownership = cast(Ownership | None, decision.metadata_of(AgentName.OWNERSHIP))
    if not ownership:
        return
    owned: dict[str, list[str]] = {}
    for path, owners in ownership["owners"].items():
        for owner in owners:
            owned.setdefault(_person(owner), []).append(path)
    recent = {_person(person["name"]): person["context"] for person in ownership["suggested_reviewers"]}
    points = [Point("", f"{name}: {context}") for name, context in recent.items()]
    points += [Point("", f"{owner}: declared owner of {listing(map(code, paths))}") for owner, paths in owned.items()]
    groups = {"declared": list(owned), "recently active": list(recent)}
    if points:
        gist = "; ".join(f"{listing(names)} ({role})" for role, names in groups.items() if names)
        zones = [Point("", _zone(zone)) for zone in ownership["impact_zones"] if zone["recent_active_authors_count"]]
        yield Section("People", gist, points + zones)
    if hints := ownership["hidden_dependency_hints"]:
        gist = f"{listing(code(hint['to']) for hint in hints)}, not touched here"
        yield Section("Usually changed too", gist, [Point("", hint["context"]) for hint in hints])


def _zone(zone: ImpactZone) -> str:
    place = "Files at the root" if zone["path"] == "." else code(f"{zone['path']}/")
    active = count(zone["recent_active_authors_count"], "person", "people")
    return f"{place}: {active} active in the {count(zone['lookback_days'], 'day')} before this change"


def _person(name: str) -> str:
    """Format a person's name. Reports are posted in public, so an email address loses its domain."""
    return code(re.sub(r"(?<=[\w.+-])@\S+", "", name))


def _tests_section(decision: Decision) -> Iterator[Section]:
    result = decision.result_of(AgentName.SELECTIVE_TEST)
    plan = cast(SelectedTests | None, decision.metadata_of(AgentName.SELECTIVE_TEST))
    if not (result and plan and (plan["run_all"] or plan["required"] or plan["uncovered"])):
        return
    gist = result.summary
    points = [Point("", f"Level {plan['analysis_level']}, confidence {plan['confidence']:.2f}. {plan['reason']}")]
    points += (_choice(choice) for choice in plan["why"][:_MAX_CHOICES] if choice["note"] != ALL_RELATED)
    if others := sum(len(choice["tests"]) for choice in plan["why"][_MAX_CHOICES:]):
        points.append(Point("", f"{count(others, 'more test')}: `analyzer tests` lists each, with its reason."))
    if spans := plan["uncovered"]:
        lines = sum(span["line_end"] - span["line_start"] + 1 for span in spans)
        gist += f" No recorded test runs {count(lines, 'changed line')}."
        points.append(Point("", f"No recorded test runs {listing(map(_place, spans), _MAX_SPANS)}."))
    yield Section("Tests", gist, points)


def _choice(choice: Choice) -> Point:
    why = f"through {' → '.join(map(code, choice['chain']))}" if choice["chain"] else choice["note"]
    return Point("", f"{listing(map(code, choice['tests']))}: {why}.")


def _place(span: Span) -> str:
    start, end = span["line_start"], span["line_end"]
    return code(f"{span['file']}:{start}" + f"-{end}" * (end > start))


def _risk_section(decision: Decision) -> Iterator[Section]:
    assessment = decision.risk
    if assessment is None or not decision.change.files:
        return
    gist = f"{assessment.level} ({assessment.score}/5)"
    gist += assessment.because or ("" if assessment.history.dimensions else ", without history")
    history, issue = assessment.history, assessment.issue
    notes = [history.note if _raising(history) else "", issue.note if issue.dimensions else ""]
    points = [Point("", assessment.rationale), *_regression(decision, assessment)]
    yield Section("Risk", gist, points + [Point("", note) for note in notes if note], list(_breakdown(assessment)))


def _breakdown(assessment: RiskAssessment) -> Iterator[tuple[str, str, str]]:
    """List each tier with the signals that raise it. The JSON report has them all."""
    yield "Tier", "Score", "Signal"
    for name, weight in assessment.weights.items():
        tier = assessment.tiers[name]
        title = f"{_TITLES[name]}: {float(tier.score or 0):.1f}, weighing {weight}%"
        for position, dimension in enumerate(raising := _raising(tier)):
            yield "" if position else title, f"{float(dimension.score):.2g}", dimension.phrase
        if not raising:
            yield title, "", "nothing of note"


def _raising(tier: Tier) -> list[Dimension]:
    rows = (each for each in tier.counted if each.score >= _WORTH_A_ROW and each.name not in _TRUE_OF_MOST_CHANGES)
    return sorted(rows, key=lambda each: -each.score)


def _regression(decision: Decision, assessment: RiskAssessment) -> Iterator[Point]:
    """Explain the percentile, unless it is in the safer half, where beside a finding it would read as comfort."""
    regression = assessment.regression
    if regression.percentile < _RISKIER_HALF:
        return
    if regression.standing not in assessment.because:
        yield Point("", f"For bugs that no rule finds, it is {regression.standing}.")
    if regression.factors:
        yield Point("", f"It ranks that high for {listing(regression.factors)}.")
    if decision.verdict is not Verdict.PROCEED:  # The headline of a PROCEED has them already.
        yield from (replace(place, label="read") for place in place_points(decision))


def _signals_section(decision: Decision) -> Iterator[Section]:
    if raised := decision.signals:
        points = [Point(s.verdict, f"{code(s.kind)} from {code(s.agent)}: {s.detail}") for s in raised]
        yield Section("Signals", ", ".join(dict.fromkeys(f"{code(s.kind)} ({s.verdict})" for s in raised)), points)


def _unexamined_section(decision: Decision) -> Iterator[Section]:
    return _sentences("Not examined", [gap_point(gap) for gap in decision.unexamined])


def _ignored_section(decision: Decision) -> Iterator[Section]:
    return _sentences("Policy", [Point("", sentence) for sentence in decision.ignored_policy])


def _sentences(title: str, points: list[Point]) -> Iterator[Section]:
    if points:
        yield Section(title, points[0].text + (f" And {len(points) - 1:,} more." if len(points) > 1 else ""), points)


def _agents_section(decision: Decision) -> Iterator[Section]:
    finished = sum(result.status is AgentStatus.OK for result in decision.results)
    others = [_status(result) for result in decision.results if result.status is not AgentStatus.OK]
    points = [Point("", f"{_status(result)}. {result.summary}") for result in decision.results]
    yield Section("Agents", ", ".join((f"{count(finished, 'agent')} finished", *others)), points)


def _status(result: AgentResult) -> str:
    return f"{code(result.agent)} {result.status.replace('_', ' ')}"
