"""Whom to ask, and what else usually changes."""

import re
from collections.abc import Iterator
from typing import cast

from arbitration.decision import Decision
from arbitration.findings import AgentName
from arbitration.metadata.ownership import ImpactZone, Ownership
from arbitration.text import code, count, listing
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
    points = [Point("", f"{name}: {context}") for name, context in recent.items()]
    points += [Point("", f"{owner}: declared owner of {listing(map(code, paths))}") for owner, paths in owned.items()]
    groups = {"declared": list(owned), "recently active": list(recent)}
    if points:
        gist = "; ".join(f"{listing(names)} ({role})" for role, names in groups.items() if names)
        zones = [Point("", _zone(zone)) for zone in ownership["impact_zones"] if zone["recent_active_authors_count"]]
        yield Section("People", gist, points + zones)
    if hints := ownership["hidden_dependency_hints"]:
        gist = f"{listing(code(hint['to']) for hint in hints)}, not touched here"
        yield Section("Usually changed too", gist, [Point("", hint["context"]) for hint in hints])


def _zone(zone: ImpactZone) -> str:
    place = "Files at the root" if zone["path"] == "." else code(f"{zone['path']}/")
    active = count(zone["recent_active_authors_count"], "person", "people")
    return f"{place}: {active} active in the {count(zone['lookback_days'], 'day')} before this change"


def _person(name: str) -> str:
    """Reports are posted in public, so an email address loses its domain."""
    return code(re.sub(r"(?<=[\w.+-])@\S+", "", name))
