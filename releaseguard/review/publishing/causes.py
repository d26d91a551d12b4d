"""What raised a verdict, in a form that can be compared across pushes."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from itertools import takewhile

from arbitration.change import Change, Line
from arbitration.decision import Decision
from arbitration.findings import Finding
from arbitration.paths import extension_of
from arbitration.verdict import UNCHECKED_KINDS, Verdict

_LONGEST_STATEMENT = 100  # Lines.

_MAX_CAUSES = 400  # They are kept in the comment, twice.


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def causes_of(decision: Decision, head: str, altered: Collection[str] = ()) -> dict[str, Verdict]:
    """Fingerprint each finding behind the verdict, and each signal that has no findings.

    The findings in `altered` get one that no acceptance holds.
    """
    causes: dict[str, Verdict] = {}
    # An id may pass to the next finding of its rule and file, once the first is fixed. The title tells them apart.
    # Its later sentences point to other places, whose lines may move.
    titled = {each.stable_id: f"{each.stable_id} {each.title.partition('. ')[0]}" for each in decision.findings()}
    titled |= {name: f"altered {name}" for name in altered}
    for signal in decision.signals:
        if signal.verdict is not Verdict.PROCEED:
            # What went unchecked on one commit says nothing of what goes unchecked on the next.
            unlocated = f"{signal.kind} {signal.detail} {head if signal.kind in UNCHECKED_KINDS else ''}"
            names = [titled.get(name, name) for name in signal.findings] or [unlocated]
            causes |= {fingerprint(signal.verdict, name): signal.verdict for name in names}
    return causes if len(causes) <= _MAX_CAUSES else {fingerprint(*sorted(causes)): decision.verdict}


def unchecked_causes(decision: Decision, head: str) -> Collection[str]:
    """Return the causes that say that something went unchecked."""
    signals = tuple(signal for signal in decision.signals if signal.kind in UNCHECKED_KINDS)
    return causes_of(replace(decision, signals=signals), head)


def rules_of(decision: Decision) -> tuple[str, ...]:
    rules = {finding.stable_id: finding.rule for finding in decision.findings()}
    deciding = [signal for signal in decision.signals if signal.verdict is decision.verdict is not Verdict.PROCEED]
    return tuple(sorted({rules.get(name, signal.kind) for signal in deciding for name in signal.findings or [""]}))


def matched_values_of(decision: Decision) -> dict[str, frozenset[str]]:
    return {name: values for result in decision.results for name, values in result.matched_values.items()}


def altered_findings(decision: Decision, before: Change, held_before: Mapping[str, frozenset[str]]) -> frozenset[str]:
    """The `stable_id` of each finding that holds a new value or, if its rule gives none, stands on a new statement.

    The accepted commit is fetched and compared on each run, so that no credential, or hash of one, is ever stored.
    """
    held = matched_values_of(decision)
    written = cache(lambda path: (_written(decision.change, path), set(_written(before, path).values())))

    def is_altered(finding: Finding) -> bool:
        if values := held.get(finding.stable_id):
            return not values <= held_before.get(finding.stable_id, frozenset())
        if (where := finding.location) is None or where.side == "base":
            return False
        now, accepted = written(where.file)
        return where.line_start in now and now[where.line_start] not in accepted

    return frozenset(finding.stable_id for finding in decision.findings() if is_altered(finding))


def _written(change: Change, path: str) -> dict[int, str]:
    """The statement that begins on each line of a file's hunks, if the change wrote any of it."""
    statements = {}
    for hunk in (hunk for file in change.files if file.path == path for hunk in file.hunks):
        lines = list(hunk.new_lines())
        for index, first in enumerate(lines):
            statement = _statement(lines[index : index + _LONGEST_STATEMENT], path)
            if any(line.changed for line in statement):
                statements[first.number] = " ".join(word for line in statement for word in line.text.split())
    return statements


def _statement(lines: list[Line], path: str) -> list[Line]:
    """The first line and those that continue it: up to the semicolon in SQL, and elsewhere while they are indented."""
    first, *rest = lines
    if extension_of(path) in ("sql", "pgsql", "psql"):
        return lines[: next((index for index, line in enumerate(lines, 1) if ";" in line.text), None)]
    return [first, *takewhile(lambda line: _indent(line) > _indent(first), rest)]


def _indent(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())
