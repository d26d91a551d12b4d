"""The detail below the headline, as text that any renderer can lay out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from arbitration.decision import Decision
from arbitration.findings import WHOLE_CHANGE, AgentName, AgentResult, AgentStatus
from arbitration.metadata import Ownership, Rollout, SelectedTests
from arbitration.text import code, count, listing
from releaseguard.render.headline import Point, finding_point, gap_point

_MAX_POINTS = 50


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    gist: str
    """One line that stands for the section while it is folded."""
    points: tuple[Point, ...]


def sections(decision: Decision) -> list[Section]:
    found = []
    for build in (_findings, _signals, _unexamined, _tests, _people, _agents):
        for title, gist, points in build(decision):
            if len(points) > _MAX_POINTS:
                points[_MAX_POINTS:] = [Point("", f"{len(points) - _MAX_POINTS:,} more are in the JSON report.")]
            found.append(Section(title, gist, tuple(points)))
    return found


_Built = Iterator[tuple[str, str, list[Point]]]


def _findings(decision: Decision) -> _Built:
    findings = decision.findings()
    points, explained = [], set()
    for finding in findings:
        advice = f"Safer: {finding.suggestion}" if finding.suggestion else ""
        notes = tuple(filter(None, (f"{finding.body} ({code(finding.rule)})", advice)))
        # A rule that fires many times is explained once.
        points.append(finding_point(finding, () if notes in explained else notes))
        explained.add(notes)
    rollout = cast(Rollout | None, _metadata(decision, AgentName.ROLLOUT_RISK))
    silenced = rollout["silenced"] if rollout else []
    points += [Point("silenced", f"{code(s['path'])}: {code(s['rule'])}. {s['reason']}") for s in silenced]
    labels = [point.label for point in points]
    if points:
        yield "Findings", ", ".join(f"{labels.count(label):,} {label}" for label in dict.fromkeys(labels)), points


def _signals(decision: Decision) -> _Built:
    if signals := decision.signals:
        points = [Point(s.verdict, f"{code(s.kind)} from {code(s.agent)}: {s.detail}") for s in signals]
        yield "Signals", ", ".join(dict.fromkeys(f"{code(s.kind)} ({s.verdict})" for s in signals)), points


def _unexamined(decision: Decision) -> _Built:
    if points := [gap_point(gap) for gap in decision.unexamined]:
        only_bound = len(points) == 1 and not decision.unexamined[0].needed
        names = dict.fromkeys(
            "part of the analysis" if gap.path == WHOLE_CHANGE else code(gap.path) for gap in decision.unexamined
        )
        yield "Not examined", points[0].text if only_bound else listing(names, limit=2), points


def _tests(decision: Decision) -> _Built:
    result = decision.result_of(AgentName.SELECTIVE_TEST)
    plan = cast(SelectedTests | None, _metadata(decision, AgentName.SELECTIVE_TEST))
    if result and plan and (plan["run_all"] or plan["required"]):
        tests = [Point("", code(test)) for test in plan["required"]]
        yield "Tests", result.summary, [Point("", f"Level {plan['analysis_level']}. {plan['reason']}"), *tests]


def _people(decision: Decision) -> _Built:
    ownership = cast(Ownership | None, _metadata(decision, AgentName.OWNERSHIP))
    if not ownership:
        return
    owned: dict[str, list[str]] = {}
    for path, owners in ownership["owners"].items():
        for owner in owners:
            owned.setdefault(_person(owner), []).append(path)
    recent = {_person(person["name"]): person["context"] for person in ownership["suggested_reviewers"]}
    points = [Point("", f"{owner}: declared owner of {listing(map(code, paths))}") for owner, paths in owned.items()]
    points += [Point("", f"{name}: {context}") for name, context in recent.items()]
    groups = {"declared": list(owned), "recently active": list(recent)}
    if points:
        yield "People", "; ".join(f"{listing(names)} ({role})" for role, names in groups.items() if names), points


def _person(name: str) -> str:
    """Reports are posted in public, so an email address loses its domain."""
    return code(re.sub(r"(?<=[\w.+-])@\S+", "", name))


def _agents(decision: Decision) -> _Built:
    finished = sum(result.status is AgentStatus.OK for result in decision.results)
    others = [_status(result) for result in decision.results if result.status is not AgentStatus.OK]
    points = [Point("", f"{_status(result)}. {result.summary}") for result in decision.results]
    yield "Agents", ", ".join((f"{count(finished, 'agent')} finished", *others)), points


def _status(result: AgentResult) -> str:
    return f"{code(result.agent)} {result.status.replace('_', ' ')}"


def _metadata(decision: Decision, agent: str) -> object:
    result = decision.result_of(agent)
    return result.metadata if result and result.metadata else None
