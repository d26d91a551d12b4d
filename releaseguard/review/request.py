"""Analyses one request and publishes the result: the same for the command line, a CI job and the service."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from arbitration.change import Change
from arbitration.policy import FailOn
from arbitration.verdict import Verdict
from releaseguard.forges.descriptors import DESCRIPTORS
from releaseguard.forges.mirror import FetchError
from releaseguard.forges.model import ForgeError, Request
from releaseguard.review.change import OpenedChange
from releaseguard.review.context import RequestContext
from releaseguard.review.publishing.acceptance import check_accepted_label, check_approvals
from releaseguard.review.publishing.causes import altered_findings, matched_values_of
from releaseguard.review.publishing.earlier_run import earlier_run, no_softer_than, was_cut_short
from releaseguard.review.publishing.outcome import ReviewOutcome
from releaseguard.review.publishing.publish import conclude, presentation_for, publish, record_of
from releaseguard.review.publishing.status import CANCEL_GRACE_SEC, CommitStatus, status_name
from releaseguard.review.publishing.sticky import own_record
from releaseguard.system.errors import InputError

_MAX_PASSES = 3


async def review_request(
    context: RequestContext, *, post: bool, fail_on: FailOn | None = None, passes: int = _MAX_PASSES
) -> ReviewOutcome:
    """Review a request, again if it changes meanwhile, up to `passes` times in all. `fail_on` replaces the policy's.

    Raises `ForgeError` if there is no verdict. One that could not be posted comes back with `failure` set.
    """
    live, job = await context.known_request(), context.job
    status = status_for(context, live, (job and job.head) or live.head, fail_on)
    policy = None
    try:
        opened = await context.open()
        assert opened.request
        policy, fail_on = opened.effective.policy, opened.effective.allowing(fail_on)
        status = status_for(context, live, opened.request.head, fail_on or policy.fail_on)
        if post:
            await status.start()
        decision = await opened.analyze(context.pipeline)
        blocks_all = DESCRIPTORS[context.forge.project.kind].status_fails_pipeline
        for_status = policy.fail_on if blocks_all else policy.status_fails_on
        outcome = ReviewOutcome(opened.request, decision, fail_on or policy.fail_on, fail_on or for_status)

        try:
            live = await context.request()
        except ForgeError as error:
            live, outcome = opened.request, replace(outcome, failure=error if post else None)
        if live.head == opened.request.head and _is_outdated(context, opened, live):
            # The head is the same, so our status would replace that of the run for the new target or labels.
            if passes <= 1:
                raise ForgeError(
                    f"The target of request {context.number} keeps changing, or its labels do. Run again later."
                )
            return await review_request(context, post=post, fail_on=fail_on, passes=passes - 1)

        outcome = await _with_acceptance(context, opened, outcome, live)
        cut_short = opened.issue_failed or was_cut_short(decision)
        if cut_short and (earlier := await earlier_run(status, outcome, context.settings)):
            if opened.effective.problem and not fail_on and outcome.fail_on == "never" and earlier.record:
                outcome = replace(outcome, fail_on=earlier.record.fail_on)  # It was lost with the policy.
                status = status_for(context, live, opened.request.head, outcome.fail_on)
            outcome = no_softer_than(earlier, outcome)
        if post:
            outcome = await _post(context, opened, outcome, live, status)
            if _is_current(context, outcome) and passes > 1 and not context.exclusive:
                await _review_again_if_moved(replace(context, job=None), opened, fail_on, passes - 1)
        return outcome
    except BaseException:
        if post:
            if policy is None and fail_on is None:
                status = status_for(context, live, status.sha, await _recorded_fail_on(context))
            await status.abandon()
        raise


async def _recorded_fail_on(context: RequestContext) -> FailOn | None:
    """Return the last run's `fail_on`, on a forge where that decides whether a crash may block the merge."""
    if DESCRIPTORS[context.forge.project.kind].status_fails_pipeline:
        with suppress(ForgeError, TimeoutError):
            async with asyncio.timeout(CANCEL_GRACE_SEC):
                record = await own_record(context)
                return record.fail_on if record else None
    return None


async def _with_acceptance(
    context: RequestContext, opened: OpenedChange, outcome: ReviewOutcome, live: Request
) -> ReviewOutcome:
    """Add the rulings on the label and approvals, and the findings that have changed since the label's commit."""
    policy = opened.effective.policy.acceptance
    outcome = replace(outcome, stale=_moved(outcome.request, live), who_accepts=policy.people)
    present = () if outcome.stale or (context.job and context.job.queued) else outcome.causes
    is_hold = outcome.decision.verdict is Verdict.HOLD
    ruling = await check_accepted_label(context, live, opened.effective, present, is_hold=is_hold)
    outcome = replace(outcome, ruling=ruling)
    if Verdict.REVIEW in outcome.causes.values() and not outcome.stale:
        outcome = replace(outcome, approvals=await check_approvals(context, live, opened.effective, present))
    acceptance, decision = outcome.ruling.acceptance, outcome.decision
    if not acceptance or acceptance.head == outcome.request.head:
        return outcome
    if outcome.causes.keys() & acceptance.causes <= set(outcome.ruling.confirmed):
        return outcome
    held = {}
    try:
        before = await context.fetcher.change(context.forge, replace(outcome.request, head=acceptance.head))
        if any(matched_values_of(decision).values()):
            pipeline = context.pipeline.without_model()
            held = matched_values_of(
                await pipeline.analyze(before, opened.effective, circumstances=opened.circumstances)
            )
    except (FetchError, InputError):  # Then every finding may have changed.
        before = Change(())
    return replace(outcome, altered=altered_findings(decision, before, held))


async def _post(
    context: RequestContext, opened: OpenedChange, outcome: ReviewOutcome, live: Request, status: CommitStatus
) -> ReviewOutcome:
    policy = opened.effective.policy.publishing
    presentation = await presentation_for(context, live, policy.concise_percent)
    outcome = replace(outcome, presentation=presentation, lapsed=opened.lapsed_rules)
    record = record_of(outcome, status)
    if _is_current(context, outcome):
        outcome, record = await publish(context, live, outcome, status, policy)
    return await conclude(status, outcome, record)


def _is_current(context: RequestContext, outcome: ReviewOutcome) -> bool:
    """Whether the outcome is about the request as it stands, and so belongs in its comment."""
    return not (outcome.stale or outcome.failure or (context.job and context.job.queued))


async def _review_again_if_moved(
    context: RequestContext, published: OpenedChange, fail_on: FailOn | None, passes: int
) -> None:
    """Review again after a push during our write, which may have overwritten its result: no write is conditional."""
    with suppress(ForgeError, InputError):
        if _is_outdated(context, published, await context.request()):
            await review_request(context, post=True, fail_on=fail_on, passes=passes)


def status_for(context: RequestContext, request: Request, head: str, fail_on: FailOn | None) -> CommitStatus:
    """Build the commit status for this run. `fail_on` is None until the policy has been read."""
    job, name = context.job, status_name(context.settings.instance)
    commit, url = (job and job.status_commit) or head, (job and job.url) or request.url
    return CommitStatus(context.forge, commit, name, url, context.number, gates=fail_on not in (None, "never"))


def _is_outdated(context: RequestContext, opened: OpenedChange, live: Request) -> bool:
    assert opened.request
    return _moved(opened.request, live) or opened.rules_differ(live, context.clock())


def _moved(before: Request, now: Request) -> bool:
    return (before.head, before.target_branch) != (now.head, now.target_branch)
