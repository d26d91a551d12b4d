"""Matches resources before and after a change, wherever they moved, and says what each gained and lost."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from agents.rollout_risk.resources.resource import Resource, State, Trait
from arbitration.change import Change
from arbitration.paths import folder_of

_RENAME_SIMILARITY = 0.5
_MAX_RENAME_COMPARISONS = 100_000
"""With more pairs of old and new resources, none is a rename: they count as removed and added."""


@dataclass(frozen=True)
class Pair:
    before: Resource | None
    after: Resource | None

    def gained(self, kind: Enum, state: State = State.ON) -> list[Trait]:
        if self.after is None:
            return []
        had = self.before.having(kind, state) if self.before else []
        has = self.after.having(kind, state)
        # What a vanished part had may now belong to the same part under another name.
        spare = Counter(trait.what for trait in _without(had, has) if trait.part not in self.after.parts)
        gained = []
        for trait in _without(has, had):
            spare[trait.what] -= 1
            if spare[trait.what] < 0:
                gained.append(trait)
        return gained

    def lost(self, kind: Enum) -> list[Trait]:
        """Traits at base that a surviving resource lacks. A part that was removed takes its traits with it."""
        if self.before is None or self.after is None or self.after.partial:
            return []
        gone, new = self.before.parts - self.after.parts - {""}, self.after.parts - self.before.parts - {""}
        renamed = {min(gone): min(new)} if len(gone) == len(new) == 1 else {}
        removed = gone - renamed.keys()
        kept = Counter((trait.what, trait.part) for trait in self.after.traits if trait.kind is kind)
        lost = []
        for trait in self.before.having(kind):
            key = trait.what, renamed.get(trait.part, trait.part)
            kept[key] -= 1
            if kept[key] < 0 and trait.part not in removed:
                lost.append(trait)
        return lost

    def changed(self, kind: Enum) -> list[Trait]:
        if self.before is None or self.after is None:
            return []
        values = {trait.what: trait.value for trait in self.before.having(kind)}
        return [trait for trait in self.after.having(kind) if values.get(trait.what, trait.value) != trait.value]


def _without(traits: list[Trait], others: list[Trait]) -> Iterator[Trait]:
    remaining = Counter((trait.what, trait.part) for trait in others)
    for trait in traits:
        remaining[trait.what, trait.part] -= 1
        if remaining[trait.what, trait.part] < 0:
            yield trait


def pair_up(before: Iterable[Resource], after: Iterable[Resource], change: Change) -> list[Pair]:
    origins = {file.path: file.base_path for file in change.files}

    def home(resource: Resource) -> str:
        return origins.get(resource.node.path, resource.node.path)

    # Closest first, because each environment has its own copy of a name.
    places: tuple[Callable[[Resource], Hashable], ...] = (
        lambda resource: (home(resource), resource.scope),
        home,
        lambda resource: (folder_of(home(resource)), resource.scope, resource.partial),
        lambda resource: (resource.scope, resource.partial),
        lambda resource: resource.partial,
    )
    old, new = dict.fromkeys(before), dict.fromkeys(after)
    pairs = []
    for place in places:
        waiting = defaultdict(list)
        for resource in reversed(old):
            waiting[resource.kind, resource.name, place(resource)].append(resource)
        for resource in list(new):
            if candidates := waiting[resource.kind, resource.name, place(resource)]:
                pairs.append(Pair(match := candidates.pop(), resource))
                del old[match], new[resource]
    for was, now in _rename_candidates(list(old), list(new)):
        if was in old and now in new:
            pairs.append(Pair(was, now))
            del old[was], new[now]
    return [*pairs, *(Pair(resource, None) for resource in old), *(Pair(None, resource) for resource in new)]


def _rename_candidates(old: list[Resource], new: list[Resource]) -> list[tuple[Resource, Resource]]:
    """Possible renames, likeliest first."""
    if not 0 < len(old) * len(new) <= _MAX_RENAME_COMPARISONS:
        return []
    content = {resource: _content(resource) for resource in (*old, *new)}
    scored = [
        (len(content[was] & content[now]) / (len(content[was] | content[now]) or 1), was, now)
        for was in old
        for now in new
        if (was.kind, was.partial) == (now.kind, now.partial)
    ]
    return [(was, now) for score, was, now in sorted(scored, key=lambda row: -row[0]) if score >= _RENAME_SIMILARITY]


def _content(resource: Resource) -> set[tuple[tuple[str, ...], str]]:
    return {
        (keys, "" if text == resource.name or keys[-1:] == ("name",) else text) for keys, text in resource.node.leaves()
    }
