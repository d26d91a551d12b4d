"""Stamp's later looks at a request: when its CI ends, when people hold or review it, and some time after a WAIT."""

import asyncio
import uuid
from dataclasses import replace

from arbitration.stamp.ci import ci_in
from arbitration.stamp.judgement import StampVerdict
from arbitration.stamp.live import CheckState
from arbitration.stamp.people import positions
from releaseguard.database.runs import StoredRun
from releaseguard.forges.model import Request
from releaseguard.review.context import RequestContext
from releaseguard.service import flows
from releaseguard.service.job import CI_ENDED
from releaseguard.service.work import Work
from releaseguard.stamp.bundle import read_bundle
from releaseguard.stamp.live.ci import read_ci
from releaseguard.stamp.live.flow import When
from releaseguard.stamp.live.reading import read_request

_MOST_RUNS = 200
_SETTLED = (StampVerdict.APPROVE, StampVerdict.REFUSE, StampVerdict.ESCALATE)


async def queue_commit_requests(work: Work) -> None:
    """Queue a job for each request that stamp has judged at this commit. The events name none that is from a fork."""
    job = work.job
    commit = job.details["commit"]
    runs = await asyncio.to_thread(work.service.runs.latest, _MOST_RUNS, job.forge.value, job.repository, head=commit)
    for number in {run.number for run in runs if run.kind == "stamp"}:
        ended = job.model_copy(update={"kind": CI_ENDED, "number": number, "details": {}, "attempt": 1})
        await asyncio.to_thread(work.service.queue.submit, ended, uuid.uuid4().hex)


async def look_after_ci(work: Work) -> None:
    """Run stamp again if it was waiting and CI has now ended, or if CI has failed under its approval."""
    last, bundle = await _last_stamp(work)
    if not (last and bundle and last.verdict in (StampVerdict.WAIT, StampVerdict.APPROVE)):
        return
    recorded, case = read_bundle(bundle, f"The bundle of run {last.id}")
    async with work.connected() as context:
        live = await context.request()
        if not (live.is_open and live.head == last.head and case.request and case.policy.mode == "policy"):
            return
        now = replace(case.request, ci=await read_ci(context, case.policy, live.head))
        failed, running = (ci_in(state, now, case.policy) for state in (CheckState.FAILURE, CheckState.PENDING))
        if failed or (last.verdict == StampVerdict.WAIT and not running):
            await flows.stamp(work, context, When(recorded.get("approve", When.IF_LABELLED)))


async def look_after_waiting(work: Work, context: RequestContext, live: Request) -> None:
    """Run stamp again, unless a run since has given its answer: asking the model twice could overturn an objection."""
    (last, _), details = await _last_stamp(work), work.job.details
    if live.is_open and not (last and last.head == live.head and last.verdict in _SETTLED):
        # A command asks about one commit. A later one needs the label.
        when = When(details["when"]) if details.get("head", live.head) == live.head else When.IF_LABELLED
        await flows.stamp(work, context, when)


async def positions_changed(work: Work, context: RequestContext, live: Request, *, is_approved: bool) -> bool:
    """Whether holds, reviews or stamp's approval differ from what its last run left.

    Stamp's own reviews are events too, and anyone can write `/hold`. Neither must start a run.
    """
    last, bundle = await _last_stamp(work)
    if not (last and bundle):
        return is_approved
    if is_approved != (last.verdict == StampVerdict.APPROVE):
        return True
    _, case = read_bundle(bundle, f"The bundle of run {last.id}")
    if case.request is None or last.verdict == StampVerdict.DRY_RUN:
        return False  # It was not asked, or failed before it read them. A label or a retry runs it again.
    now = (await read_request(context, case, live, settles=False)).live
    return positions(now, case.policy) != positions(case.request, case.policy)


async def _last_stamp(work: Work) -> tuple[StoredRun | None, str | None]:
    job = work.job
    last = await asyncio.to_thread(work.service.runs.last, job.forge.value, job.repository, job.number, "stamp")
    return last or (None, None)
