"""The two ways in which a person lets a risk pass, the label and an approval: whether each counts, and for what."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from agents.evidence.history.records import Person
from arbitration.policy import AcceptancePolicy
from arbitration.stamp.live import ReviewState, same_login
from arbitration.text import code
from releaseguard.forges.approvals.model import APPROVAL_MARK, ForgeReview
from releaseguard.forges.model import Denied, ForgeError, Labelling, NotFound, Request
from releaseguard.review.context import RequestContext
from releaseguard.review.publishing.record import ACCEPTED_LABEL, Acceptance, Posted, last_posted, trusted_authors
from releaseguard.review.publishing.status import is_sealed
from releaseguard.settings.model import EffectivePolicy

_OUR_NAMES = ("releaseguard", "release-guard", "stamp", "stamphog")
_MOST_APPROVALS = 3  # Each is kept in the comment, with its causes.


@dataclass(frozen=True, slots=True)
class LabelCheck:
    acceptance: Acceptance | None = None
    refusal: str = ""
    """Why a label that is set does not count, as a sentence."""
    confirmed: tuple[str, ...] = ()
    """The causes of an earlier run on this head, if it found that the acceptance covers them."""

    @property
    def causes(self) -> Collection[str]:
        return self.acceptance.causes if self.acceptance else ()


@dataclass(frozen=True, slots=True)
class ApprovalCheck:
    standing: tuple[Acceptance, ...] = ()
    """The approvals of the head that count, newest first, each with the causes that its giver could have seen."""
    refusal: str = ""
    """Why the newest of the others does not count, as a sentence."""
    unconfirmed: tuple[Acceptance, ...] = ()
    """Those on record, when it cannot be told whether they still count. They are kept, and lift nothing."""
    can_lift: bool = True
    """False while no approval could count."""

    @property
    def causes(self) -> Collection[str]:
        return {cause for approval in self.standing for cause in approval.causes}


async def check_accepted_label(
    context: RequestContext, request: Request, effective: EffectivePolicy, causes: Collection[str], *, is_hold: bool
) -> LabelCheck:
    """Decide whether the accepted label counts, and for what. `causes` are those of the request's present head."""
    if ACCEPTED_LABEL not in request.labels:
        return LabelCheck()
    try:
        labelling = await context.forge.labelling(request, ACCEPTED_LABEL)
        if labelling is None or not labelling.actor:
            return LabelCheck(refusal="The forge does not show who set it.")
        if why := await _why_not(context, request, effective.policy.acceptance, labelling.actor):
            return LabelCheck(refusal=f"{code(labelling.actor)} set it, and {why}.")
        last = await _sealed(context)
    except ForgeError as error:
        return LabelCheck(refusal=f"It could not be checked. {error}")
    # A REVIEW can still be accepted while a base stays unusable, so that the change which fixes `extends` can merge.
    counted = last and last.record and last.record.acceptance and last.record.acceptance.event == labelling.id
    if effective.base_failed and (effective.outage or is_hold) and not counted:
        return LabelCheck(refusal="The base policy, which may say who can accept, cannot be used.")
    return _accept_seen_causes(labelling, last, causes, request.head)


def _accept_seen_causes(labelling: Labelling, last: Posted | None, causes: Collection[str], head: str) -> LabelCheck:
    """Return a ruling that accepts the causes that whoever set the label could have seen."""

    def of(seen: Collection[str], on: str) -> Acceptance:
        return Acceptance(event=labelling.id, by=labelling.actor, causes=tuple(sorted(seen)), head=on)

    if last and (record := last.record):
        if record.acceptance and record.acceptance.event == labelling.id:
            acceptance = of(record.acceptance.causes, record.acceptance.head or record.head)
            return LabelCheck(acceptance, confirmed=record.causes if record.accepted and record.head == head else ())
        if last.comment.updated_at <= labelling.at:  # A push just before the label is not what was being accepted.
            return LabelCheck(of(record.causes, record.head))
    return LabelCheck(of(causes if labelling.unchanged_since else (), head))


