"""Fetching and publishing. A database that fails never fails the command: it goes on locally, and says so."""

import logging
import sqlite3
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

import pygit2
from rich.console import Console

from agents.evidence import Evidence
from arbitration.text import printable
from releaseguard.errors import ServiceError
from releaseguard.sharing.settings import Sharing

if TYPE_CHECKING:
    from releaseguard.sharing.shelf import Shelf

_log = logging.getLogger(__name__)
_FURTHEST = 1000


def fetch_shared(sharing: Sharing, evidence: Evidence, *, test_map: bool, chunks: bool) -> bool:
    """Copies into the local index what suits the change. False, with a warning, if that failed."""
    revisions, folder = evidence.revisions, evidence.index.folder
    if not (revisions and revisions.base and folder and (test_map or chunks)):
        return True
    # Only the target branch's commits: nothing filed under one of the change's own can judge it.
    behind, line = _line(evidence, revisions.base), _line(evidence, revisions.target or revisions.base)
    ahead = line[: line.index(revisions.base)] if revisions.base in line else []
    distances = {commit: away for side in (behind, [revisions.base, *ahead[::-1]]) for away, commit in enumerate(side)}

    def fetch(shelf: "Shelf") -> None:
        from releaseguard.sharing.knowledge import fetch_knowledge
        from releaseguard.sharing.maps import fetch_map

        shared = shelf.listed([*line, *behind])
        if test_map:
            nearest_first = [*sorted(distances, key=distances.__getitem__), *(line if not ahead else ())]
            fetch_map(shelf, shared, folder, nearest_first)
        if chunks:
            fetch_knowledge(shelf, shared, evidence.index)

    return _attempt(sharing, fetch, "The shared index was not read, so this run uses the local one.", writing=False)


def publish_shared(sharing: Sharing, evidence: Evidence, log: Console, *, test_map: bool, chunks: bool) -> None:
    """Publishes what the local index has for the evidence's head."""
    revisions, folder, published = evidence.revisions, evidence.index.folder, []
    assert revisions and revisions.head and folder
    line = _line(evidence, revisions.head)

    def publish(shelf: "Shelf") -> None:
        from releaseguard.sharing.knowledge import publish_knowledge
        from releaseguard.sharing.maps import publish_maps

        if test_map and publish_maps(shelf, folder, line):
            published.append("the test map")
        if chunks and publish_knowledge(shelf, evidence.index, line):
            published.append("the retrieval chunks")

    if _attempt(sharing, publish, "Nothing was shared; only the local index has it.", writing=True):
        log.print(f"Shared {' and '.join(published)} of {line[0][:10]}." if published else "Nothing to share yet.")


def _attempt(sharing: Sharing, work: Callable[["Shelf"], None], otherwise: str, *, writing: bool) -> bool:
    try:
        from releaseguard.sharing.shelf import open_shelf

        with open_shelf(sharing, writing=writing) as shelf:
            work(shelf)
    except ModuleNotFoundError as error:  # The variable may be meant for the project's own tests.
        _log.warning("%s POSTGRES_URL needs `releaseguard[server]` (%s is missing).", otherwise, error.name)
    except (ServiceError, OSError, sqlite3.Error) as error:
        _log.warning("%s %s", otherwise, printable(str(error)))
    else:
        return True
    return False


def _line(evidence: Evidence, tip: str) -> list[str]:
    """A commit and its first parents, as far as this clone has them."""
    assert evidence.repository is not None
    walker = evidence.repository.walk(tip, pygit2.enums.SortMode.NONE)
    walker.simplify_first_parent()
    return [str(commit.id) for commit in islice(walker, _FURTHEST)]
