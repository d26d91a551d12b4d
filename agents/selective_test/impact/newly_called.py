"""Calls that the commits since the recording may have opened, which the map cannot know."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from agents.selective_test.impact.carried import Carried, Site
from agents.selective_test.impact.resolve import uses_of
from agents.selective_test.impact.search import Node
from agents.selective_test.maps.model import EVERY_CONTEXT
from agents.selective_test.outline.model import is_dunder, steps_of, tokens_in

if TYPE_CHECKING:
    from agents.selective_test.impact.edges import Edges

MAX_DEPTH = 3
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


def newly_called(edges: "Edges", callee: Site, depth: int) -> Iterator[Node]:
    """The tests of each edited function that now leads to the callee, through calls that coverage bears out."""
    if callee.unit["kind"] == "function" and depth <= MAX_DEPTH:
        key = "callers", callee.path, id(callee.unit), depth == 0
        yield Node(key, affects=partial(_callers, edges, callee, depth))


def _callers(edges: "Edges", callee: Site, depth: int) -> Iterator[Node]:
    carried, unit = edges.carried, callee.unit
    is_new, name = carried.recorded(callee) is None, unit["name"]
    direct = not unit["owner"] or (name.startswith("_") and not is_dunder(name))
    named = callee
    if unit["owner"] and (is_dunder(name) or (is_new and not uses_of(carried, callee))):
        named = Site(callee.path, {**unit, "name": unit["owner"].partition(".")[0], "owner": ""})
        if is_new:
            yield edges.name(callee.path, named.unit["name"])
        elif depth and name not in _CONSTRUCTORS:
            return
    if is_new and unit["calls"]:
        yield from edges.bound("base", callee.path, unit)
    if not is_dunder(name) and (inherited := carried.entered_namesakes(unit)):
        yield edges.ran(callee, inherited, dynamic=True, depth=depth)
    requests = carried.sites(f"?{name}") if any("fixture" in call for call in unit["calls"]) else []
    able = _holding_an_instance(edges, callee) if named is callee else EVERY_CONTEXT
    for use in uses_of(carried, named) + requests:
        fresh = not _was_used(carried, use, named.unit["name"])
        if use.step is None:
            if fresh and use.unit["kind"] != "import":
                yield edges.unit(use)
            continue
        ran = carried.ran(use)
        redirected = direct and (
            carried.may_branch_anew(use) if depth == 0 else depth == 1 and _is_rewritten(carried, use)
        )
        if fresh or is_new or redirected:
            # New code has no record, so it costs no depth: its callers are the first that can be checked.
            yield edges.ran(use, ran & able, dynamic=True, depth=depth + 1 if ran else depth)
        elif not ran or ran & carried.entered(callee):
            yield from newly_called(edges, use, depth + 1)


def _holding_an_instance(edges: "Edges", method: Site) -> int:
    """The tests that built an object of the method's class, if only tests did and no new code may."""
    carried, owner = edges.carried, method.unit["owner"]
    for unit in carried.outline("base", method.path)["units"] if owner else ():
        if (unit["owner"], unit["name"]) == (owner, "__init__"):
            builders = carried.entered(Site(method.path, unit))
            mentions = carried.mentions(owner)
            settled = all(use.unit["kind"] == "import" or _was_used(carried, use, owner) for use in mentions)
            if builders and settled and not builders & ~edges.tests:
                return builders
    return EVERY_CONTEXT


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
