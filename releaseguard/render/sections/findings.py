"""Every finding, with its reason and the safer way."""

from collections.abc import Iterator
from typing import cast

from arbitration.decision import Decision
from arbitration.findings import AgentName
from arbitration.metadata.rollout_risk import Rollout
from arbitration.text import code, listing
from releaseguard.render.headline import Point, finding_point
from releaseguard.render.sections.section import Section

_MAX_SERVICES = 30


def findings(decision: Decision) -> Iterator[Section]:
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
