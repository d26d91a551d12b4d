"""Declared owners from the target branch, and recent authors from history. It never affects the verdict."""

from dataclasses import dataclass

from agents.evidence import Evidence
from agents.evidence.history import History, HistoryUnavailable
from agents.ownership.codeowners import find_codeowners
from agents.ownership.recent_authors import impact_zones, suggest
from arbitration.change import Change, FileStatus
from arbitration.findings import WHOLE_CHANGE, AgentName, AgentResult, AgentStatus, Unexamined
from arbitration.metadata.ownership import Ownership
from arbitration.paths import PathKind, classify
from arbitration.text import count

MAX_HISTORY_FILES = 50


@dataclass(frozen=True)
class OwnershipAgent:
    name: str = AgentName.OWNERSHIP

    async def analyze(self, change: Change, evidence: Evidence) -> AgentResult:
        declared = find_codeowners(evidence.target)
        owners: dict[str, list[str]] = {file.path: [] for file in change.files}
        if declared:
            for file in change.files:
                # Moving a file out of a team's folder is that team's business too.
                moved_from = declared.owners_of(file.base_path) if file.status is FileStatus.RENAMED else []
                owners[file.path] = list(dict.fromkeys(declared.owners_of(file.path) + moved_from))
        metadata = Ownership(owners=owners, suggested_reviewers=[], impact_zones=[], hidden_dependency_hints=[])
        if change.revisions is None:
            return AgentResult(self.name, AgentStatus.SKIPPED, "A patch has no owners or history.", metadata=metadata)

        paths = _paths_with_history(change)
        days = evidence.policy.ownership.lookback_days
        history = History(change.revisions)
        bound = None
        try:
            if commits := history.recent_commits(paths[:MAX_HISTORY_FILES], days):
                seed = change.revisions.head or ""
                metadata["suggested_reviewers"] = suggest(commits, history.change_authors(), days, seed)
                metadata["impact_zones"] = impact_zones(commits, days)
            if len(paths) > MAX_HISTORY_FILES:
                bound = f"Recent authors come from the {MAX_HISTORY_FILES} most changed files."
        except HistoryUnavailable as reason:
            if declared is None:
                return AgentResult(self.name, AgentStatus.SKIPPED, str(reason), metadata=metadata)
            bound = f"Recent authors are unknown. {reason}"

        declared_count = count(len({owner for names in owners.values() for owner in names}), "declared owner")
        summary = f"{declared_count}, {count(len(metadata['suggested_reviewers']), 'recent author')}."
        unexamined = (Unexamined(WHOLE_CHANGE, bound, needed=False),) if bound else ()
        return AgentResult(self.name, summary=summary, unexamined=unexamined, metadata=metadata)


def _paths_with_history(change: Change) -> list[str]:
    """Most changed first. Everyone touches lockfiles and changelogs, so they count only when nothing else changed."""
    files = [file for file in change.files if file.status is not FileStatus.ADDED]
    files.sort(key=lambda file: -(file.additions + file.deletions))
    shared = (PathKind.LOCKFILE, PathKind.GENERATED, PathKind.DOCS)
    return [file.base_path for file in [file for file in files if classify(file.path) not in shared] or files]
