"""The detail below the headline, as text that any renderer can lay out."""

from dataclasses import replace

from arbitration.decision import Decision
from releaseguard.render.headline import Point
from releaseguard.render.sections import findings, people, review, risk, run, tests
from releaseguard.render.sections.section import Section as Section

_MAX_POINTS = 50
_BUILDERS = (
    findings.findings,
    run.signals,
    run.unexamined,
    review.review,
    risk.risk,
    tests.tests,
    people.people,
    run.agents,
)


def sections(decision: Decision) -> list[Section]:
    return [_capped(section) for build in _BUILDERS for section in build(decision)]


def gap_sections(decision: Decision) -> list[Section]:
    return [_capped(section) for section in run.unexamined(decision)]


def _capped(section: Section) -> Section:
    if (extra := len(section.points) - _MAX_POINTS) <= 0:
        return section
    return replace(
        section, points=[*section.points[:_MAX_POINTS], Point("", f"{extra:,} more are in the JSON report.")]
    )
