"""Jobs that wait in a queue during a deploy, and that the new workers could not run."""

import re
from collections.abc import Iterable

from agents.rollout_risk.api_breaks import Found, api_rule, deduplicate_and_cap
from agents.rollout_risk.rule import Detector
from agents.rollout_risk.scan import Scan
from arbitration.change import FileStatus
from arbitration.findings import Severity
from arbitration.paths import extension_of

REMOVED = api_rule(
    "job-removed",
    Severity.HIGH,
    reason="Queued, scheduled and retried jobs carry the old name. Workers that do not know it drop or fail them.",
    remedy="Stop enqueuing it and mark it deprecated, then remove it in a later release. Keep the old name on a move.",
)
ARGUMENTS_CHANGED = api_rule(
    "job-arguments-changed",
    Severity.HIGH,
    reason="Jobs that are already queued, or that old processes still add, have the old arguments and will fail.",
    remedy="Give a new argument a default, and keep accepting an old one until the queue has drained.",
)
_SIGNS = {"py": re.compile(r"@(?:\w++\.)*+(shared_|periodic_)?task\b"), "rb": re.compile(r"\bdef perform\b")}


def may_define_jobs(path: str, text: str) -> bool:
    sign = _SIGNS.get(extension_of(path))
    return sign is not None and sign.search(text) is not None


def _breaks(scan: Scan) -> Iterable[Found]:
    concerned = False
    for file in scan.change.files:
        if file.status is not FileStatus.ADDED and extension_of(file.base_path) in _SIGNS:
            text = scan.evidence.old_text(file)
            concerned |= may_define_jobs(file.base_path, text or "")
            if text is None and any(may_define_jobs(file.path, "\n".join(hunk.lines)) for hunk in file.hunks):
                scan.disclose(file.path, "Its queued jobs were not compared, which takes the whole file.")
    if not concerned:
        return ()
    from agents.rollout_risk.jobs.changes import job_breaks

    return deduplicate_and_cap(job_breaks(scan))


DETECTOR = Detector("jobs", _breaks, (REMOVED, ARGUMENTS_CHANGED))
