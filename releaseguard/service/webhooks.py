"""Answering a delivery: verify, read, admit, store, and only then acknowledge."""

import asyncio
import hashlib
import json
import logging
from dataclasses import asdict
from urllib.parse import parse_qs

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from arbitration.stamp.people import stance_in
from releaseguard.database.connection import DatabaseError
from releaseguard.forges.descriptors import DESCRIPTORS
from releaseguard.forges.locate import project_on
from releaseguard.forges.webhooks import Event, Headers, Payload
from releaseguard.service.commands import read_command
from releaseguard.service.job import (
    BRANCH_PIPELINE,
    CHANGED,
    COMMAND,
    COMMIT_CI,
    DISCUSSED,
    LABELLED,
    PIPELINE,
    QUEUED,
    REVIEWED,
    TARGET_MOVED,
    Job,
)
from releaseguard.service.work import Service
from releaseguard.settings.model import ForgeKind
from releaseguard.stamp.live.ci import is_our_status
from releaseguard.stamp.live.reading import has_our_marker
from releaseguard.system.errors import InputError

_log = logging.getLogger(__name__)
MAX_BODY_BYTES = 5 * 2**20
_READ_SEC = 10
_LONGEST_NAME = 500
_LARGEST_NUMBER = 10**12
# GitLab's first two stay the same across its retries.
_DELIVERY_HEADERS = ("webhook-id", "idempotency-key", "x-gitlab-event-uuid", "x-gitea-delivery", "x-github-delivery")


class Unqueued(Exception):
    """A delivery that leads to no job."""

    def __init__(self, status: int, result: str, reason: str) -> None:
        self.status, self.result, self.reason = status, result, reason


async def receive(service: Service, forge: ForgeKind, request: Request) -> JSONResponse:
    job, reason = None, None
    with service.metrics.acknowledgement.time():
        try:
            body = await _verified_body(forge, request, service.settings.secret)
            job = _admitted_job(service, forge, request, body)
            is_new = await run_in_threadpool(service.queue.submit, job, _delivery(job, request, body))
            status, result = (202, "queued") if is_new else (200, "duplicate")
        except Unqueued as unqueued:
            status, result, reason = unqueued.status, unqueued.result, unqueued.reason
        except DatabaseError as error:
            _log.error("%s", error)
            status, result, reason = 503, "unavailable", "the database is down; deliver this again"
    service.metrics.deliveries.labels(forge, result).inc()
    fields = {"source": forge, "status": status, "result": result, "reason": reason, "request": job and job.request}
    _log.log(logging.INFO if status < 300 else logging.WARNING, "A delivery was answered.", extra={"fields": fields})
    return JSONResponse({"result": result} | ({"reason": reason} if reason else {}), status)


async def limited_body(request: Request) -> bytes:
    too_large = Unqueued(413, "rejected", f"the body is over {MAX_BODY_BYTES // 2**20} MiB")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_READ_SEC):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Unqueued(408, "rejected", "the body did not arrive") from None
    return bytes(body)


async def _verified_body(forge: ForgeKind, request: Request, secret: str) -> bytes:
    body = await limited_body(request)
    if not DESCRIPTORS[forge].is_genuine(request.headers, body, secret.encode(errors="surrogateescape")):
        raise Unqueued(401, "rejected", "the signature is missing or wrong; give the webhook RG_WEBHOOK_SECRET")
    return body


def _admitted_job(service: Service, forge: ForgeKind, request: Request, body: bytes) -> Job:
    try:
        # A form is what GitHub sends unless told otherwise.
        payload = json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
        job = job_for(forge, request.headers, payload)
    except (ValueError, KeyError, RecursionError):
        raise Unqueued(400, "rejected", f"the body is not a {forge.label} event") from None
    if job is None:
        raise Unqueued(200, "ignored", "nothing is done on this event")
    if refusal := service.settings.refusal(forge, job.repository):
        raise Unqueued(200, "ignored", refusal)
    try:
        project_on(service.settings, forge, job.repository if len(job.repository) <= _LONGEST_NAME else "")
    except InputError:
        raise Unqueued(400, "rejected", "the repository's name is malformed") from None
    return job


def job_for(forge: ForgeKind, headers: Headers, payload: Payload) -> Job | None:
    """Return the job that an event calls for, or None if we ignore it. Raises `ValueError` if it is malformed."""
    try:
        event = DESCRIPTORS[forge].read_event(headers, payload)
        if event is None or has_our_marker(event.comment):
            return None
        if event.kind == "commented" and not read_command(event.comment):
            event = event._replace(kind="discussed")
        if event.kind == "discussed" and not _may_concern_a_hold(event):
            return None
        if event.labels and all(label.startswith("risk/") for label in event.labels):  # A run must not start another.
            return None
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError from error
    if event.commit is not None:
        ended = Job(
            kind=COMMIT_CI, forge=forge, repository=event.repository, number=0, details={"commit": event.commit}
        )
        return None if is_our_status(event.check) else ended
    if event.branch is not None:
        kind = TARGET_MOVED if event.kind == "target-moved" else BRANCH_PIPELINE
        return Job(kind=kind, forge=forge, repository=event.repository, number=0, details={"branch": event.branch})
    kinds = {"changed": CHANGED, "labelled": LABELLED, "commented": COMMAND, "pipeline": PIPELINE}
    kind = (kinds | {"reviewed": REVIEWED, "discussed": DISCUSSED, "queued": QUEUED})[event.kind]
    is_number = type(event.number) is int and 0 < event.number < _LARGEST_NUMBER
    if not is_number or (kind == COMMAND and type(event.comment_id) is not int):
        raise ValueError
    details = {"comment": str(event.comment_id)} if kind == COMMAND else {}
    details |= asdict(event.queued) if event.queued else {}
    return Job(kind=kind, forge=forge, repository=event.repository, number=event.number, details=details)


def _may_concern_a_hold(event: Event) -> bool:
    return event.other_texts is None or any(stance_in(text) is not None for text in (event.comment, *event.other_texts))


def _delivery(job: Job, request: Request, body: bytes) -> str:
    if job.kind == COMMAND:
        return f"comment {job.details['comment']}"
    return next(filter(None, map(request.headers.get, _DELIVERY_HEADERS)), None) or hashlib.sha256(body).hexdigest()
