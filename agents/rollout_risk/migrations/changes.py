"""Sorts the changed migrations into sequences, and works out what the change does to each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from agents.rollout_risk.migrations.files import Touched, touched_migrations
from agents.rollout_risk.migrations.lineage import Entry, Fork, forks, in_order
from agents.rollout_risk.migrations.operations import Constraint, Kind, Migration, Operation
from agents.rollout_risk.migrations.parents import missing_parents
from agents.rollout_risk.migrations.readers.sql_statements import has_placeholder
from agents.rollout_risk.migrations.recognise import Framework
from agents.rollout_risk.migrations.schema import Effect, Schema
from agents.rollout_risk.migrations.sequence import Sequence
from agents.rollout_risk.migrations.transactions import Refusal, left_open, refusals
from agents.rollout_risk.migrations.usage import Usage, usage_of_drops
from agents.rollout_risk.scan import Scan
from arbitration.paths import folder_of
from arbitration.text import code, listing, words

_NO_DIFFERENCE = re.compile(r"[ _]?if[ _]?(not[ _]?)?exists| concurrently|[\"'`]", re.IGNORECASE)
_NEED_HISTORY = (Kind.DROP_CONSTRAINT, Kind.DROP_INDEX, Kind.REPLACE_CONSTRAINTS)


@dataclass
class MigrationChange:
    """What the change does to one sequence of migrations."""

    effects: dict[Entry, list[Effect]] = field(default_factory=lambda: defaultdict(list))
    """On tables that existed before the change."""
    edited: list[Touched] = field(default_factory=list)
    removed: list[Entry] = field(default_factory=list)
    forks: list[Fork] = field(default_factory=list)
    gained_by_target: set[str] = field(default_factory=set)
    missing_parents: dict[Entry, list[str]] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    left_open: dict[Entry, Operation] = field(default_factory=dict)
    usage: dict[Operation, Usage] = field(default_factory=dict)
    """Of the tables and columns that it drops, where the code shows."""


def migration_changes(scan: Scan) -> Iterator[MigrationChange]:
    for sequence, files in touched_migrations(scan):
        change = MigrationChange(edited=[file for file in files if file.old and file.new])
        added = [file.new for file in files if file.new and not file.old]
        deleted = [file.old for file in files if file.old and not file.new]
        squashes = _squashes(scan, sequence, added, deleted)
        to_run = [entry for entry in added if entry not in squashes]
        if to_run:
            _add_new_effects(change, sequence, to_run)
        for file in change.edited:
            _add_edit_effects(change, sequence, file)
        introduced = {file.new: _introduced(file) for file in files if file.new and file.new not in squashes}
        _forget_replaced(change, [operation for each in introduced.values() for operation in each])
        change.refusals = list(refusals(scan, sequence, introduced))
        change.left_open = dict(left_open(scan, files))
        certain = [effect.operation for each in change.effects.values() for effect in each if effect.certain]
        change.usage = usage_of_drops(scan, sequence, certain)
        if deleted:
            change.removed = _removed(scan, sequence, deleted, [file.new for file in files if file.new])
        _add_forks(change, scan, sequence, files)
        for file in files:
            if file.new and file.new not in squashes:
                _declare_gaps(scan, file, file.new, change.effects[file.new])
        yield change


def _introduced(file: Touched) -> list[Operation]:
    """The operations that the file has gained. Of several alike, the last ones are the new ones."""
    assert file.new
    merged, gained = Counter(file.old.migration.operations if file.old else ()), []
    for operation in file.new.migration.operations:
        merged[operation] -= 1
        if merged[operation] < 0:
            gained.append(operation)
    return gained


def _forget_replaced(change: MigrationChange, operations: list[Operation]) -> None:
    """A view or a unique key is not lost if the change makes another in its place, or drops what it was on."""
    for effects in change.effects.values():
        effects[:] = [effect for effect in effects if not any(_replaces(each, effect.operation) for each in operations)]


def _replaces(step: Operation, lost: Operation) -> bool:
    if lost.kind is Kind.DROP_VIEW:
        made = step.to if step.kind is Kind.RENAME_TABLE else step.table
        return (
            step.kind in (Kind.CREATE_VIEW, Kind.CREATE_TABLE, Kind.RENAME_TABLE) and made.lower() == lost.table.lower()
        )
    if lost.kind is not Kind.DROP_UNIQUE:
        return False
    if step.kind is Kind.ADD_CONSTRAINT and step.name and step.name.lower() == lost.name.lower():
        return step.keeps_unique
    # A Django model and its table go by different names.
    tables = step.table.lower(), lost.table.lower()
    if lost.table and tables[0] != tables[1] and not max(tables, key=len).endswith("_" + min(tables, key=len)):
        return False
    if step.kind is Kind.DROP_COLUMN:
        return step.name in lost.columns or (not lost.columns and step.name.lower() in lost.name.lower())
    if step.kind in (Kind.ADD_COLUMN, Kind.ALTER_COLUMN):
        return not step.column.constraints.isdisjoint((Constraint.UNIQUE, Constraint.PRIMARY_KEY))
    if step.kind is Kind.REPLACE_CONSTRAINTS:
        return step.keeps_unique and any(set(group.split(", ")) & set(lost.columns) for group in step.covers)
    return step.kind is Kind.DROP_TABLE or (step.kind in (Kind.ADD_CONSTRAINT, Kind.REWRITE) and step.keeps_unique)


def _created(entries: list[Entry]) -> set[str]:
    operations = (operation for entry in entries for operation in entry.migration.operations)
    return {operation.table.lower() for operation in operations if operation.kind is Kind.CREATE_TABLE}


def _squashes(scan: Scan, sequence: Sequence, added: list[Entry], deleted: list[Entry]) -> list[Entry]:
    """The added Django squashes, skipped where the originals ran. One that replaces what never existed is none."""
    claimed = [entry for entry in added if entry.migration.replaces]
    if not claimed or scan.evidence.patch_only:
        return claimed
    others = (*sequence.entries(scan.evidence.base), *deleted, *(entry for entry in added if entry not in claimed))
    known = {name for entry in others for name in (entry.migration.revision, *entry.migration.replaces)}
    return [entry for entry in claimed if known.issuperset(entry.migration.replaces)]


def _add_new_effects(change: MigrationChange, sequence: Sequence, added: list[Entry]) -> None:
    def effects(schema: Schema) -> list[tuple[Entry, Effect]]:
        return [
            (entry, effect)
            for entry in in_order(added)
            for _, effect in schema.replay(entry.migration.operations, entry.migration.dialect)
        ]

    # Earlier migrations are read only if something may touch a table of theirs.
    may_exist = any(
        operation.conditional or operation.kind in _NEED_HISTORY
        for entry in added
        for operation in entry.migration.operations
    )
    if may_exist or effects(Schema()):
        for entry, effect in effects(sequence.schema()):
            is_reset = not entry.place.is_in_sequence and effect.operation.conditional and not effect.certain
            if not is_reset and not _is_runners(entry, effect):
                change.effects[entry].append(effect)


def _is_runners(entry: Entry, effect: Effect) -> bool:
    """Whether a step in a list of migrations belongs to the code that runs them, and that keeps their record."""
    table = effect.operation.table
    is_record = has_placeholder(table) or not {"migration", "migrations", "version"}.isdisjoint(words(table))
    return entry.place.framework is Framework.LIST and is_record


def _add_edit_effects(change: MigrationChange, sequence: Sequence, file: Touched) -> None:
    assert file.old and file.new
    old, new = file.old.migration, file.new.migration
    introduced = Counter(map(_result, new.operations)) - Counter(map(_result, old.operations))
    if introduced and file.new.place.grows:
        schema = sequence.schema()
        if not file.old.place.is_in_sequence:
            list(schema.replay(old.operations, old.dialect))
            schema.settle()
        effects = (effect for _, effect in schema.replay(_introduced(file), new.dialect))
        change.effects[file.new] += (effect for effect in effects if not _is_runners(file.new, effect))
    elif introduced and not does_the_same(old, new):
        # A step whose table's name is now worked out at run time is the step that it was.
        merged = {_result(replace(each, table="")) for each in old.operations}
        for each in new.operations:
            if has_placeholder(each.table) and _result(replace(each, table="")) in merged:
                del introduced[_result(each)]
        for cause, effect in sequence.schema(before=file.old.path).replay(new.operations, new.dialect):
            if _result(cause) in introduced and (effect.certain or file.new.place.framework is not Framework.SCRIPT):
                change.effects[file.new].append(effect)


def _removed(scan: Scan, sequence: Sequence, deleted: list[Entry], written: list[Entry]) -> list[Entry]:
    """The deleted migrations, except those squashed, and those that a schema file has taken over."""
    evidence, place = scan.evidence, deleted[0].place
    dumps = {f"{folder_of(place.folder)}/{name}".lstrip("/") for name in ("schema.rb", "structure.sql")}
    if place.framework is Framework.RAILS and not any(file.path in dumps for file in scan.change.files):
        return []
    if place.framework is Framework.LARAVEL and any(
        re.search(r"schema/\w+-schema\.", file.path) for file in scan.change.files
    ):
        return []
    if _created(deleted) & _created(written):
        return []
    standing = (*sequence.entries(evidence.base), *written) if place.framework is Framework.DJANGO else ()
    replaced = {name for entry in standing for name in entry.migration.replaces}
    return [
        entry
        for entry in deleted
        if entry.place.is_in_sequence
        and entry.migration.revision not in replaced
        and (entry.migration.fingerprint or not entry.place.grows)
    ]


def _add_forks(change: MigrationChange, scan: Scan, sequence: Sequence, files: list[Touched]) -> None:
    evidence, revisions = scan.evidence, scan.change.revisions
    changed = [file.new for file in files if file.new and file.new.place.is_in_sequence]
    if not changed:
        return
    target = sequence.outline(evidence.target)
    gone = {entry.path for file in files for entry in (file.old, file.new) if entry}
    merged = [*(entry for entry in target if entry.path not in gone), *changed]
    if any(entry.migration.syntax_errors for entry in merged):
        return  # Its links are unknown, and it is reported on its own.
    change.missing_parents = {} if revisions is None else missing_parents(evidence, files, merged)
    change.forks = [
        fork for fork in forks(changed, merged, target) if fork.shares_version or not change.missing_parents
    ]
    if revisions is None:
        change.forks = [fork for fork in change.forks if fork.shares_version or _are_siblings(fork)]
    change.gained_by_target = {entry.path for entry in target if entry.path not in evidence.base}


def _are_siblings(fork: Fork) -> bool:
    return bool(fork.added.migration.parents) and fork.added.migration.parents == fork.rival.migration.parents


def does_the_same(old: Migration, new: Migration) -> bool:
    """Whether an edit changes no operation. `IF EXISTS` and `CONCURRENTLY` leave the result the same."""
    return list(map(_result, old.fingerprint)) == list(map(_result, new.fingerprint))


def _result(step: object) -> object:
    if isinstance(step, Operation):
        return replace(step, conditional=False, online=False, concurrent=False)
    step = " ".join(step) if isinstance(step, tuple) else step
    return _NO_DIFFERENCE.sub("", step) if isinstance(step, str) else step


def _contents(migration: Migration) -> object:
    return migration.fingerprint, len(migration.unread), len(migration.syntax_errors)


def _declare_gaps(scan: Scan, file: Touched, entry: Entry, effects: list[Effect]) -> None:
    migration, old = entry.migration, file.old.migration if file.old else None
    if old and _contents(old) == _contents(migration):
        return
    # A file that used to parse gets a finding instead.
    is_reported = old is not None and not old.syntax_errors
    unread = migration.unread
    if old and (entry.place.grows or does_the_same(old, migration)):
        unread = unread[len(old.unread) :]
    for gap in (*unread, *(() if is_reported else migration.syntax_errors))[:1]:
        scan.could_not_read(entry.path, f"At line {gap.line}, {gap.reason}.")
    for gap in migration.opaque[:1]:
        scan.disclose(entry.path, f"Line {gap.line} runs {gap.reason}, whose effect on rows was not judged.")
    unknown = [effect.operation for effect in effects if effect.operation.kind is Kind.ALTER_COLUMN]
    if unknown:
        names = listing(code(f"{operation.table}.{operation.name}") for operation in unknown)
        declare = scan.disclose if scan.evidence.patch_only else scan.could_not_read
        declare(entry.path, f"No earlier definition of {names} was found, so the change to it was not judged.")