async def check_approvals(
    context: RequestContext, request: Request, effective: EffectivePolicy, causes: Collection[str]
) -> ApprovalCheck:
    """Find the approvals that count. One that was given before the head had any verdict covers `causes`."""
    if effective.problem:
        return await _unchecked(context, "No approval counts until the policy, which says who may accept, can be read.")
    reviews, refusals = [], []
    try:
        try:
            approvals = _standing_approvals(await context.approvals.reviews(request.number))
        except (Denied, NotFound):  # A job's token, or a gateway, may give no reviews.
            return ApprovalCheck(can_lift=False)
        for review in approvals:
            if why := await _why_approval_fails(context, request, effective.policy.acceptance, review):
                refusals.append(f"The approval by {code(review.author)} does not count: {why}.")
            else:
                reviews.append(review)
        last = await _sealed(context) if reviews else None
    except ForgeError as error:
        return await _unchecked(context, f"Approvals could not be checked. {error}")
    if not effective.policy.publishing.comment_on_proceed and last is None:
        causes = ()  # The head may have been approved at PROCEED, which left no record.
    standing = tuple(_approve_seen_causes(review, last, causes, request.head) for review in reviews[:_MOST_APPROVALS])
    return ApprovalCheck(standing, next(iter(refusals), ""))


async def _unchecked(context: RequestContext, why: str) -> ApprovalCheck:
    last = None
    with suppress(ForgeError):
        last = await _sealed(context)
    return ApprovalCheck(refusal=why, unconfirmed=last.record.approvals if last and last.record else (), can_lift=False)


def _standing_approvals(reviews: list[ForgeReview]) -> list[ForgeReview]:
    """Return the approvals, newest first, that no objection or dismissal has followed, and that are not stamp's."""
    latest = {review.author.lower(): review for review in reviews if review.stance is not ReviewState.COMMENTED}
    approvals = (r for r in latest.values() if r.stance is ReviewState.APPROVED and APPROVAL_MARK not in r.body)
    return sorted((review for review in approvals if review.author), key=_moment, reverse=True)


async def _why_approval_fails(
    context: RequestContext, request: Request, policy: AcceptancePolicy, review: ForgeReview
) -> str:
    earlier = "it was given for an earlier commit"
    if review.head != request.head or review.stale or review.at is None:
        return earlier
    if same_login(review.author, await context.forge.login() or ""):  # Stamp's marker can be edited out.
        return "ReleaseGuard runs as that account"
    if why := await _why_not(context, request, policy, review.author):
        return f"that account {why}"
    if (arrived := await context.approvals.head_arrived_at(request)) and review.at < arrived:
        return earlier
    if (retargeted := await context.approvals.retargeted_at(request.number)) and review.at <= retargeted:
        return "it was given for another target branch"
    return ""


def _approve_seen_causes(review: ForgeReview, last: Posted | None, causes: Collection[str], head: str) -> Acceptance:
    """Return what an approval covers. The target can bring new findings to a head, which its reviewer never saw."""
    event = _moment(review)
    if last and (record := last.record) and record.head == head:
        for known in record.approvals:
            if (known.event, known.by, known.head) == (event, review.author, head):
                return known
        causes = record.causes if review.at and last.comment.updated_at <= review.at else ()
    return Acceptance(event=event, by=review.author, causes=tuple(sorted(causes)), head=head)


def _moment(review: ForgeReview) -> int:
    return int(review.at.timestamp()) if review.at else 0


def has_bot_name(login: str) -> bool:
    """Most bots are ordinary accounts, which only their names give away."""
    return Person(login, "").is_bot or login.lower() in _OUR_NAMES


async def is_bot(context: RequestContext, login: str, *, vouched_for: bool = False) -> bool:
    """Whether an account's word is not a person's. Policy can vouch for a person with a bot's name."""
    is_ours = any(same_login(login, name) for name in (*context.forge.ci_logins, *context.settings.bot_logins))
    return is_ours or (has_bot_name(login) and not vouched_for) or await context.forge.is_bot(login)


async def _why_not(context: RequestContext, request: Request, policy: AcceptancePolicy, login: str) -> str:
    """Say why an account may not accept a risk on this request, as a predicate; empty if it may."""
    if same_login(login, request.author):
        return "is the author"
    is_named = any(same_login(login, name) for name in policy.people)
    if await is_bot(context, login, vouched_for=is_named):
        return "is a bot"
    if not await context.forge.can_write(login):
        return "has no write access"
    if is_named or not policy.people:
        return ""
    for team in (name for name in policy.people if "/" in name):
        with suppress(Denied, NotFound):
            if await context.approvals.in_team(team, login):
                return ""
    unseen = ", as far as the token can see its teams" if any("/" in name for name in policy.people) else ""
    return f"is not in `acceptance.people`{unseen}"


async def _sealed(context: RequestContext) -> Posted | None:
    forge, settings = context.forge, context.settings
    authors = await trusted_authors(forge, settings)
    last = await last_posted(forge, context.number, authors, settings.instance)
    if last is None or (record := last.record) is None or record.number != context.number:
        return None
    return last if await is_sealed(forge, record, authors, settings.instance) else None
