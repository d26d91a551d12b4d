"""Reading what the forges' answers share."""

import re
from collections.abc import AsyncIterator
from datetime import datetime

from releaseguard.forges.http import Json
from releaseguard.forges.model import Listing, Request


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def commit_id(text: str) -> str:
    """Checked, because it reaches git's command line."""
    if not re.fullmatch(r"[0-9a-f]{7,64}", text):
        raise ValueError(text)
    return text


def login_of(user: Json) -> str:
    """Empty for an account that was deleted."""
    return str((user or {}).get("login") or (user or {}).get("username") or "")


async def merged_since(
    pages: AsyncIterator[tuple[list[Request], bool]], since: datetime | None, max_pages: int
) -> Listing[Request]:
    """From pages of closed requests, most recently updated first."""
    found: dict[int, Request] = {}  # One that is updated while we read appears on two pages.
    async for page, more in pages:
        found |= {r.number: r for r in page if r.merged_at and (since is None or r.merged_at >= since)}
        passed = since is not None and any(r.updated_at and r.updated_at < since for r in page)
        max_pages -= 1
        if passed or max_pages <= 0:
            return Listing(list(found.values()), complete=passed or not more)
    return Listing(list(found.values()), complete=True)
