"""Walks two versions of a schema. Each pair is compared once, however many operations or cycles lead to it."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

from agents.evidence.documents import LimitError
from agents.rollout_risk.openapi import rules
from agents.rollout_risk.openapi.breaks import Break, Flow, unfollowed
from agents.rollout_risk.openapi.constraints import accepts_types, place, type_names, value_breaks
from agents.rollout_risk.openapi.nodes import DeepEquality
from agents.rollout_risk.openapi.shapes import Schema, Shape, read_schema, schema_name
from agents.rollout_risk.openapi.structure import Condition, Pair, structure_steps
from arbitration.text import code, listing

MAX_COMPARISONS = 200_000
_LOOKAHEAD = 8
"""How many levels are looked at to decide which alternative became which."""


@dataclass(frozen=True, eq=False)
class _Match:
    """One alternative from each version."""

    old: Shape
    new: Shape
    flow: Flow
    textual: bool

    @property
    def key(self) -> object:
        return self.old.key, self.new.key, self.flow, self.textual


@dataclass(frozen=True)
class _Union:
    """Two versions of a union. Every alternative of the writer needs one of the reader's that accepts it."""

    old: Schema
    new: Schema
    pair: Pair

    def match(self, written: Shape, read: Shape) -> _Match:
        return _Match(*self.pair.flow.writer_and_reader(written, read), self.pair.flow, self.pair.textual)


_Step = Break | Pair | _Match | Condition | _Union


class SchemaDiff:
    def __init__(self) -> None:
        self.same = DeepEquality()
        self._steps: dict[object, list[_Step]] = {}
        self._costs: dict[tuple[object, int], int] = {}
        self._reported: set[object] = set()

    def breaks(self, start: Pair, label: str = "") -> Iterator[Break]:
        """The breaks under `start` that are not yet reported, each with `member` set to the full name of its value."""
        waiting: list[tuple[_Step, str]] = [(start, label)]
        for step, name in waiting:
            if isinstance(step, Break):
                yield replace(step, member=_join(name, step.member))
            elif isinstance(step, (Condition, _Union)):
                waiting.extend((decided, name) for decided in self._decide(step, _LOOKAHEAD))
            elif step.key not in self._reported:
                self._reported.add(step.key)
                name = _name(step, name, keep=bool(label) and step is start)
                waiting.extend((inner, name) for inner in self._expand(step))

    def _expand(self, step: Pair | _Match) -> list[_Step]:
        if step.key not in self._steps:
            if len(self._steps) >= MAX_COMPARISONS:
                raise LimitError(f"it takes more than {MAX_COMPARISONS:,} schema comparisons")
            self._steps[step.key] = list(self._pair_steps(step) if isinstance(step, Pair) else _match_steps(step))
        return self._steps[step.key]

    def _pair_steps(self, pair: Pair) -> Iterator[_Step]:
        if len(pair.old) == len(pair.new) and all(map(self.same, pair.old, pair.new)):
            return
        old, new = read_schema(pair.old), read_schema(pair.new)
        if found := unfollowed(old.dangling, new.dangling):
            yield from found
            return
        writer, reader = pair.flow.writer_and_reader(old, new)
        if writer.nullable and not reader.nullable and all(shape.types is not None for shape in reader.shapes):
            text = pair.flow.either("no longer accepts null", "can now be null")
            yield Break(pair.flow.mismatch, text, pair.place)
        if len(old.shapes) == len(new.shapes) == 1:
            yield _Match(old.shapes[0], new.shapes[0], pair.flow, pair.textual)
        else:
            yield _Union(old, new, pair)

    def _cost(self, step: _Step, depth: int) -> int:
        """Roughly how many breaks lie within `depth` levels."""
        if isinstance(step, Break):
            return 1
        if depth <= 0:
            return 0
        if isinstance(step, (Condition, _Union)):
            return sum(self._cost(decided, depth - 1) for decided in self._decide(step, depth - 1))
        key = step.key, depth
        if key not in self._costs:
            self._costs[key] = sum(self._cost(inner, depth - isinstance(step, Pair)) for inner in self._expand(step))
        return self._costs[key]

    def _decide(self, step: Condition | _Union, depth: int) -> Iterator[_Step]:
        if isinstance(step, _Union):
            yield from self._pair_alternatives(step, depth)
        elif any(self._cost(pair, depth) for pair in step.pairs):
            yield step.if_broken

    def _pair_alternatives(self, union: _Union, depth: int) -> Iterator[_Step]:
        writer, reader = union.pair.flow.writer_and_reader(union.old, union.new)
        written = [single for shape in writer.shapes for single in shape.by_type()]
        ranked = sorted(
            ((*self._best(union, shape, reader.shapes, depth), shape) for shape in written),
            key=lambda row: (row[0], len(row[1])),
        )
        taken: dict[Shape, Shape] = {}
        unmatched, retyped = [], False
        for cost, closest, shape in ranked:
            read = min(closest, key=taken.__contains__, default=None)
            if read is None:
                unmatched.append(shape)
                retyped |= len(reader.shapes) == 1 or len(taken) < len(reader.shapes)
            elif taken.setdefault(read, shape).parts is shape.parts or not _stands_apart(shape, cost, writer, reader):
                yield union.match(shape, read)
            else:
                unmatched.append(shape)
        if unmatched:
            yield _unmatched(union, unmatched, retyped)
        if union.pair.flow is Flow.SENT and len(written) == 1 and written[0].branch is None:
            exclusive = [read for read in reader.shapes if read.is_exclusive and not read.first("discriminator")]
            fitting = [read for read in exclusive if accepts_types(read, written[0], textual=False)]
            if sum(not self._cost(union.match(written[0], read), depth) for read in fitting) > 1:
                text = "now matches more than one `oneOf` alternative"
                yield Break(rules.INPUT_NARROWED, text, place(written[0], fitting[0], "oneOf"))

    def _best(self, union: _Union, shape: Shape, offered: list[Shape], depth: int) -> tuple[int, list[Shape]]:
        """The alternative that kept its name or its text, at a cost of -1, or else all the closest."""
        fitting = [read for read in offered if accepts_types(read, shape, union.pair.textual)]
        kept = [read for read in fitting if self._is_same_branch(union.match(shape, read))]
        if len(kept) == 1:
            return -1, kept
        costs = {read: self._cost(union.match(shape, read), depth) for read in kept or fitting}
        least = min(costs.values(), default=sys.maxsize)
        return least, sorted((read for read in costs if costs[read] == least), key=lambda r: r.variant != shape.variant)

    def _is_same_branch(self, match: _Match) -> bool:
        before, after = match.old.branch, match.new.branch
        if before is None or after is None:
            return False
        return before.ref == after.ref if before.ref else self.same(before, after)


