"""Whom to ask."""

import re
from collections.abc import Iterator
from typing import cast

from arbitration.decision import Decision
from arbitration.findings import AgentName
from arbitration.metadata.ownership import Ownership
from arbitration.text import code, listing
from releaseguard.render.headline import Point
from releaseguard.render.sections.section import Section


def people(decision: Decision) -> Iterator[Section]:
    ownership = cast(Ownership | None, decision.metadata_of(AgentName.OWNERSHIP))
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
        gist = "; ".join(f"{listing(names)} ({role})" for role, names in groups.items() if names)
        yield Section("People", gist, points)


def _person(name: str) -> str:
    """Reports are posted in public, so an email address loses its domain."""
    return code(re.sub(r"(?<=[\w.+-])@\S+", "", name))
