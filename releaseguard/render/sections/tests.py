"""Which tests to run, and why."""

from collections.abc import Iterator
from typing import cast

from arbitration.decision import Decision
from arbitration.findings import AgentName
from arbitration.metadata.selective_test import Choice, SelectedTests, Span
from arbitration.text import code, count, listing
from releaseguard.render.headline import Point
from releaseguard.render.sections.section import Section

_MAX_CHOICES = 6
_MAX_SPANS = 10


def tests(decision: Decision) -> Iterator[Section]:
    result = decision.result_of(AgentName.SELECTIVE_TEST)
    plan = cast(SelectedTests | None, decision.metadata_of(AgentName.SELECTIVE_TEST))
    if not (result and plan and (plan["run_all"] or plan["required"] or plan["uncovered"])):
        return
    gist = result.summary
    points = [Point("", f"Level {plan['analysis_level']}, confidence {plan['confidence']:.2f}. {plan['reason']}")]
    points += map(_choice, plan["why"][:_MAX_CHOICES])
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
