"""What lies around a change: the folders that it reaches, and the files that usually change with its own."""

from collections.abc import Collection

from agents.evidence.history import History
from agents.ownership.people import People
from arbitration.metadata.ownership import HiddenDependency, ImpactZone
from arbitration.text import code

_MAX_HINTS = 5


def impact_zones(touched: Collection[str], history: History, people: People, days: int) -> list[ImpactZone]:
    """For each folder at the root that the change touches, how many people lately committed to it."""
    window = history.window(days)
    active: dict[str, set[str]] = {zone: set() for zone in sorted(set(map(_zone, touched)))}
    for commit in window.commits:
        zones = active.keys() & map(_zone, commit.paths)
        if zones and not people.is_bot(commit.author):
            for zone in zones:
                active[zone].add(people.key(commit.author))
    return [
        ImpactZone(path=zone, recent_active_authors_count=len(authors), lookback_days=window.days)
        for zone, authors in active.items()
    ]


def hidden_dependencies(
    edited: Collection[str], touched: Collection[str], history: History, days: int
) -> list[HiddenDependency]:
    """Each untouched file once, with the edited file that it follows most closely."""
    hints: dict[str, HiddenDependency] = {}
    for pair in history.co_changes(edited, days):
        if pair.partner not in touched and pair.partner not in hints:
            context = (
                f"{code(pair.path)} usually changes with {code(pair.partner)} "
                f"({pair.together} of its last {pair.commits} commits), which this change does not touch"
            )
            ratio = round(pair.ratio, 2)
            hints[pair.partner] = {"from": pair.path, "to": pair.partner, "co_change_ratio": ratio, "context": context}
    return list(hints.values())[:_MAX_HINTS]


def _zone(path: str) -> str:
    return path.partition("/")[0] if "/" in path else "."
