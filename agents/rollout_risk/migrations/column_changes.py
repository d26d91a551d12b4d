"""What adding or redefining a column makes the database do."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from agents.rollout_risk.migrations.column_types import changes_in_place
from agents.rollout_risk.migrations.operations import Column, Constraint, Kind, Operation
from arbitration.text import code


def column_added(operation: Operation) -> Iterator[Operation]:
    column = operation.column
    if column.computed:
        yield replace(operation, kind=Kind.REWRITE, detail=f"computing {code(operation.name)} for every row")
    elif column.not_null and not column.has_default:
        yield operation
    # A column of nulls satisfies its foreign key without a scan.
    yield from _constraints(operation, column.constraints - (set() if column.has_default else {Constraint.FOREIGN_KEY}))


def column_altered(
    operation: Operation, known: Column | None, dialect: str, proven_not_null: bool
) -> tuple[Column, list[Operation]]:
    """The column afterwards, and the steps to it. A restated column with no known past is returned as it came."""
    new, stated = operation.column, operation.was or Column()
    if operation.restated and (known is None or known.type is None or new.type is None):
        return new, [operation]
    old = known or Column()
    old = replace(old, type=stated.type or old.type, not_null=stated.not_null or old.not_null)
    steps = list(_constraints(operation, new.constraints - old.constraints))
    converts = new.computed and not operation.restated
    if new.type and (converts or not (old.type and changes_in_place(old.type, new.type, dialect))):
        origin = f" from {code(old.type)}" if old.type and old.type != new.type else ""
        doubt = "" if old.type or converts else ", unless that only widens it"
        detail = f"changing {code(operation.name)}{origin} to {code(new.type)}{doubt}"
        steps.append(replace(operation, kind=Kind.REWRITE, detail=detail))
    if new.not_null and not old.not_null and not proven_not_null:
        steps.append(replace(operation, kind=Kind.SET_NOT_NULL))
    if not operation.restated:
        not_null = old.not_null if new.not_null is None else new.not_null
        return replace(old, type=new.type or old.type, not_null=not_null), steps
    before, after = (_stored_name(operation.name, column) for column in (old, new))
    if before != after:
        steps.append(replace(operation, kind=Kind.RENAME_COLUMN, name=before, to=after))
    return new, steps


def _stored_name(name: str, column: Column) -> str:
    return column.stored_as or (f"{name}_id" if column.type == "foreign key" else name)


def _constraints(operation: Operation, added: Iterable[Constraint]) -> Iterator[Operation]:
    return (replace(operation, kind=Kind.ADD_CONSTRAINT, constraint=constraint) for constraint in sorted(added))
