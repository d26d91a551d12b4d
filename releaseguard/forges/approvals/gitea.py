"""Approvals on Gitea and Forgejo."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

from releaseguard.forges.answers import login_of
from releaseguard.forges.approvals.github_style import GitHubStyleApprovals
from releaseguard.forges.approvals.model import Review, Standing, Thread
from releaseguard.forges.github_style import read_comment, read_request
from releaseguard.forges.http import Json
from releaseguard.forges.model import Comment, NotFound

_Place = tuple[str, int, int]
"""A file, with the new and the old line."""
_STALE = "New commits pushed, approval review dismissed automatically"


class _Remark(NamedTuple):
    comment: Comment
    resolved: bool
    stale: bool


class GiteaApprovals(GitHubStyleApprovals):
    approve_event = "APPROVED"  # GitHub's word is accepted too, and leaves the review unsubmitted.
    permission = "the `write:repository` scope, and write access to the repository"

    async def standing(self, number: int) -> Standing:
        return await self._http.get(f"{self._repo}/pulls/{number}", _standing)

    async def threads(self, number: int) -> list[Thread]:
        """Gitea has no thread ids: a conversation is the comments on one line."""
        path = f"{self._repo}/pulls/{number}/reviews"
        threads: dict[_Place, list[_Remark]] = {}
        for review, has_comments, stale in await self._list(path, _commented):
            placed = await self._http.all(f"{path}/{review}/comments", _placed, {}) if has_comments else ()
            for place, comment, resolved in placed:
                threads.setdefault(place, []).append(_Remark(comment, resolved, stale))
        return [_thread(file, remarks) for (file, _, _), remarks in threads.items()]

    async def retargeted_at(self, number: int) -> datetime | None:
        moves = await self._list(f"{self._repo}/issues/{number}/timeline", _retarget)
        return max(filter(None, moves), default=None)

    async def dismissers(self, number: int, reviews: Collection[int]) -> dict[int, str]:
        # A review that its author's next one replaced is marked as dismissed too, with no event.
        events = await self._list(f"{self._repo}/issues/{number}/timeline", _dismissal)
        return {review: actor for review, actor in filter(None, events) if review in reviews}

    async def in_team(self, team: str, login: str) -> bool:
        organisation, _, name = team.partition("/")
        path = f"/orgs/{quote(organisation, safe='')}/teams"
        teams = dict(await self._list(path, lambda t: (t["name"].lower(), int(t["id"]))))
        if name.lower() not in teams:
            return False
        return login in await self._list(f"/teams/{teams[name.lower()]}/members", login_of)

    async def withdraw(self, number: int, review: Review, reason: str) -> None:
        # Dismissing takes an administrator, but anyone may delete their own review.
        with suppress(NotFound):
            await self._http.send("DELETE", f"{self._repo}/pulls/{number}/reviews/{review.id}", needs=self.permission)


def _standing(pull: Json) -> Standing:
    request, draft = read_request(pull), bool(pull.get("draft"))
    # `mergeable` is false for a conflict, but also for a draft, and while Gitea is still checking.
    blocked = request.is_open and not draft and not pull["mergeable"]
    return Standing(request, draft, blocked, settled=not blocked)


def _thread(file: str, remarks: list[_Remark]) -> Thread:
    ordered = sorted(remarks, key=lambda remark: remark.comment.id)
    return Thread(file, ordered[0].resolved, ordered[-1].stale, tuple(remark.comment for remark in ordered))


def _commented(review: Json) -> tuple[int, bool, bool]:
    return int(review["id"]), review["comments_count"] > 0 and review["state"] != "PENDING", bool(review.get("stale"))


def _placed(comment: Json) -> tuple[_Place, Comment, bool]:
    place = comment["path"], comment["position"], comment["original_position"]
    return place, read_comment(comment), bool(comment.get("resolver"))


def _retarget(event: Json) -> datetime | None:
    return datetime.fromisoformat(event["created_at"]) if event["type"] == "change_target_branch" else None


def _dismissal(event: Json) -> tuple[int, str] | None:
    by_hand = event["type"] == "dismiss_review" and not (event.get("body") or "").startswith(_STALE)
    return (int(event["review_id"]), login_of(event.get("user"))) if by_hand else None
