"""Tries a team's own rules on the diff. They see every changed file, tests and fixtures too."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from agents.rollout_risk.rule import Detector, Hit, Rule
from agents.rollout_risk.scan import Scan
from arbitration.change import Content, FileChange, FileStatus, Line
from arbitration.findings import WHOLE_CHANGE
from arbitration.paths.globs import matches_any
from arbitration.team_rules import UNKNOWN_CONDITION, Candidate, TeamRule, line_matcher
from arbitration.text import code, listing

REMEDY = "Change the request so that the rule no longer applies, or have a maintainer accept it."
_INCOMPLETE = (Content.TOO_LARGE, Content.MISSING, Content.CUT_OFF)
_SEARCH_SEC = 10
"""Of processor time for one pattern. A search is linear, but a huge pattern on a huge diff is still slow."""


def detector_for(candidate: Candidate) -> Detector[Scan]:
    team = candidate.rule
    rule = Rule(team.id, "team_rule", team.severity, why(team), REMEDY, partial(_check, candidate))
    return Detector(team.id, lambda scan: [scan], (rule,))


def why(rule: TeamRule) -> str:
    return f"The policy asks for {rule.verdict} when {rule.conditions}."


def _check(candidate: Candidate, scan: Scan) -> list[Hit]:
    hits = list(_hits(candidate.rule, scan))
    if not (hits and candidate.unknown):
        return hits
    rule, unknown = candidate.rule, listing(map(code, candidate.unknown), 4)
    doubt = f"{UNKNOWN_CONDITION} {unknown} of the team rule {code(rule.id)}, which may give {rule.verdict}."
    # A request has an answer, which the token was not shown.
    (scan.could_not_read if scan.change.forge else scan.disclose)(WHOLE_CHANGE, doubt)
    return []


def _hits(rule: TeamRule, scan: Scan) -> Iterator[Hit]:
    if any(_matching_path(rule.unless_changed or (), file) for file in scan.change.files):
        return
    files = [file for file in scan.change.files if _matching_path(rule.paths or ("**",), file)]
    if not (rule.added or rule.removed):
        yield from _on_files(rule, files, scan)
        return
    for file in files:
        if file.content in _INCOMPLETE:
            scan.could_not_read(file.path, f"The team rule {code(rule.id)} needs all of its changed lines.")
    added = _search(rule, rule.added, ((file, file.added_lines()) for file in files), scan)
    removed = _search(rule, rule.removed, ((file, file.removed_lines()) for file in files), scan)
    if rule.removed and not removed:
        return
    for path, lines in (added if rule.added else removed).items():
        # The line may hold a secret, so it is not quoted.
        texts = frozenset(f"{number} {text}" for number, text in enumerate(sorted(line.text.strip() for line in lines)))
        yield Hit(path, lines[0].number, _sentence(rule), side="head" if rule.added else "base", matched_values=texts)


def _on_files(rule: TeamRule, files: list[FileChange], scan: Scan) -> Iterator[Hit]:
    """Yield one hit for all the files, or one for each group that an override treats differently."""
    groups = defaultdict(list)
    for file in files:
        groups[scan.evidence.policy.rollout_risk.override_for(rule.id, file.path)].append(file)
    for first, *others in groups.values():
        added, removed = next(first.added_lines(), None), next(first.removed_lines(), None)
        line, is_gone = added or removed, first.status is FileStatus.DELETED or bool(removed and not added)
        title = _sentence(rule)
        if rule.paths and not matches_any(rule.paths, first.path):
            title += f" (moved from {code(first.base_path)})"
        if rule.paths and others:
            title += f" (also {listing((code(file.path) for file in others), 2)})"
        edits = frozenset(_digest(file, scan) for file in (first, *others))
        yield Hit(
            first.path, line.number if line else 1, title, side="base" if is_gone else "head", matched_values=edits
        )


def _search(
    rule: TeamRule, pattern: str | None, files: Iterable[tuple[FileChange, Iterable[Line]]], scan: Scan
) -> dict[str, list[Line]]:
    found: dict[str, list[Line]] = defaultdict(list)
    if pattern is None:
        return found
    matches, deadline = line_matcher(pattern), time.process_time() + _SEARCH_SEC
    for file, lines in files:
        for line in lines:
            if time.process_time() > deadline:
                scan.could_not_read(
                    file.path, f"The pattern of the team rule {code(rule.id)} is too slow. Simplify it."
                )
                return found
            if matches(line.text):
                found[file.path].append(line)
    return found


def _matching_path(patterns: Iterable[str], file: FileChange) -> bool:
    paths = (file.path,) if file.status is FileStatus.COPIED else file.paths
    return any(matches_any(patterns, path) for path in paths)


def _sentence(rule: TeamRule) -> str:
    return " ".join(rule.reason.split()).removesuffix(".")


def _digest(file: FileChange, scan: Scan) -> str:
    """Stand for what the change does to a file, so that accepting one edit does not accept the next."""
    edits = [line for hunk in file.hunks for line in hunk.lines if line[0] != " "]
    blob = None if file.content is Content.TEXT else scan.evidence.head.id_of(file.path)
    return hashlib.sha256(ascii((file.paths, file.status, file.new_mode, edits, blob)).encode()).hexdigest()
