"""What each kind of job does. The forge's live state decides, so doing one twice does no harm."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from arbitration.stamp.people import stance_in
from arbitration.verdict import Verdict
from releaseguard.database.runs import RunState
from releaseguard.forges.approvals.model import ForgeReview
from releaseguard.forges.ci import Queued
from releaseguard.forges.model import Request
from releaseguard.review.context import RequestContext
from releaseguard.review.publishing.record import ACCEPTED_LABEL
from releaseguard.review.publishing.sticky import own_record
from releaseguard.service import flows
from releaseguard.service.commands import HELP, explanation, read_command, reply
from releaseguard.service.job import (
    ABANDONED,
    BRANCH_PIPELINE,
    CHANGED,
    CI_ENDED,
    COMMAND,
    COMMIT_CI,
    DISCUSSED,
    LABELLED,
    PIPELINE,
    QUEUED,
    REVIEWED,
    SLACK,
    TARGET_MOVED,
    WAITED,
)
from releaseguard.service.moved_target import recheck_requests
from releaseguard.service.pipelines import queue_branch_requests, restore_status
from releaseguard.service.recovery import close_interrupted_runs
from releaseguard.service.slack.handler import answer_slack, report_abandoned
from releaseguard.service.slack.routing import Action
from releaseguard.service.waiting import look_after_ci, look_after_waiting, positions_changed, queue_commit_requests
from releaseguard.service.work import Handler, Work
from releaseguard.stamp.live.flow import When
from releaseguard.stamp.live.reading import approvals_by
from releaseguard.stamp.policy import load_rules
from releaseguard.system.errors import ServiceError

_log = logging.getLogger(__name__)


async def _catch_up(work: Work, context: RequestContext, *, analyse: bool) -> None:
    """Bring the verdict and stamp's approval up to date. They share one run of the agents."""
    if not (await context.known_request()).is_open:
        return
    if not await _own_approvals(context):
        if analyse:
            await flows.analyze(work, context)
        if await _invites_stamp(context):
            await flows.stamp(work, context, When.IF_LABELLED)
        return
    # Stamp goes first, since an outdated approval could let a merge through during the analysis.
    failure = None
    try:
        await flows.stamp(work, context, When.IF_LABELLED)
    except ServiceError as error:
        failure = error
    if analyse:
        context.forget()  # Stamp may have waited for minutes, while the target moved.
        await flows.analyze(work, context)
    if failure:
        raise failure


async def _own_approvals(context: RequestContext) -> list[ForgeReview]:
    return approvals_by(await context.forge.login(), await context.approvals.reviews(context.number))


async def _invites_stamp(context: RequestContext) -> bool:
    """Whether the request is up for approval. A repository that does not use stamp never hears from it."""
    opened = await context.open()
    flows.require_git(opened.change)
    policy, labels = load_rules(opened.change, opened.effective).policy, (await context.known_request()).labels
    return policy.mode == "roster" or policy.label.lower() in map(str.lower, labels)


@asynccontextmanager
async def _open_request(work: Work) -> AsyncIterator[tuple[RequestContext, Request]]:
    async with work.connected() as context:
        live = await context.request()
        await close_interrupted_runs(work, context.forge, live)
        yield context, live


async def _changed(work: Work) -> None:
    async with _open_request(work) as (context, _):
        await _catch_up(work, context, analyse=True)


async def _labelled(work: Work) -> None:
    """Analyse only if the accepted label came or went, or a team rule reads labels. Payloads may not say which."""
    async with _open_request(work) as (context, live):
        # On a retry, the comment may be from an attempt that was cut short.
        analyse = work.job.attempt > 1 or ACCEPTED_LABEL in live.labels
        if live.is_open and not analyse:
            record = await own_record(context)
            if record is None:
                analyse = not await _last_proceeded(work, live)
            else:
                analyse = record.head != live.head or record.acceptance is not None
            analyse = analyse or await _rules_read_labels(context)
        await _catch_up(work, context, analyse=analyse)


