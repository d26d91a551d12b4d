"""Rules about the sequence of migrations itself."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from agents.rollout_risk.migrations.changes import MigrationChange, does_the_same
from agents.rollout_risk.migrations.files import Touched
from agents.rollout_risk.migrations.lineage import Entry
from agents.rollout_risk.migrations.operations import Kind, Operation
from agents.rollout_risk.migrations.recognise import Framework
from agents.rollout_risk.rule import Hit, rule
from arbitration.findings import Severity
from arbitration.paths import name_of
from arbitration.text import code, count, listing

_MOST_EDITS_LISTED = 3
_PREAMBLE = re.compile(r"\s*($|#|--|//)|(import|from|require|use|using) ")
_KEEP_CHECKSUMS = (Framework.FLYWAY, Framework.PRISMA)


def _edits(change: MigrationChange) -> Iterator[tuple[Touched, Entry, Entry]]:
    for touched in change.edited:
        if touched.old and touched.new and touched.old.place.framework is not Framework.SCRIPT:
            yield touched, touched.old, touched.new


def _does_otherwise(old: Entry, new: Entry) -> bool:
    before, after = old.migration.fingerprint, new.migration.fingerprint
    if new.place.framework is Framework.LIST:  # Its runner's statements may change.
        return bool(_schema_steps(old) - _schema_steps(new))
    if new.place.grows:
        return not set(before) <= set(after)
    return (
        before != after if new.place.framework in _KEEP_CHECKSUMS else not does_the_same(old.migration, new.migration)
    )


def _schema_steps(entry: Entry) -> Counter[Operation]:
    steps = (each for each in entry.migration.operations if each.kind not in (Kind.DELETE_ROWS, Kind.UPDATE_ROWS))
    return Counter(replace(each, conditional=False) for each in steps if each.table)


def _first_changed_line(touched: Touched) -> int:
    added = min(touched.file.added_lines(), key=lambda line: bool(_PREAMBLE.match(line.text)), default=None)
    return added.number if added else next((max(hunk.new_start, 1) for hunk in touched.file.hunks), 1)


def _label(entry: Entry) -> str:
    """The file's name, or its folder's where every file has the same."""
    return code(entry.path.removeprefix(f"{entry.place.folder}/"))


@rule(
    "migration-edited",
    "migration",
    Severity.HIGH,
    reason="Databases that have run this migration never see an edit, and run it again under a new name. "
    "They drift apart from new ones.",
    remedy="Restore the file, and make the change in a new migration.",
)
def edited(change: MigrationChange) -> Iterator[Hit]:
    hits = []
    for touched, old, new in _edits(change):
        is_renamed = old.migration.revision != new.migration.revision and new.place.is_in_sequence
        if is_renamed and not new.migration.syntax_errors:
            hits.append(Hit(new.path, 1, f"Merged migration {_label(old)} now has another name or number"))
        elif _does_otherwise(old, new) and not new.migration.syntax_errors:
            title, does = "Changes what an already merged migration does", frozenset({str(new.migration.fingerprint)})
            hits.append(Hit(new.path, _first_changed_line(touched), title, matched_values=does))
    if len(hits) > _MOST_EDITS_LISTED:
        hits = [replace(hits[0], title=f"Changes {len(hits)} already merged migrations, starting with this one")]
    yield from hits


@rule(
    "migration-checksum-changed",
    "migration",
    Severity.LOW,
    reason="The statements are the same, but Flyway and Prisma notice that the checksum of the file differs.",
    remedy="Restore the file, or update the stored checksum in each database, as `flyway repair` does.",
)
def checksum_changed(change: MigrationChange) -> Iterator[Hit]:
    for touched, old, new in _edits(change):
        keeps_checksum = new.place.framework in _KEEP_CHECKSUMS
        if keeps_checksum and touched.file.hunks and old.migration.fingerprint == new.migration.fingerprint:
            yield Hit(new.path, _first_changed_line(touched), f"Reformats a merged {new.place.framework} migration")


@rule(
    "migration-removed",
    "migration",
    Severity.HIGH,
    reason="Databases that have run it keep its changes while new ones lack them, and many tools refuse to go on.",
    remedy="Keep the file, and undo its changes in a new migration.",
)
def removed(change: MigrationChange) -> Iterator[Hit]:
    if gone := change.removed:
        title = f"Deletes {count(len(gone), 'merged migration')}: {listing(map(_label, gone))}"
        yield Hit(gone[0].path, 1, title, side="base")


@rule(
    "migration-two-heads",
    "migration",
    Severity.HIGH,
    reason="Once merged, two migrations claim the same place in the sequence, and the tool refuses to run them.",
    remedy="Rebase, then renumber this migration or make it follow the other one. Or add a merge migration.",
)
def two_heads(change: MigrationChange) -> Iterator[Hit]:
    for fork in change.forks:
        lead = "Has the same version as" if fork.shares_version else "Leaves two heads: this migration and"
        where = ", which the target branch has gained" if fork.rival.path in change.gained_by_target else ""
        title = f"{lead} {_label(fork.rival)}{where}"
        yield Hit(fork.added.path, fork.added.migration.link_line, title, name_of(fork.rival.path))


@rule(
    "migration-missing-parent",
    "migration",
    Severity.HIGH,
    reason="The tool cannot put the migrations in order, and refuses to run any of them.",
    remedy="Commit the missing migration, or make this one follow the latest on the target branch.",
)
def missing_parent(change: MigrationChange) -> Iterator[Hit]:
    for entry, names in change.missing_parents.items():
        title = f"Follows {listing(map(code, names))}, which neither the change nor the target branch has"
        yield Hit(entry.path, entry.migration.link_line, title, " ".join(names))


@rule(
    "migration-unparsable",
    "migration",
    Severity.HIGH,
    reason="A migration that does not parse stops every new database from being set up.",
    remedy="Correct the syntax at the line shown.",
)
def unparsable(change: MigrationChange) -> Iterator[Hit]:
    for touched in change.edited:
        if touched.old and touched.new and not touched.old.migration.syntax_errors:
            for error in touched.new.migration.syntax_errors[:1]:
                yield Hit(touched.new.path, error.line, f"No longer parses: {error.reason}")


RULES = (edited, checksum_changed, removed, two_heads, missing_parent, unparsable)
