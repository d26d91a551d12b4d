"""How the verdict came about: its signals, what went unexamined, and how each agent fared."""

from collections.abc import Iterator

from arbitration.decision import Decision
from arbitration.findings import AgentResult, AgentStatus
from arbitration.text import code, count
from releaseguard.render.headline import Point, gap_point
from releaseguard.render.sections.section import Section


def signals(decision: Decision) -> Iterator[Section]:
    if raised := decision.signals:
        points = [Point(s.verdict, f"{code(s.kind)} from {code(s.agent)}: {s.detail}") for s in raised]
        yield Section("Signals", ", ".join(dict.fromkeys(f"{code(s.kind)} ({s.verdict})" for s in raised)), points)


def unexamined(decision: Decision) -> Iterator[Section]:
    gaps = decision.unexamined
    if points := [gap_point(gap) for gap in gaps]:
        lead = points[0].text + (f" And {len(points) - 1:,} more." if len(points) > 1 else "")
        yield Section("Not examined", lead, points)


def agents(decision: Decision) -> Iterator[Section]:
    finished = sum(result.status is AgentStatus.OK for result in decision.results)
    others = [_status(result) for result in decision.results if result.status is not AgentStatus.OK]
    points = [Point("", f"{_status(result)}. {result.summary}") for result in decision.results]
    yield Section("Agents", ", ".join((f"{count(finished, 'agent')} finished", *others)), points)


def _status(result: AgentResult) -> str:
    return f"{code(result.agent)} {result.status.replace('_', ' ')}"
