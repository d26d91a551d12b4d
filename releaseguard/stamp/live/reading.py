"""Reading what the forge says about a request into what the gates judge."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from arbitration.stamp import live
from arbitration.stamp.case import StampCase
from arbitration.stamp.live import LiveRequest, Person, ReviewState, same_login
from releaseguard.forges.approvals.model import ForgeReview, RequestState, Thread
from releaseguard.forges.gitlab_responses import TOKEN_USER
from releaseguard.forges.model import Comment, Denied, NotFound, Request
from releaseguard.review.context import RequestContext
from releaseguard.review.publishing.acceptance import has_bot_name, is_bot
from releaseguard.stamp.live.ci import CHECK_STATES, read_ci
from releaseguard.stamp.live.marker import ApprovalMarker

_SETTLING_SEC = (0.5, 1, 2, 4, 8)
_COMMENTS_WITH_REACTIONS = 20
"""Each costs a call."""
_MAX_TEAMS = 10
_TEAM = re.compile(r"@(\w[\w.-]*(?:/\w[\w.-]*)+)|(\w[\w.-]*)")
_EARLIER_STAMPS = ("stamp[bot]", "stamphog[bot]")
_OUR_MARKER = re.compile(r"^<!-- releaseguard[^\n]* -->\s*\Z", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Reading:
    request: Request
    live: LiveRequest
    ours: list[ForgeReview]
    """The standing approvals of the token's account."""
    overruled: list[tuple[ForgeReview, str]]
    """Its approvals that someone else dismissed, and who."""
    starts_jobs: bool
    comments: list[Comment] | None = None
    """All of them, ours too, if the mode needs them."""


def approvals_by(login: str | None, reviews: list[ForgeReview]) -> list[ForgeReview]:
    return [r for r in reviews if r.stance is ReviewState.APPROVED and same_login(r.author, login or "")]


async def read_request(context: RequestContext, case: StampCase, known: Request, *, settles: bool = True) -> Reading:
    """Read what the policy's mode needs about the request that was `known` when its change was opened.

    The head is read last, so that a push during the other reads shows.
    """
    reviews = await context.approvals.reviews(context.number)
    login = await context.forge.login() or ""
    ours = approvals_by(login, reviews)
    dismissed = [r for r in reviews if r.stance is ReviewState.DISMISSED and same_login(r.author, login)]
    overruled = await _overruled(context, dismissed)
    if case.policy.mode != "policy":
        standing = await context.approvals.standing(context.number)
        return Reading(standing.request, _state(context, standing), ours, overruled, standing.starts_jobs)

    everything = await context.forge.comments(context.number)
    comments = [c for c in everything if not await _is_ours(context, c)]
    theirs = await _as_given(context, known, [review for review in reviews if review not in (*ours, *dismissed)])
    others = tuple([await _review(context, review) for review in theirs])
    has_no_threads = known.line_comments == 0 and not theirs
    threads = [] if has_no_threads else await context.approvals.threads(context.number)
    remarks, reactions = await _remarks(context, comments, threads), await _reactions(context, comments)
    checks, teams = await _checks(context, case, known.head), await _teams(context, case, known.author)
    ci, unread = await _ci(context, case, known.head)
    standing = await context.approvals.standing(context.number)
    if settles and not standing.settled:  # After a push, or a move of the target, the forge is still at work.
        await _wait_until_settled(context)
        return await read_request(context, case, known, settles=False)
    if has_no_threads and standing.request.line_comments != 0:
        return await read_request(context, case, replace(known, line_comments=None), settles=settles)
    whole = replace(_state(context, standing), reviews=others, remarks=remarks, reactions=reactions, checks=checks)
    markers = filter(None, (ApprovalMarker.found_in(review.body) for review in ours))
    is_approved = any(marker.head == known.head for marker in markers)
    whole = replace(whole, author_teams=teams, ci=ci, unread=unread, is_approved_by_us=is_approved)
    return Reading(standing.request, whole, ours, overruled, standing.starts_jobs, everything)


async def _ci(
    context: RequestContext, case: StampCase, head: str
) -> tuple[tuple[live.LiveCheck, ...], tuple[str, ...]]:
    """Return the CI results or, since unknown is not green, what to report as unread."""
    try:
        return await read_ci(context, case.policy, head), ()
    except (Denied, NotFound):
        return (), ("the CI results. Let the token read the commit's statuses and checks, or set `stamp.ci.ignore`",)


async def _as_given(context: RequestContext, request: Request, reviews: list[ForgeReview]) -> list[ForgeReview]:
    """Clear the commit of each approval that the forge moved to the head, as it was given for one no longer named."""
    current = [review for review in reviews if (review.stance, review.head) == (ReviewState.APPROVED, request.head)]
    since = await context.approvals.head_arrived_at(request) if current else None
    moved = [review for review in current if since and (review.at is None or review.at < since)]
    return [replace(review, head=None) if review in moved else review for review in reviews]