async def _last_proceeded(work: Work, live: Request) -> bool:
    """Whether our last analysis gave this head PROCEED, which policy may leave without a comment."""
    job = work.job
    last = await asyncio.to_thread(work.service.runs.last, job.forge.value, job.repository, job.number, "analyze")
    run = last[0] if last else None
    return run is not None and (run.state, run.head, run.verdict) == (RunState.DONE, live.head, Verdict.PROCEED)


async def _reviewed(work: Work) -> None:
    """Analyse again if there may be a REVIEW to lift, or to restore. Most approvals are of a PROCEED."""
    async with _open_request(work) as (context, live):
        await _heed_people(work, context, live, analyse=not await _last_proceeded(work, live))


async def _discussed(work: Work) -> None:
    async with _open_request(work) as (context, live):
        await _heed_people(work, context, live, analyse=False)


async def _heed_people(work: Work, context: RequestContext, live: Request, *, analyse: bool) -> None:
    """Run stamp again if a hold or a review has come or gone. On a retry, its last run may be the one that failed."""
    if not live.is_open:
        return
    is_approved = bool(await _own_approvals(context))
    if work.job.attempt > 1 or await positions_changed(work, context, live, is_approved=is_approved):
        await _catch_up(work, context, analyse=analyse)
    elif analyse:
        await flows.analyze(work, context)


async def _queued(work: Work) -> None:
    async with _open_request(work) as (context, live):
        if live.is_open:
            await flows.analyze_queued(work, context, Queued(**work.job.details))


async def _rules_read_labels(context: RequestContext) -> bool:
    effective = (await context.open()).effective
    return effective.outage or any(rule.labels or rule.unless_labels for rule in effective.policy.rules)


async def _waited(work: Work) -> None:
    async with _open_request(work) as (context, live):
        await look_after_waiting(work, context, live)


async def _pipeline(work: Work) -> None:
    await restore_status(work)
    await look_after_ci(work)


async def _command(work: Work) -> None:
    async with _open_request(work) as (context, live):
        comments = await context.forge.comments(context.number)
        comment = next((each for each in comments if str(each.id) == work.job.details["comment"]), None)
        if comment and stance_in(comment.body) is not None:
            await _heed_people(work, context, live, analyse=False)
        if comment is None or (command := read_command(comment.body)) is None:
            _log.info("The forge shows no such command.")
        elif not await context.forge.can_write(comment.author):
            # A reply would let anyone make us write.
            _log.info(
                "A command was ignored: its author has no write access.", extra={"fields": {"by": comment.author}}
            )
        elif command.verb == "rerun":
            await _catch_up(work, context, analyse=True)
        elif command.verb == "stamp":
            await flows.stamp(work, context, When.ALWAYS)
        else:
            text = await explanation(context, command.argument) if command.verb == "explain" else HELP
            await reply(context, comment, text)


async def _abandoned(work: Work) -> None:
    """Withdraw an approval that nobody confirmed, without reading the change, which may be what killed the workers."""
    _log.error("A job was abandoned, since every worker that ran it died.")
    try:
        if work.job.details.get("action") not in (Action.QUALIFY, Action.ROSTER):  # A question changes nothing.
            async with _open_request(work) as (context, live):
                for review in await _own_approvals(context) if live.is_open else ():
                    await context.approvals.withdraw(live.number, review, "The run that had to confirm it failed.")
    finally:
        await report_abandoned(work)


HANDLERS: dict[str, Handler] = {
    CHANGED: _changed,
    LABELLED: _labelled,
    PIPELINE: _pipeline,
    COMMIT_CI: queue_commit_requests,
    CI_ENDED: look_after_ci,
    BRANCH_PIPELINE: queue_branch_requests,
    REVIEWED: _reviewed,
    DISCUSSED: _discussed,
    QUEUED: _queued,
    TARGET_MOVED: recheck_requests,
    WAITED: _waited,
    COMMAND: _command,
    SLACK: answer_slack,
    ABANDONED: _abandoned,
}
