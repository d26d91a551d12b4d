"""How far a requirement moved, judged by the version that it starts from."""

import re
from typing import Literal

from agents.rollout_risk.dependencies.model import Dependency, Ecosystem

Step = Literal["major", "minor", "patch", "range"]

_BOUND = re.compile(r"([<>=!~^]*+)\s*+v?(\d{1,20}(?:\.\d{1,20}){0,3})[\w.+*-]*+")
_FIRST_YEAR = 1990


def version_of(dependency: Dependency) -> tuple[int, ...]:
    """The pinned or lowest version; empty if there is none. Of `^1 || ^2` it is the newest, which gets installed."""
    if dependency.source or ":" in dependency.spec:
        return ()
    bounds = _BOUND.findall(dependency.spec[:500].rpartition("||")[2])
    lower = [number for operator, number in bounds if not operator.startswith(("<", "!"))]
    return tuple(map(int, lower[0].split("."))) if lower else ()


def show_version(dependency: Dependency) -> str:
    return ".".join(map(str, version_of(dependency)))


def step_between(old: Dependency, new: Dependency, ecosystem: Ecosystem) -> Step:
    before, after = version_of(old), version_of(new)
    if not before or not after or before == after:
        return "range"
    before, after = (*before, 0, 0), (*after, 0, 0)
    if before[0] != after[0]:
        # A new year in a calendar version promises no break.
        return "minor" if min(before[0], after[0]) >= _FIRST_YEAR else "major"
    if before[1] == after[1]:
        return "patch"
    # Below 1.0, crates keep the second number for breaking changes. Elsewhere it moves with every release.
    return "major" if before[0] == 0 and ecosystem == "cargo" and not new.group else "minor"
