"""People who lately worked on the changed files, stated as facts and in no order of merit."""

import random
from collections.abc import Collection, Sequence

from agents.evidence.history import Commit, Person
from arbitration.metadata.ownership import ImpactZone, SuggestedReviewer
from arbitration.text import code, count

_MAX_PEOPLE = 3


def suggest(commits: Sequence[Commit], authors: Collection[Person], days: int, seed: str) -> list[SuggestedReviewer]:
    """Up to three people, never a bot or an author of the change."""
    work = {
        person: own
        for person, own in _by_person(commits).items()
        if not any(commit.author.is_same_as(author) for commit in own for author in authors)
    }
    # Stable, and commits come newest first, so recency breaks ties.
    chosen = sorted(work, key=lambda person: (-len(_paths(work[person])), -len(work[person])))[:_MAX_PEOPLE]
    chosen.sort(key=lambda person: person.name)
    random.Random(seed).shuffle(chosen)
    return [SuggestedReviewer(name=person.name, context=_context(work[person], days)) for person in chosen]


def impact_zones(commits: Sequence[Commit], days: int) -> list[ImpactZone]:
    """For each top-level folder, how many people worked on its changed files."""
    zones: dict[str, list[Commit]] = {}
    for commit in commits:
        for zone in {path.partition("/")[0] if "/" in path else "." for path in commit.paths}:
            zones.setdefault(zone, []).append(commit)
    return [
        ImpactZone(path=zone, recent_active_authors_count=len(_by_person(zones[zone])), lookback_days=days)
        for zone in sorted(zones)
    ]


def _by_person(commits: Sequence[Commit]) -> dict[Person, list[Commit]]:
    """One entry for each person, even if they commit under two addresses."""
    work: dict[Person, list[Commit]] = {}
    for commit in commits:
        if not commit.author.is_bot:
            person = next((known for known in work if known.is_same_as(commit.author)), commit.author)
            work.setdefault(person, []).append(commit)
    return work


def _paths(commits: Sequence[Commit]) -> list[str]:
    return sorted({path for commit in commits for path in commit.paths})


def _context(commits: Sequence[Commit], days: int) -> str:
    paths = _paths(commits)
    where = code(paths[0]) if len(paths) == 1 else f"{len(paths)} of these files"
    return f"{count(len(commits), 'commit')} to {where} in the {count(days, 'day')} before this change"
