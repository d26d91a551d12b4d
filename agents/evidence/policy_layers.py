"""Laying a repository's policy over its base policies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agents.evidence.documents import Document
from agents.evidence.validation import validate
from arbitration.policy import Policy
from arbitration.text import code

Key = tuple[str, ...]
_ALWAYS_ADDED = (("rules",), ("locked",), ("rollout_risk", "rules"))
_ONE_VALUE = (("risk_assessment", "model"),)
_MODE = ("stamp", "mode")
_KEPT_BY_ROSTER = ("mode", "roster", "label", "dismiss")
_DENIAL_LIFTED_BY: dict[Key, str] = {
    ("stamp", "migrations"): "stamp.deny.migrations",
    ("stamp", "dependency_bots"): "stamp.deny.deps_toolchain",
}


class Layer(NamedTuple):
    name: str
    """The file or address, as the user wrote it."""
    policy: Policy


@dataclass(frozen=True)
class Layered:
    policy: Policy
    sources: dict[Key, str] = field(default_factory=dict)
    """The layer that set each value. An entry of a list that adds up has its position as the last part of its key."""
    locks: dict[str, str] = field(default_factory=dict)
    """Each locked key, dotted, with the layer that locks it."""
    ignored: tuple[str, ...] = ()
    """A sentence on each value that a lower layer does not allow."""


def laid(layers: Sequence[Layer], *, locking: bool = True) -> Layered:
    """Merge policies, lowest first. Raises `ParseError` if their values do not fit together.

    A higher one's values win, except for locked keys and a roster that would skip them. Rules and overrides add up, and
    no override reaches a team rule of a lower layer.
    """
    values: dict[Key, Any] = {}
    sources: dict[Key, str] = {}
    locks: dict[str, str] = {}
    owners: dict[str, str] = {}
    refused: list[tuple[str, Key, Any]] = []
    ignored = []
    for name, policy in layers:
        for key, value in leaves(policy.model_dump(mode="json", exclude_unset=True)):
            if key not in (("rules",), ("locked",)) and lock_on(key, locks):
                refused.append((name, key, value))
            elif (key, value) == (_MODE, "roster") and values.get(_MODE) != value and (base := _lock_on_a_gate(locks)):
                values.setdefault(_MODE, "policy")  # Said outright, so that the layer's roster is no error.
                about = f"`stamp.mode` in {code(name)}"
                ignored.append(f"{about} is ignored: a roster would skip what {code(base)} locks.")
            elif key not in _ALWAYS_ADDED:
                values[key], sources[key] = value, name
            else:
                entries = values.setdefault(key, [])
                for entry in value:
                    if len(key) == 2 and (owner := owners.get(entry["rule"])):
                        about = f"The override of {code(entry['rule'])} in {code(name)}"
                        ignored.append(f"{about} is ignored: that is a rule of {code(owner)}.")
                    elif len(key) == 2 or entry not in entries:
                        sources[*key, str(len(entries))] = name
                        entries.append(entry)
        owners = {rule.id: name for rule in policy.rules} | owners
        locks = dict.fromkeys(policy.locked if locking else (), name) | locks
    merged = validate(Policy, Document(_nested(_with_agent_limit_inside(values))))
    in_force = dict(leaves(merged.model_dump(mode="json")))
    ignored += [
        f"{code('.'.join(key))} in {code(name)} is ignored: {code(lock_on(key, locks))} locks it."
        for name, key, value in refused
        if value not in (in_force.get(key), {})
    ]
    return Layered(merged, sources, locks, tuple(ignored))


def lock_on(key: Key, locks: dict[str, str]) -> str | None:
    """The layer that locks a key, a section around it, or the category of stamp's deny-list that the key can lift."""
    names = (".".join(key), _DENIAL_LIFTED_BY.get(key[:2], ""))
    return next(
        (layer for locked, layer in locks.items() for name in names if f"{name}.".startswith(f"{locked}.")), None
    )


def _lock_on_a_gate(locks: dict[str, str]) -> str | None:
    """The layer that locks one of stamp's settings that roster mode would skip."""
    keys = ((locked.split("."), layer) for locked, layer in locks.items())
    return next((layer for key, layer in keys if key[0] == "stamp" and key[1:] and key[1] not in _KEPT_BY_ROSTER), None)


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Yield each value of a dumped policy that is set as a whole, with its key."""
    if isinstance(value, dict) and (value or not key) and key not in _ONE_VALUE:
        for name, inner in value.items():
            yield from leaves(inner, (*key, name))
    else:
        yield key, value


def _with_agent_limit_inside(values: dict[Key, Any]) -> dict[Key, Any]:
    """Shorten an agent's time limit that another layer's limit for the whole analysis no longer holds."""
    whole = values.get(("timeouts", "analyze_sec"), Policy().timeouts.analyze_sec)
    return (
        values | {("timeouts", "agent_sec"): whole} if (values.get(("timeouts", "agent_sec")) or 0) > whole else values
    )


def _nested(values: dict[Key, Any]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for (*sections, name), value in values.items():
        place = data
        for section in sections:
            place = place.setdefault(section, {})
        place[name] = place.get(name, {}) if value == {} else value
    return data
