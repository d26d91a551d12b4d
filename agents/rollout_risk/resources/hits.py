"""Turns traits into hits, grouping the resources of a file that changed in the same way."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Literal

from agents.rollout_risk.resources.reading import Declarations
from agents.rollout_risk.resources.resource import Resource, State, Trait
from agents.rollout_risk.rule import Hit
from arbitration.findings import Confidence
from arbitration.text import listing

Side = Literal["head", "base"]
Found = Iterable[tuple[Resource | None, list[Trait]]]


def group_hits(
    change: Declarations, found: Found, title: str, side: Side = "head", confidence: Confidence = Confidence.HIGH
) -> Iterator[Hit]:
    """One hit for the resources of a file that changed alike. `title` has a place for `{what}` and one for `{who}`."""
    groups: dict[tuple[str, tuple[str, ...]], list[tuple[str, int]]] = defaultdict(list)
    for resource, traits in found:
        if resource and traits:
            whats = tuple(dict.fromkeys(trait.what for trait in traits))
            groups[traits[0].node.path, whats].append((resource.label, traits[0].node.line))
    for (path, whats), places in groups.items():
        labels = list(dict.fromkeys(label for label, _ in places))
        text = title.format(what=listing(whats), who=listing(labels))
        key = "\n".join(sorted((*whats, *labels)))
        shown = path_at_head(change, path) if side == "base" else path
        yield Hit(shown, min(line for _, line in places), text[0].upper() + text[1:], key, side, confidence)


def path_at_head(change: Declarations, path: str) -> str:
    return next((file.path for file in change.scan.change.files if file.old_path == path), path)


def gains(change: Declarations, kind: Enum, title: str) -> Iterator[Hit]:
    return group_hits(change, ((pair.after, pair.gained(kind)) for pair in change.pairs), title)


def losses(change: Declarations, kind: Enum, title: str, confidence: Confidence = Confidence.HIGH) -> Iterator[Hit]:
    yield from group_hits(change, ((pair.after, pair.lost(kind)) for pair in change.pairs), title, "base", confidence)
    dropped = ((pair.after, pair.gained(kind, State.DROPPED)) for pair in change.pairs)
    yield from group_hits(change, dropped, title, "head", confidence)
