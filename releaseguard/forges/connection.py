"""Opening a project's forge."""

import os
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache

import httpx2

from releaseguard import __version__
from releaseguard.forges.gitea import Gitea
from releaseguard.forges.github import GitHub
from releaseguard.forges.gitlab import GitLab
from releaseguard.forges.http import Http, Limits
from releaseguard.forges.model import Kind, Project
from releaseguard.forges.protocol import Forge

ADAPTERS: dict[Kind, Callable[[Project, Http], Forge]] = {Kind.GITHUB: GitHub, Kind.GITLAB: GitLab, Kind.GITEA: Gitea}


@asynccontextmanager
async def connect(project: Project, limits: Limits | None = None) -> AsyncIterator[Forge]:
    async with open_http(project, limits) as http:
        yield ADAPTERS[project.kind](project, http)


@asynccontextmanager
async def open_http(project: Project, limits: Limits | None = None) -> AsyncIterator[Http]:
    headers = {"User-Agent": f"ReleaseGuard/{__version__}", "Accept": "application/json", **_credentials(project)}
    trust = _trusted_authorities(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    async with httpx2.AsyncClient(headers=headers, timeout=None, verify=trust) as client:
        yield Http(client, project, limits or Limits())


@cache
def _trusted_authorities(*_variables: str | None) -> ssl.SSLContext:
    """Reading them costs as much as twenty calls, and the service connects several times for each job."""
    return httpx2.create_ssl_context()


def _credentials(project: Project) -> dict[str, str]:
    if project.token is None:
        return {}
    if project.kind is Kind.GITLAB:
        return {"JOB-TOKEN" if project.is_job_token else "PRIVATE-TOKEN": project.token}
    return {"Authorization": f"Bearer {project.token}"}
