"""What a token says that it may do. Only GitLab's access tokens and GitHub's classic ones tell."""

from contextlib import suppress

from releaseguard.forges.connection import open_http
from releaseguard.forges.http import Limits
from releaseguard.forges.model import ForgeError, Kind, Project


async def token_scopes(project: Project, limits: Limits) -> set[str] | None:
    """None if the forge does not say."""
    async with open_http(project, limits) as http:
        with suppress(ForgeError):
            if project.kind is Kind.GITLAB:
                return await http.get("/personal_access_tokens/self", lambda token: set(map(str, token["scopes"])))
            if project.kind is Kind.GITHUB:
                listed = (await http.send("GET", "/user")).headers.get("x-oauth-scopes")
                return None if listed is None else set(listed.replace(",", " ").split())
    return None
