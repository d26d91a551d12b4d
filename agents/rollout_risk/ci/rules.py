"""Rules for CI, each written once for every forge."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from agents.rollout_risk.ci import github, gitlab
from agents.rollout_risk.ci.aspects import Aspect
from agents.rollout_risk.ci.checks import narrowed, weakened
from agents.rollout_risk.ci.permissions import granted
from agents.rollout_risk.ci.tasks import tasks
from agents.rollout_risk.resources.hits import Found, gains, group_hits
from agents.rollout_risk.resources.reading import Declarations
from agents.rollout_risk.resources.resource import Resource, Trait
from agents.rollout_risk.rule import Detector, Hit, rule
from agents.rollout_risk.scan import Scan
from agents.rollout_risk.weakened_checks.files import is_settings_file
from arbitration.findings import Severity
from arbitration.text import listing


def pipelines(scan: Scan) -> Iterator[Declarations]:
    change = Declarations(scan)
    for file in scan.change.files:
        change.add(file, (github.READER,))
    gitlab.add_pipelines(change)
    yield change
    yield tasks(scan)


def _newly_pasted(change: Declarations, kind: Aspect) -> Found:
    """A line of script that only moved to another job is not new."""
    before, after = (
        Counter((t.what, t.part) for job in jobs for t in job.having(kind)) for jobs in (change.before, change.after)
    )
    more = after - before
    return ((pair.after, [t for t in pair.gained(kind) if more[t.what, t.part]]) for pair in change.pairs)


@rule(
    "ci-permissions-widened",
    "ci",
    Severity.HIGH,
    reason="Every action and script in the job can use its credentials to change code, releases or cloud resources.",
    remedy="Start from `permissions: {}`, and grant each scope only to a small job that needs it.",
)
def permissions_widened(change: Declarations) -> Iterator[Hit]:
    yield from group_hits(change, ((job, wide) for job, wide, _ in granted(change)), "{what} granted to {who}")
    bounded = (p for p in change.pairs if p.before and all(t.what != github.WRITE_ALL for t in p.before.traits))
    unbounded = ((pair.after, pair.lost(Aspect.RESTRICTED)) for pair in bounded)
    yield from group_hits(change, unbounded, "{what} removed, leaving the repository's defaults to {who}", "base")


@rule(
    "ci-permissions-listed",
    "ci",
    Severity.LOW,
    reason="A job that is new, or had the repository's defaults, now lists write access of its own.",
    remedy="Check that the job needs each scope.",
)
def permissions_listed(change: Declarations) -> Iterator[Hit]:
    return group_hits(change, ((job, modest) for job, _, modest in granted(change)), "{what} listed for {who}")


@rule(
    "ci-script-injection",
    "ci",
    Severity.HIGH,
    reason="An outsider chooses this text, and it becomes part of a script that runs with the job's secrets.",
    remedy="Pass it in an environment variable, quote that variable, and keep it out of `eval` and `sh -c`.",
)
def script_injection(change: Declarations) -> Iterator[Hit]:
    return group_hits(change, _newly_pasted(change, Aspect.INJECTION), "Untrusted {what} reaches a script in {who}")


@rule(
    "ci-input-in-script",
    "ci",
    Severity.MEDIUM,
    reason="The input becomes part of the script, so a caller that passes on someone else's text lets them run code.",
    remedy="Pass it in an environment variable, and quote that variable.",
)
def input_in_script(change: Declarations) -> Iterator[Hit]:
    return group_hits(change, _newly_pasted(change, Aspect.INPUT), "{what} pasted into a script in {who}")


@rule(
    "ci-untrusted-checkout",
    "ci",
    Severity.HIGH,
    reason="The job has the repository's secrets, and building or testing a fork's code hands them to its author.",
    remedy="Run their code under `pull_request`, without secrets, and pass results to the trusted job as an artifact.",
)
def untrusted_checkout(change: Declarations) -> Iterator[Hit]:
    return gains(change, Aspect.CHECKOUT, "A pull request's own code is checked out by {who}, under {what}")


@rule(
    "ci-check-removed",
    "ci",
    Severity.HIGH,
    reason="What this check caught can now be merged unnoticed, starting with this change.",
    remedy="Keep the check, or add its replacement in the same change.",
)
def check_removed(change: Declarations) -> Iterator[Hit]:
    removed = ((job, checks) for job, checks, _ in weakened(change.pairs))
    yield from group_hits(change, removed, "Check no longer run by {who}: {what}", "base")
    ungated = ((p.after, p.lost(Aspect.GATE)) for p in change.pairs if p.after and p.after.having(Aspect.CHECK))
    yield from group_hits(change, ungated, "Checks no longer run on pull requests: {who}", "base")


@rule(
    "ci-check-may-fail",
    "ci",
    Severity.HIGH,
    reason="The pipeline stays green when this check fails, so its failures go unread.",
    remedy="Keep the check enforced, and fix what makes it fail.",
)
def check_may_fail(change: Declarations) -> Iterator[Hit]:
    forgiven = ((job, checks) for job, _, checks in weakened(change.pairs))
    return group_hits(change, forgiven, "Check now allowed to fail in {who}: {what}")


@rule(
    "ci-check-narrowed",
    "weakened_checks",
    Severity.HIGH,
    reason="The check is still listed, but covers less or no longer runs, so it stays green on what it used to catch.",
    remedy="Run the check as before, and fix what makes it fail.",
)
def check_narrowed(change: Declarations) -> Iterator[Hit]:
    head = change.scan.evidence.head

    def exists(path: str) -> bool:
        """A command may run in any folder."""
        return head.id_of(path) is not None or any(f"/{path}/" in f"/{each}/" for each in head.paths)

    def is_set(pattern: str) -> bool:
        return any(re.search(pattern, head.text(path) or "") for path in head.files_in("") if is_settings_file(path))

    certain: list[tuple[Resource, list[Trait]]] = []
    doubtful: list[tuple[Resource, list[Trait]]] = []
    for job, run, found in narrowed(change.pairs, exists):
        if not (ways := [way for way in found if not (way.unless and is_set(way.unless))]):
            continue
        trait = replace(run, what=f"{run.what} by {listing(way.phrase for way in ways)}")
        (certain if any(way.is_certain for way in ways) else doubtful).append((job, [trait]))
    title = "Check narrowed in {who}: {what}"
    yield from group_hits(change, certain, title)
    yield from (replace(hit, severity=Severity.MEDIUM) for hit in group_hits(change, doubtful, title))


@rule(
    "ci-unparsable",
    "ci",
    Severity.HIGH,
    reason="The forge cannot start this pipeline, so none of its checks run.",
    remedy="Correct the syntax at the line shown.",
)
def unparsable(change: Declarations) -> Iterator[Hit]:
    return iter(change.broken)


DETECTOR = Detector(
    "ci",
    pipelines,
    (
        permissions_widened,
        permissions_listed,
        script_injection,
        input_in_script,
        untrusted_checkout,
        check_removed,
        check_may_fail,
        check_narrowed,
        unparsable,
    ),
)
