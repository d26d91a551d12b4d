"""Commit statuses on GitLab, where each is a job of some pipeline and so decides whether a request may merge.

A status cannot be allowed to fail or share a job's name, and a passing one turns an empty pipeline into a passing one.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from releaseguard.forges import gitlab_responses as read
from releaseguard.forges.http import Http, Json
from releaseguard.forges.model import ForgeError, NotFound, OwnPipeline, Project, State, Status
from releaseguard.forges.responses import commit_id

WRITING = "the `api` scope and the Developer role"
_BESIDE_A_JOB = " (status)"
_STATES = {State.PENDING: "running", State.SUCCESS: "success", State.FAILURE: "failed", State.ERROR: "failed"}


class Pipeline(NamedTuple):
    id: int
    root: str
    """Its project's part of the API: a fork's pipelines are the fork's."""
    commit: str
    is_merge: bool = False
    """It runs on a merge of the request's head, for merged results or a merge train."""
    ref: str = ""
    status: str = "success"
    is_external: bool = False
    """It was made to hold statuses."""


class _Job(NamedTuple):
    name: str
    state: str
    is_ours: bool
    counts: bool
    """Whether it has a say in the pipeline's result."""


@dataclass
class GitLabStatuses:
    project: Project
    http: Http
    root: str
    _parents: dict[str, list[str]] = field(default_factory=dict)

    async def all(self, sha: str) -> list[Status]:
        path = f"{self.root}/repository/commits/{sha}/statuses"
        found = await self.http.all(path, _status, {"per_page": 100, "all": "true"})
        return [status for status in found if status.description or status.url]  # CI's own jobs have neither.

    async def set(self, sha: str, status: Status) -> None:
        """Post a status, but no verdict from inside the pipeline, where the job's exit status decides.

        A failure there would override `allow_failure`, so a pass could never be taken back.
        """
        own = self.project.pipeline
        if status.is_verdict and own and own.for_request:
            return
        if not status.gates and status.state in (State.PENDING, State.ERROR):
            return
        if own and own.commit == sha:
            await self._join(Pipeline(own.id, self.root, sha), status, "success")
            return
        pipelines = await self._pipelines(sha, status)
        if not pipelines:
            await self._without_pipeline(sha, status)
            return
        deciding, *replaced = pipelines
        if status.is_verdict and own and _is_part_of(own, deciding):
            return
        for pipeline in replaced if status.state is not State.PENDING else ():
            if _our_state(await self._jobs(pipeline, status), status) == "running":
                await self._join(pipeline, status, _STATES[status.state])
        await self._decide(deciding, status)

    async def is_lacking(self, sha: str, status: Status) -> bool:
        """Whether a pipeline decides the merge, and the status has neither passed nor failed in it."""
        pipelines = await self._pipelines(sha, status)
        return bool(pipelines) and _our_state(await self._jobs(pipelines[0], status), status) not in (
            "success",
            "failed",
        )

    async def _decide(self, pipeline: Pipeline, status: Status) -> None:
        state, jobs = _STATES[status.state], await self._jobs(pipeline, status)
        if state == "failed" or any(job.counts and not job.is_ours for job in jobs):
            await self._join(pipeline, status, state)
        elif state == "success":
            if _our_state(jobs, status) in ("failed", "running"):
                await self._join(pipeline, status, "canceled")  # Takes the failure back, and passes nothing.
            raise _no_ci()

    async def _without_pipeline(self, sha: str, status: Status) -> None:
        """Set a status with no pipeline. Only a failure may start one; outside CI then joins it and stays blocked.

        That pipeline is an external one, made after `_pipelines` has waited about seven seconds for a real one.
        """
        if status.state is State.SUCCESS:
            raise _no_ci()
        if status.state is not State.PENDING:
            request = await self.http.get(f"{self.root}/merge_requests/{status.request}", read.request)
            if request.head == sha and not request.from_fork:
                await self._post(self.root, sha, status, {"state": "failed", "ref": request.source_branch})

    async def pipelines_testing(self, number: int, head: str) -> list[Pipeline]:
        """List the pipelines that test this head, in GitLab's order: the first decides the merge."""
        path = f"{self.root}/merge_requests/{number}/pipelines"
        recent = await self.http.get(path, lambda page: [self._pipeline(each) for each in page], {"per_page": 100})
        return [pipeline for pipeline in recent if await self._tests(pipeline, head)]

    async def _pipelines(self, head: str, status: Status) -> list[Pipeline]:
        found = []
        async for _ in self.http.attempts():
            found = await self.pipelines_testing(status.request, head)
            if found or status.state is not State.FAILURE:  # Just after a push, it may still be in the making.
                break
        return found

    def _pipeline(self, answer: Json) -> Pipeline:
        root = f"/projects/{int(answer['project_id'])}" if "project_id" in answer else self.root
        is_merge = answer["ref"].startswith("refs/merge-requests/") and not answer["ref"].endswith("/head")
        state = answer.get("status", "success"), answer.get("source") == "external"
        return Pipeline(int(answer["id"]), root, commit_id(answer["sha"]), is_merge, answer["ref"], *state)

    async def _tests(self, pipeline: Pipeline, head: str) -> bool:
        commit = pipeline.commit
        if pipeline.is_merge and commit not in self._parents:
            try:
                path = f"{pipeline.root}/repository/commits/{commit}"
                self._parents[commit] = await self.http.get(path, lambda answer: list(answer["parent_ids"]))
            except NotFound:  # Nothing keeps an old merge from being pruned.
                self._parents[commit] = []
        return commit == head or head in self._parents.get(commit, ())

    async def _jobs(self, pipeline: Pipeline, status: Status) -> list[_Job]:
        def job(answer: Json) -> _Job | None:
            if answer.get("pipeline_id", pipeline.id) != pipeline.id:
                return None
            name, state = answer["name"].removesuffix(_BESIDE_A_JOB), answer["status"]
            is_ours = name.split("/")[0] == status.name.split("/")[0] and bool(answer.get("description"))
            is_ignored = state == "skipped" or (state == "manual" and answer.get("allow_failure"))
            return _Job(name, state, is_ours, not is_ignored)

        path = f"{pipeline.root}/repository/commits/{pipeline.commit}/statuses"
        return list(filter(None, await self.http.all(path, job, {"per_page": 100})))

    async def _join(self, pipeline: Pipeline, status: Status, state: str) -> None:
        await self._post(pipeline.root, pipeline.commit, status, {"state": state, "pipeline_id": pipeline.id})

    async def _post(self, root: str, sha: str, status: Status, fields: dict[str, object]) -> None:
        body = {"name": status.name, "description": status.description, **fields}
        body |= {"target_url": status.url} if status.url else {}
        try:
            await self._send(f"{root}/statuses/{sha}", body)
        except ForgeError as error:
            if error.status != 400 or "has already been taken" not in str(error):
                raise
            await self._send(f"{root}/statuses/{sha}", body | {"name": status.name + _BESIDE_A_JOB})

    async def _send(self, path: str, body: dict[str, object]) -> None:
        async for _ in self.http.attempts():
            try:
                await self.http.send("POST", path, body, repeatable=True, needs=WRITING)
                return
            except ForgeError as error:
                if body["state"] == "running" and "Cannot transition status" in str(error):
                    return  # It is running already.
                if error.status != 409:  # Another update holds the commit's lock.
                    raise
        raise ForgeError("GitLab kept answering that another update of the status is in progress. Run again.", 409)


def _is_part_of(own: OwnPipeline, pipeline: Pipeline) -> bool:
    if own.parent is None:
        return own.id == pipeline.id
    ref, commit = own.parent
    return ref in ("", pipeline.ref) and commit in ("", pipeline.commit)


def _status(answer: Json) -> Status:
    return read.status(answer | {"name": answer["name"].removesuffix(_BESIDE_A_JOB)})


def _our_state(jobs: list[_Job], status: Status) -> str | None:
    return next((job.state for job in jobs if job.is_ours and job.name == status.name), None)


def _no_ci() -> NotFound:
    return NotFound("On GitLab it would pass for a pipeline, since no CI has run on this commit.")
