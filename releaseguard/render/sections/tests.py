"""Which tests to run."""

from collections.abc import Iterator
from typing import cast

from arbitration.decision import Decision
from arbitration.findings import AgentName
from arbitration.metadata.selective_test import SelectedTests
from arbitration.text import code, listing
from releaseguard.render.headline import Point
from releaseguard.render.sections.section import Section

_MAX_TESTS = 10


def tests(decision: Decision) -> Iterator[Section]:
    result = decision.result_of(AgentName.SELECTIVE_TEST)
    plan = cast(SelectedTests | None, decision.metadata_of(AgentName.SELECTIVE_TEST))
    if result and plan and (plan["run_all"] or plan["required"]):
        points = [Point("", f"Level {plan['analysis_level']}. {plan['reason']}")]
        if plan["required"]:
            points.append(Point("", f"Run first: {listing(map(code, plan['required']), _MAX_TESTS)}"))
        yield Section("Tests", result.summary, points)