async def _overruled(context: RequestContext, dismissed: list[ForgeReview]) -> list[tuple[ForgeReview, str]]:
    approvals = {review.id: review for review in dismissed}
    actors = await context.approvals.dismissers(context.number, approvals.keys()) if approvals else {}
    return [(approvals[each], who) for each, who in actors.items() if not same_login(who, await context.account())]


async def _wait_until_settled(context: RequestContext) -> None:
    for pause in _SETTLING_SEC:
        await context.sleep(pause)
        if (await context.approvals.standing(context.number)).settled:
            return


def _state(context: RequestContext, standing: RequestState) -> LiveRequest:
    request = standing.request
    return LiveRequest(
        repository=context.forge.project.path,
        number=context.number,
        url=request.url,
        title=request.title,
        description=request.description,
        author=Person(request.author, bool(request.author_is_bot) or has_bot_name(request.author)),
        head=request.head,
        target_branch=request.target_branch,
        is_open=request.is_open,
        is_merged=request.merged_at is not None,
        is_draft=standing.draft,
        has_conflicts=standing.conflicts,
        labels=request.labels,
        read_at=context.clock(),
        updated_at=request.updated_at.timestamp() if request.updated_at else 0,
        # Not the token's account, which may be a person's, whose objections count. Its approvals are left out instead.
        own_logins=(*context.forge.ci_logins, *context.settings.bot_logins, *_EARLIER_STAMPS),
    )


def _is_app(login: str) -> bool:
    """Whether an account is surely no person. Only then is its objection passed over."""
    return login.endswith("[bot]") or TOKEN_USER.fullmatch(login) is not None


def has_our_marker(text: str) -> bool:
    return _OUR_MARKER.search(text) is not None


async def _is_ours(context: RequestContext, comment: Comment) -> bool:
    return same_login(comment.author, await context.forge.login() or "") and has_our_marker(comment.body)


async def _person(context: RequestContext, login: str) -> Person:
    if not login or _is_app(login):
        return Person(login, is_bot=bool(login))
    if login not in context.writers:
        try:
            context.writers[login] = await context.forge.can_write(login)
        except Denied:
            context.writers[login] = None
    return Person(login, is_maintainer=context.writers[login])


async def _review(context: RequestContext, review: ForgeReview) -> live.LiveReview:
    author, at = await _person(context, review.author), review.at.timestamp() if review.at else 0
    if review.stance is ReviewState.APPROVED and author.is_maintainer:
        author = replace(author, is_bot=await is_bot(context, author.login))
    return live.LiveReview(author, review.stance, review.head, review.body, at)


async def _remarks(context: RequestContext, comments: list[Comment], threads: list[Thread]) -> tuple[live.Remark, ...]:
    async def remark(comment: Comment) -> live.Remark:
        return live.Remark(await _person(context, comment.author), comment.body, comment.updated_at.timestamp())

    # Keyed by whether it is on a line, as well as by id: GitHub numbers the two kinds apart.
    remarks = {(False, comment.id): await remark(comment) for comment in comments}
    for thread in threads:
        for comment in thread.comments:
            if not await _is_ours(context, comment):
                # On GitLab, a thread that is on no line is also listed among the comments.
                remarks[bool(thread.path), comment.id] = replace(
                    await remark(comment), path=thread.path or None, resolved=thread.resolved, outdated=thread.outdated
                )
    return tuple(sorted(remarks.values(), key=lambda each: each.at))


async def _reactions(context: RequestContext, comments: list[Comment]) -> tuple[live.Reaction, ...]:
    found = []
    for comment_id in (None, *(comment.id for comment in comments[-_COMMENTS_WITH_REACTIONS:])):
        for reaction in await context.approvals.reactions(context.number, comment_id):
            if reaction.emoji in tuple(live.Emoji):
                author, emoji = await _person(context, reaction.author), live.Emoji(reaction.emoji)
                found.append(live.Reaction(author, emoji, reaction.at.timestamp(), comment_id is not None))
    return tuple(found)


async def _checks(context: RequestContext, case: StampCase, head: str) -> tuple[live.LiveCheck, ...]:
    bypass = case.policy.migrations
    return tuple(
        live.LiveCheck(c.name, CHECK_STATES.get(c.state, live.CheckState.FAILURE), c.source, head, c.summary)
        for c in (await context.approvals.checks(head, bypass.check) if bypass.trusted_sources else ())
    )


async def _teams(context: RequestContext, case: StampCase, author: str) -> tuple[str, ...]:
    """The owning teams that the forge says the author is in. A bare name is a team of the project's organisation."""
    organisation = context.forge.project.path.partition("/")[0]
    owners = sorted({owner for owners in case.owners.values() for owner in owners})
    found = []
    for team in [match for owner in owners if (match := _TEAM.fullmatch(owner))][:_MAX_TEAMS]:
        with suppress(Denied, NotFound):  # Most tokens may not see teams. Then the author owns nothing.
            if await context.approvals.in_team(team[1] or f"{organisation}/{team[2]}", author):
                found.append(team[0])
    return tuple(found)
