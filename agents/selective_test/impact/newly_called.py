"""Calls that the commits since the recording may have opened, which the map cannot know."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from agents.selective_test.impact.carried import Carried, Site
from agents.selective_test.impact.resolve import uses_of
from agents.selective_test.impact.search import Node
from agents.selective_test.outline.model import is_dunder, steps_of, tokens_in

if TYPE_CHECKING:
    from agents.selective_test.impact.edges import Edges

_MAX_DEPTH = 3


def newly_called(edges: "Edges", callee: Site, depth: int) -> Iterator[Node]:
    """The tests of each edited function that now leads to the callee, through calls that coverage bears out."""
    if callee.unit["kind"] == "function" and depth <= _MAX_DEPTH:
        yield Node(("callers", callee.path, id(callee.unit)), affects=partial(_callers, edges, callee, depth))


def _callers(edges: "Edges", callee: Site, depth: int) -> Iterator[Node]:
    carried, unit = edges.carried, callee.unit
    is_new = carried.recorded(callee) is None
    direct = not unit["owner"] or (unit["name"].startswith("_") and not is_dunder(unit["name"]))
    named = callee
    if unit["owner"] and (is_dunder(unit["name"]) or (is_new and not uses_of(carried, callee))):
        named = Site(callee.path, {**unit, "name": unit["owner"].partition(".")[0], "owner": ""})
        if is_new:
            yield edges.name(callee.path, named.unit["name"])
    if is_new and unit["calls"]:
        yield from edges.bound("base", callee.path, unit)
    if not is_dunder(unit["name"]) and (inherited := carried.entered_namesakes(unit)):
        yield edges.ran(callee, inherited, dynamic=True)
    requests = carried.sites(f"?{unit['name']}") if any("fixture" in call for call in unit["calls"]) else []
    for use in uses_of(carried, named) + requests:
        fresh = not _was_used(carried, use, named.unit["name"])
        if use.step is None:
            if fresh and use.unit["kind"] != "import":
                yield edges.unit(use)
        elif (
            fresh
            or is_new
            or (depth == 0 and direct and carried.may_branch_anew(use))
            or (direct and _is_rewritten(carried, use))
        ):
            yield edges.ran(use, carried.ran(use), dynamic=True)
        elif not (ran := carried.ran(use)) or ran & carried.entered(callee):
            yield from newly_called(edges, use, depth + 1)


def _was_used(carried: Carried, use: Site, name: str) -> bool:
    then = carried.recorded(use)
    if then is None or then is use.unit:
        return then is not None
    return not tokens_in([then]).isdisjoint((name, f".{name}", f"@{name}", f"?{name}"))


def _is_rewritten(carried: Carried, use: Site) -> bool:
    """Whether the statement that makes the call is new, and so may pass other arguments."""
    then = carried.recorded(use)
    if then is None or then is use.unit or use.step is None:
        return False
    return all(step["digest"] != use.step["digest"] for step in steps_of(then["body"]))
