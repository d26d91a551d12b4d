"""Opening a project's forge together with its approvals. They share one connection, and so one throttle."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from releaseguard.forges.approvals.gitea import GiteaApprovals
from releaseguard.forges.approvals.github import GitHubApprovals
from releaseguard.forges.approvals.gitlab import GitLabApprovals
from releaseguard.forges.approvals.model import Approvals
from releaseguard.forges.connection import ADAPTERS, open_http
from releaseguard.forges.http import Http, Limits
from releaseguard.forges.model import Kind, Project
from releaseguard.forges.protocol import Forge

_APPROVALS: dict[Kind, Callable[[Project, Http], Approvals]] = {
    Kind.GITHUB: GitHubApprovals,
    Kind.GITLAB: GitLabApprovals,
    Kind.GITEA: GiteaApprovals,
}


@asynccontextmanager
async def connect_approvals(project: Project, limits: Limits | None = None) -> AsyncIterator[tuple[Forge, Approvals]]:
    async with open_http(project, limits) as http:
        yield ADAPTERS[project.kind](project, http), _APPROVALS[project.kind](project, http)
