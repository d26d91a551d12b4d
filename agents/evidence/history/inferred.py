"""Which changes caused a bug, inferred by blaming the lines that later fixes changed (the SZZ method)."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import pygit2

from agents.evidence.history.blame import blame, touched_lines
from agents.evidence.history.git import HistoryUnavailable
from agents.evidence.history.messages import is_correction
from agents.evidence.history.mining import Differ, load_commit
from agents.evidence.history.outcomes import CommitOutcome
from agents.evidence.history.queries import MAX_CO_CHANGE_FILES, USUAL_DAYS, History
from agents.evidence.history.records import SECONDS_PER_DAY, Commit, Landing
from arbitration.change import Content, FileChange, FileStatus
from arbitration.paths import PathKind, classify
from arbitration.risk.features import code_lines, is_configuration, is_source

_MAX_FILES = 5
"""A fix that edits more is a rework, most of whose lines were never wrong."""
_HORIZON_SEC = USUAL_DAYS * SECONDS_PER_DAY
_AT_ONCE = 4


class Inferred(NamedTuple):
    causes: dict[str, CommitOutcome]
    unread: int
    """Fixes that could not be blamed, since the clone lacks some contents."""


class _Fix(NamedTuple):
    commit: Commit
    position: int
    """Of its landing, counted from the oldest."""
    stop: str | None
    """Where the branch stood before the oldest change that it may blame."""


def infer_causes(history: History, landings: Sequence[Landing], wanted: Collection[str], diff: Differ) -> Inferred:
    """Find the `wanted` commits and merges that a fix among the `landings`, which are newest first, points to.

    A fix points to each commit that last changed one of its lines, and landed in the year before.
    """
    ordered = landings[::-1]
    positions = {commit.sha: n for n, landing in enumerate(ordered) for commit in landing.commits}
    pending, unread = [], 0
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for fix in _fixes(ordered, wanted):
            try:
                commit = load_commit(history.repository, fix.commit.sha)
                files = diff(history.repository, commit.parents[0].tree, commit.tree)
            except (KeyError, pygit2.GitError, HistoryUnavailable):
                unread += 1
                continue
            unread += any(file.content is Content.MISSING for file in files)
            before = replace(history.revisions, base=str(commit.parent_ids[0]))
            lines = _suspect_lines(files)
            pending.append((fix, [pool.submit(blame, before, path, lines[path], fix.stop) for path in lines]))
    causes: dict[str, CommitOutcome] = {}
    for fix, blames in pending:
        try:
            blamed = [sha for each in blames for sha in each.result() if sha in positions]
        except HistoryUnavailable:
            unread += 1
            continue
        for cause in sorted(blamed):
            landing = ordered[positions[cause]]
            # A bug that was fixed inside the same merge never reached the branch.
            if positions[cause] < fix.position and fix.commit.time - landing.time <= _HORIZON_SEC:
                for sha in filter(wanted.__contains__, (cause, landing.sha)):
                    causes.setdefault(sha, CommitOutcome(fix.commit.sha, fix.commit.time, reverted=False))
    return Inferred(causes, unread)


def _fixes(oldest_first: Sequence[Landing], wanted: Collection[str]) -> Iterator[_Fix]:
    """Yield the fixes to files that a wanted change touched in the year before. Blame is too slow to try them all."""
    touched: dict[str, int] = {}
    start = 0
    for position, landing in enumerate(oldest_first):
        since = landing.time - _HORIZON_SEC
        while oldest_first[start].time < since:
            start += 1
        for commit in reversed(landing.commits):
            if times := [touched[path] for path in commit.paths if path in touched and touched[path] >= since]:
                touched |= dict.fromkeys(commit.arrivals, max(times))  # They may be those files, renamed.
                if _is_fix(commit):
                    yield _Fix(commit, position, oldest_first[start].parent)
        for commit in landing.commits:
            if landing.sha in wanted or commit.sha in wanted:
                touched |= dict.fromkeys(commit.paths, landing.time)


def _is_fix(commit: Commit) -> bool:
    """Reverts are left to the named labels, and a bot's "fix(deps)" fixes nothing."""
    if commit.is_revert or commit.author.is_bot or len(commit.paths) > MAX_CO_CHANGE_FILES:
        return False
    return commit.is_fix or is_correction(commit.subject)


def _suspect_lines(files: Sequence[FileChange]) -> dict[str, set[int]]:
    """The code that a fix removed or, if it only adds, the lines above. Configuration counts if no source changed."""
    settings = [file for file in files if is_configuration(file) and classify(file.path) is not PathKind.MANIFEST]
    fixed = list(filter(is_source, files)) or settings
    edited = [file for file in fixed if file.status in (FileStatus.MODIFIED, FileStatus.RENAMED)]
    if len(edited) > _MAX_FILES:
        return {}
    removed = {
        file.base_path: lines
        for file in edited
        if (lines := {line.number for line in file.removed_lines() if code_lines([f"-{line.text}"], "-")})
    }
    adding = (file for file in edited if any(code_lines(hunk.lines, "+") for hunk in file.hunks))
    return removed or {file.base_path: lines for file in adding if (lines := touched_lines(file))}
