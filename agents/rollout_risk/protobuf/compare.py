"""Compares two versions of one message, enum, extension or service.

Changes that today's peers survive are medium, such as a number reserved without its name, a dropped reservation, or
one field moved into a new `oneof`.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from agents.rollout_risk.api_breaks import Found
from agents.rollout_risk.protobuf import rules
from agents.rollout_risk.protobuf.model import Definition, Member, Numbers, Rpc
from agents.rollout_risk.protobuf.type_fit import SCALARS, Fit, Types
from agents.rollout_risk.rule import Rule
from arbitration.text import code, listing

_Difference = tuple[Rule[Found], str]


@dataclass(frozen=True)
class Comparison:
    old: Definition
    new: Definition
    types: Types

    def breaks(self) -> Iterator[Found]:
        yield from self._members()
        yield from self._additions()
        yield from self._reservations()
        for name, rpc in self.old.rpcs.items():
            if successor := self.new.rpcs.get(name):
                yield from (self._at_head(successor, *difference) for difference in self._rpc(rpc, successor))
            else:
                yield self.old.file.found(rules.RPC_REMOVED, rpc.line, f"RPC {self._name(rpc)} was removed")

    def _name(self, member: Member | Rpc) -> str:
        return code(self.new.name if self.new.kind == "extension" else f"{self.new.name}.{member.name}")

    def _at_head(self, member: Member | Rpc, rule: Rule[Found], text: str) -> Found:
        return self.new.file.found(rule, member.line, f"{self._name(member)} {text}")

    def _members(self) -> Iterator[Found]:
        by_name = {member.name: member for member in self.new.members}
        numbers = self.old.numbers
        # A member that was renumbered is reported as that, and is not the successor of another.
        by_number = {m.number: m for m in reversed(self.new.members) if numbers.get(m.name, m.number) == m.number}
        for old in self.old.members:
            new = by_name.get(old.name) or by_number.get(old.number)
            if new is None:
                yield from self._removed(old)
            elif new.number != old.number:
                yield self._at_head(new, rules.RENUMBERED, f"moved from number {old.number} to {new.number}")
            else:
                differences = [*self._field(old, new), *self._renaming(old, new)]
                serious = [each for each in differences if each[0] is not rules.MAY_BREAK]
                yield from (self._at_head(new, *difference) for difference in (serious or differences)[:1])

    def _removed(self, old: Member) -> Iterator[Found]:
        if old.label == "required":
            rule, text = rules.REQUIRED_CHANGED, "was required, and was removed"
        elif old.number not in self.new.reserved:
            rule = rules.ENUM_VALUE_REMOVED if not old.type else rules.FIELD_REMOVED
            text = f"was removed without reserving number {old.number}"
        elif old.name not in self.new.reserved_names:
            rule, text = rules.MAY_BREAK, "was removed without reserving its name"
        else:
            return
        yield self.old.file.found(rule, old.line, f"{self._name(old)} {text}")

    def _renaming(self, old: Member, new: Member) -> Iterator[_Difference]:
        if old.name != new.name:
            rule = rules.MAY_BREAK if old.json_name == new.json_name else rules.RENAMED
            yield rule, f"is the new name of {code(old.name)} (number {new.number})"
        elif old.json_name != new.json_name:
            yield rules.RENAMED, f"changed its JSON name from {code(old.json_name)} to {code(new.json_name)}"

    def _field(self, old: Member, new: Member) -> Iterator[_Difference]:
        if not old.type or not new.type:
            return
        fit = self.types.fit(old.type, self.old, new.type, self.new)
        if old.map_key != new.map_key or (old.label == "repeated") != (new.label == "repeated"):
            fit = Fit.BROKEN
        if fit is not Fit.SAME:
            before, after = _spelled(old), _spelled(new)
            text = f"changed type from {before} to {after}" if before != after else f"now means another {after}"
            yield rules.FIELD_RETYPED if fit is Fit.BROKEN else rules.MAY_BREAK, text
        if old.delimited != new.delimited and self._holds_message(new):
            yield rules.FIELD_RETYPED, f"is {'now' if new.delimited else 'no longer'} encoded as a group"
        if (old.label == "required") != (new.label == "required"):
            yield rules.REQUIRED_CHANGED, f"is {'now' if new.label == 'required' else 'no longer'} required"
        if self._default(old, self.old) != self._default(new, self.new):
            yield rules.FIELD_RETYPED, "has a different default"
        if old.oneof != new.oneof:
            text = f"moved into oneof {code(new.oneof)}" if new.oneof else f"moved out of oneof {code(old.oneof)}"
            yield rules.MAY_BREAK if old.number in self._in_same_oneof else rules.FIELD_RETYPED, text

    @cached_property
    def _in_same_oneof(self) -> set[int]:
        """The fields that displace the same others before and after, which is all that a oneof means on the wire."""
        shared = {m.number for m in self.old.members} & {m.number for m in self.new.members}
        return {number for group in _oneofs(self.old, shared) & _oneofs(self.new, shared) for number in group}

    def _holds_message(self, field: Member) -> bool:
        found = None if field.type in SCALARS else self.types.head.resolve(field.type, self.new)
        return field.type not in SCALARS and (found is None or found.kind == "message")

    def _default(self, field: Member, owner: Definition) -> object:
        """The field's default in a comparable form. None stands for the type's own default."""
        if not field.default or field.type in ("string", "bytes"):
            return field.default or None
        if field.type in SCALARS:
            return _numeric(field.default) or None
        enum = (self.types.base if owner is self.old else self.types.head).resolve(field.type, owner)
        numbers = enum.numbers if enum else {}
        number = numbers.get(field.default, field.default)
        return None if number == next(iter(numbers.values()), None) else number

    def _additions(self) -> Iterator[Found]:
        known = {key for member in self.old.members for key in (member.name, member.number)}
        for new in (member for member in self.new.members if known.isdisjoint((member.name, member.number))):
            if new.number in self.old.reserved:
                yield self._at_head(new, rules.RENUMBERED, f"takes number {new.number}, which was reserved")
            elif new.label == "required":
                yield self._at_head(new, rules.REQUIRED_CHANGED, "is new and required")
            elif new.name in self.old.reserved_names:
                yield self._at_head(new, rules.RENAMED, "takes a name that was reserved")

    def _reservations(self) -> Iterator[Found]:
        taken = [range(member.number, member.number + 1) for member in self.new.members]
        covered = Numbers(self.new.reserved_numbers + taken)
        freed = [str(gap) for each in self.old.reserved_numbers if (gap := covered.first_missing(each)) is not None]
        names = self.old.reserved_names - self.new.reserved_names - {member.name for member in self.new.members}
        if freed := freed + [code(name) for name in sorted(names)]:
            title = f"{code(self.new.name)} no longer reserves {listing(freed)}"
            yield self.new.file.found(rules.MAY_BREAK, self.new.line, title)

    def _rpc(self, old: Rpc, new: Rpc) -> Iterator[_Difference]:
        for part, before, after, streamed, streams in (
            ("request", old.request, new.request, old.streams_request, new.streams_request),
            ("response", old.response, new.response, old.streams_response, new.streams_response),
        ):
            if self.types.fit(before, self.old, after, self.new) is not Fit.SAME:
                yield rules.RPC_CHANGED, f"changed its {part} from {code(before)} to {code(after)}"
            if streamed != streams:
                yield rules.RPC_CHANGED, f"{'now' if streams else 'no longer'} streams its {part}"
        if old.idempotency != new.idempotency:
            yield rules.MAY_BREAK, "has a different `idempotency_level`"


def _spelled(field: Member) -> str:
    if field.map_key:
        return code(f"map<{field.map_key}, {field.type}>")
    return code(f"repeated {field.type}" if field.label == "repeated" else field.type)


def _oneofs(message: Definition, numbers: set[int]) -> set[frozenset[int]]:
    """The field numbers among `numbers`, grouped by their oneof. A field outside any stands alone."""
    groups: dict[str | int, set[int]] = {}
    for field in message.members:
        if field.number in numbers:
            groups.setdefault(field.oneof or field.number, set()).add(field.number)
    return set(map(frozenset, groups.values()))


def _numeric(text: str) -> object:
    for convert in (lambda: int(text, 0), lambda: int(text, 8), lambda: float(text) if "nan" not in text else text):
        with suppress(ValueError):
            return convert()
    return text == "true"