def _match_steps(match: _Match) -> Iterator[_Step]:
    old, new, flow = match.old, match.new, match.flow
    writer, reader = flow.writer_and_reader(old, new)
    if accepts_types(reader, writer, match.textual):
        yield from value_breaks(old, new, flow)
        if accepts_types(reader, writer, textual=False):
            yield from structure_steps(old, new, flow, match.textual)
    else:
        text = f"changed type from {type_names(old)} to {type_names(new)}"
        yield Break(rules.TYPE_CHANGED, text, place(old, new, "type"))


def _stands_apart(shape: Shape, cost: int, writer: Schema, reader: Schema) -> bool:
    """Whether an alternative is more than a case of one that another has already been paired with."""
    # Clients have a class for each named object in a union, even one whose values another would accept.
    own_class = bool(shape.variant) and shape.first("properties") is not None
    in_union = any(other.branch is not None for other in reader.shapes)
    return cost > 0 or (cost == 0 and own_class and len(writer.shapes) > len(reader.shapes) and in_union)


def _unmatched(union: _Union, shapes: list[Shape], retyped: bool) -> Break:
    flow, at = union.pair.flow, shapes[0].branch
    if retyped or at is None:
        text = f"changed type from {type_names(*union.old.shapes)} to {type_names(*union.new.shapes)}"
        return Break(rules.TYPE_CHANGED, text, union.pair.place)
    # One more `anyOf` alternative of a type that clients already get is like one more enum value.
    known = {shape.types for shape in union.old.shapes}
    familiar = all(not shape.is_exclusive and shape.types in known for shape in shapes)
    rule = rules.MAY_BREAK if flow is Flow.RECEIVED and familiar else flow.mismatch
    names = dict.fromkeys(code(each.variant) if each.variant else f"an inline {type_names(each)}" for each in shapes)
    return Break(rule, f"{flow.either('can no longer', 'can now')} be {listing(names)}", at)


def _name(step: Pair | _Match, outer: str, keep: bool) -> str:
    """The full name of a step's value. It starts again at each named schema, since the change was made there."""
    if isinstance(step, _Match):
        return step.new.variant if step.new.variant and step.new.variant == step.old.variant else outer
    own = schema_name(step.new[0].resolved()) if step.new and not keep else ""
    return own or _join(outer, step.member)


def _join(outer: str, member: str) -> str:
    return f"{outer}.{member}" if outer and member and not member.startswith("[") else outer + member
