"""What the queue stores."""

from pydantic import BaseModel, ConfigDict

from releaseguard.settings.model import ForgeKind

JOB_FORMAT = "1"
"""Only a process with the same value takes a job. A new field with a default needs no new value."""

CHANGED = "changed"
"""The request was opened, pushed to or retargeted."""
LABELLED = "labelled"
COMMAND = "command"
"""A `/releaseguard` comment."""
PIPELINE = "pipeline"
"""A pipeline of the request started or moved on."""
BRANCH_PIPELINE = "branch-pipeline"
"""The same for a branch, whose requests have yet to be found. Its number is 0."""
REVIEWED = "reviewed"
"""Someone approved or objected, or a review was taken back."""
DISCUSSED = "discussed"
"""A comment, thread or reaction may have placed or lifted a hold."""
QUEUED = "queued"
"""The request got a commit in a merge queue."""
TARGET_MOVED = "target-moved"
"""A branch gained commits. Its number is 0."""
COMMIT_CI = "commit-ci"
"""A check ended on a commit, whose requests have yet to be found. Its number is 0."""
CI_ENDED = "ci-ended"
"""A check ended on the request's head."""
WAITED = "waited"
"""Stamp's second look, some time after a WAIT."""
SLACK = "slack"
ABANDONED = "abandoned"
"""Clears up after a job that was given up, and has its details."""
# These act on the live state alone, so a later one does all that an earlier one would have.
_COVERED_BY = {CHANGED: {CHANGED}, LABELLED: {CHANGED, LABELLED}, PIPELINE: {CHANGED, PIPELINE}}
_COVERED_BY |= {REVIEWED: {CHANGED, REVIEWED}, CI_ENDED: {CI_ENDED}, DISCUSSED: {CHANGED, DISCUSSED}}


class Job(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: str
    """Names its handler."""
    forge: ForgeKind
    repository: str
    number: int
    details: dict[str, str] = {}
    attempt: int = 1

    @property
    def request(self) -> str:
        """A key for the job's request. Jobs that share it run one at a time."""
        # Rechecks take a while, and must not hold up the other jobs that have no number.
        return f"{self.forge}:{self.repository.lower()}#{'targets' if self.kind == TARGET_MOVED else self.number}"

    @property
    def is_scheduled(self) -> bool:
        """Whether it waits for a date, such as the end of a freeze, and so is no backlog."""
        return "scheduled" in self.details and self.attempt == 1

    def is_covered_by(self, other: "Job") -> bool:
        if self.kind == TARGET_MOVED:
            return (other.request, other.details) == (self.request, self.details)
        return other.request == self.request and other.kind in _COVERED_BY.get(self.kind, ())
