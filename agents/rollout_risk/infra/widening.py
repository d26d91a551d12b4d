"""Which privileges and exposures are really new, and not what the change gave up in a narrower or another form.

`privileged: true` may give way to a capability, or a range of ports to one port. A route may take over the host of the
Ingress that it replaces, and a rule the port of its security group. A Compose port is the same while either its host
side or its container side is.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from agents.rollout_risk.infra.aspects import Aspect, Reach
from agents.rollout_risk.resources.pairs import Pair
from agents.rollout_risk.resources.resource import Resource, Trait
from arbitration.paths import folder_of
from arbitration.text import words

_APPLIES_TO = re.compile(r"\w*security_group_(id|name)|target_tags|role|members?|user|group|bucket|selector|subjects")
_GENERIC = re.compile(r"var|local|data|module|each|value|key|id|name|arn|email")


def widened(pairs: list[Pair], aspect: Aspect) -> Iterator[tuple[Resource | None, list[Trait]]]:
    """Each resource with what it gained, less what lies within something that it, or the one it replaces, gave up."""
    given_up: dict[str, list[tuple[Pair, Trait, Reach]]] = defaultdict(list)
    for pair in pairs:
        kept = Counter((t.what, t.part, t.value) for t in (pair.after.having(aspect) if pair.after else ()))
        for old in pair.before.having(aspect) if pair.before else ():
            kept[key := (old.what, old.part, old.value)] -= 1
            if kept[key] < 0 and isinstance(old.value, Reach):
                given_up[old.value.path[0]].append((pair, old, old.value))
    subjects = cache(_subjects)

    def passes_on(source: Pair, old: Trait, heir: Pair, new: Trait, realm: str) -> bool:
        assert source.before and heir.after
        if source is heir:
            return old.part in ("", new.part) or old.part not in heir.after.parts or not new.part
        if realm == "hostname":
            return True
        if realm == "published":
            return old.node.path == new.node.path
        if folder_of(old.node.path) != folder_of(new.node.path) or (source.after and heir.before):
            return False
        if realm == "node":
            return source.after is None and source.before.name == heir.after.name
        return any(
            ours in theirs or theirs in ours for ours in subjects(source.before) for theirs in subjects(heir.after)
        )

    def is_new(pair: Pair, new: Trait) -> bool:
        return not isinstance(new.value, Reach) or not any(
            reach.covers(new.value) and passes_on(source, old, pair, new, reach.path[0])
            for source, old, reach in given_up[new.value.path[0]]
        )

    return ((pair.after, [new for new in pair.gained(aspect) if is_new(pair, new)]) for pair in pairs)


def _subjects(resource: Resource) -> set[str]:
    """What the resource is about: its own name, and the names of what it is attached to, as spaced words."""
    attached = (node for node in resource.node.walk() if node.text and any(map(_APPLIES_TO.fullmatch, node.keys)))
    names = [part for node in attached if node.key not in ("kind", "namespace") for part in node.text.split(".")]
    telling = (name for name in (resource.name, *names) if not name.startswith(("aws_", "google_", "azurerm_")))
    return {f" {' '.join(words(name))} " for name in telling if words(name) and not _GENERIC.fullmatch(name)}
