"""Compares two versions of a whole document, operation by operation.

Inlining or extracting a `$ref`, splitting into `allOf`, writing `nullable` for a `null` type, renaming a schema, path
variable or security scheme, and converting from Swagger 2 all leave the document the same.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date

from agents.rollout_risk.openapi import rules
from agents.rollout_risk.openapi.breaks import Break, unfollowed
from agents.rollout_risk.openapi.lifecycle import may_be_retired
from agents.rollout_risk.openapi.nodes import Node
from agents.rollout_risk.openapi.operation_diff import OperationDiff
from agents.rollout_risk.openapi.operations import Operation, operations_of, path_items
from agents.rollout_risk.openapi.schema_diff import SchemaDiff
from arbitration.text import code, count, listing


def spec_breaks(old: Node, new: Node, other_specs: Callable[[], list[Node]], today: date) -> Iterator[Break]:
    """The breaks between two versions of a document. `other_specs` are those that an operation may have moved to."""
    if dangling := unfollowed(old["paths"].resolved(), new["paths"].resolved()):
        yield from (replace(found, text=f"`paths` {found.text}") for found in dangling)
        return
    unread: set[str] = set()
    yield from _unread_paths(old, new, unread)

    current = operations_of(new)
    by_name = {operation.name: operation for operation in current}
    by_key = {operation.key: operation for operation in current}
    by_address = _by_address(current)
    elsewhere: dict[object, Operation] | None = None
    schemas, removed = SchemaDiff(), []
    for operation in operations_of(old):
        successor = by_name.get(operation.name) or by_key.get(operation.key) or _at(operation, by_address)
        if successor is None:
            if elsewhere is None:
                elsewhere = _by_address([each for spec in other_specs() for each in operations_of(spec)])
            successor = _at(operation, elsewhere)
        if successor is not None:
            yield from _moved(operation, successor)
            yield from OperationDiff(operation, successor, schemas, today).breaks()
        elif operation.path not in unread:
            removed.append(operation)
    if removed and not current:
        text = f"The API lost {count(len(removed), 'operation')}: {listing(code(each.name) for each in removed)}"
        yield Break(rules.OPERATION_REMOVED, text, old["paths"])
    else:
        yield from _removals(removed, {operation.path for operation in current}, today)


def _unread_paths(old: Node, new: Node, unread: set[str]) -> Iterator[Break]:
    before = {path: item.resolved() for path, item, _ in path_items(old)}
    for path, item, _ in path_items(new):
        for found in unfollowed(before.get(path), item.resolved()):
            unread.add(path)
            yield replace(found, text=f"{code(path)} {found.text}")


def _by_address(operations: list[Operation]) -> dict[object, Operation]:
    return {address: operation for operation in operations for address in operation.addresses}


def _at(operation: Operation, by_address: dict[object, Operation]) -> Operation | None:
    return next((by_address[address] for address in operation.addresses if address in by_address), None)


def _moved(old: Operation, new: Operation) -> Iterator[Break]:
    # A document that names no base path has not said where it is served.
    if any(old.prefixes) and any(new.prefixes) and set(old.addresses).isdisjoint(new.addresses):
        text = f"The base path moved from {code(old.prefixes[0] or '/')} to {code(new.prefixes[0] or '/')}"
        at = new.node["servers"] or new.item["servers"] or new.root["servers"] or new.root["basePath"]
        yield Break(rules.OPERATION_REMOVED, text, at, cause=text)


def _removals(removed: list[Operation], remaining_paths: set[str], today: date) -> Iterator[Break]:
    """Report removed operations, with those of one path as one finding."""
    groups: dict[tuple[str, bool], list[Operation]] = {}
    for operation in removed:
        groups.setdefault((operation.path, may_be_retired(operation.node, today)), []).append(operation)
    for (path, retired), group in groups.items():
        methods = ", ".join(each.method.upper() for each in group)
        text = f"{code(f'{methods} {path}')} {'was' if len(group) == 1 else 'were'} removed"
        at = group[0].node if path in remaining_paths else group[0].item
        yield Break(rules.RETIRED if retired else rules.OPERATION_REMOVED, text, at, cause=(at.file, text))
