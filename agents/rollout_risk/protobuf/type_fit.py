"""Whether two type names, one from each side, mean the same on the wire."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from agents.rollout_risk.protobuf.definitions import Definitions, possible_names
from agents.rollout_risk.protobuf.model import Definition

_INTERCHANGEABLE = ({"int32", "uint32"}, {"int64", "uint64"}, {"fixed32", "sfixed32"}, {"fixed64", "sfixed64"})
SCALARS = frozenset({"sint32", "sint64", "float", "double", "bool", "string", "bytes"}).union(*_INTERCHANGEABLE)


class Fit(Enum):
    SAME = auto()
    COMPATIBLE = auto()
    """The same in binary and in JSON, but another type in generated code."""
    BROKEN = auto()


@dataclass(frozen=True)
class Types:
    base: Definitions
    head: Definitions
    new_names: dict[str, str]
    """For definitions whose package changed, which is reported once and not at every use."""

    def fit(self, old_name: str, old_user: Definition, new_name: str, new_user: Definition) -> Fit:
        if old_name in SCALARS or new_name in SCALARS:
            if old_name == new_name:
                return Fit.SAME
            return Fit.COMPATIBLE if {old_name, new_name} in _INTERCHANGEABLE else Fit.BROKEN
        if old_name == new_name and not (_is_local(old_name, old_user) or _is_local(new_name, new_user)):
            return Fit.SAME
        old, new = self.base.resolve(old_name, old_user), self.head.resolve(new_name, new_user)
        if old is None or new is None:
            before = [old.full_name] if old else possible_names(old_name, old_user)
            after = [new.full_name] if new else possible_names(new_name, new_user)
            return Fit.BROKEN if {self.new_names.get(n, n) for n in before}.isdisjoint(after) else Fit.SAME
        if old.kind != new.kind:
            return Fit.BROKEN
        if new.full_name in (old.full_name, self.new_names.get(old.full_name)):
            return Fit.SAME
        return Fit.COMPATIBLE if old.kind == "enum" and _keeps_values(old, new) else Fit.BROKEN


def _is_local(name: str, user: Definition) -> bool:
    return any(candidate in user.file.definitions for candidate in possible_names(name, user))


@lru_cache(maxsize=16)
def _keeps_values(old: Definition, new: Definition) -> bool:
    return old.numbers.items() <= new.numbers.items()
