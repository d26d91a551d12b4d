"""What each kind of job does."""

from releaseguard.forges.connection import connect
from releaseguard.publishing.review import review_request
from releaseguard.render.json_report import render_json
from releaseguard.service.job import CHANGED, LABELLED
from releaseguard.service.work import Handler, Work


async def _changed(work: Work) -> None:
    async with connect(work.project) as forge:
        live = await forge.request(work.job.number)
        if not live.is_open:
            return
        async with work.recorded("analyze", live.head) as result:
            outcome = await review_request(forge, live.number, work.service.settings.forges, work.pipeline, post=True)
            result.head, result.verdict = outcome.request.head, outcome.decision.verdict.value
            result.evidence = render_json(outcome.decision, outcome.as_json())
            if outcome.failure:
                raise outcome.failure


HANDLERS: dict[str, Handler] = {CHANGED: _changed, LABELLED: _changed}
