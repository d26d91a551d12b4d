"""What the people and bots on a request have said: objections, holds, reviews in flight, and assurance."""

import re
from collections.abc import Iterator
from dataclasses import replace

from arbitration.stamp.live import Emoji, LiveRequest, LiveReview, Person, ReviewState, same_login
from arbitration.stamp.policy import StampPolicy

STALE_EYES_SEC = 45 * 60

_HOLD = re.compile(
    r"^[^\w\n]{0,20}(/hold|hold(?=\s*($|[.!:,-]))|on hold|dnm|nack|blocking(?=\s*($|[.!:,]))|blocked (on|by|until))\b"
    r"|\b(do[ -]?not|don['\u2019]?t|must not|should not|shouldn['\u2019]?t)[ -]"
    r"(be )?(auto-?)?(merged?|approved?|land(ed)?|stamp(ed)?|ship(ped)?)\b"
    r"|\b(hold off|please hold|hold (this|it|until|the (pr|mr|merge))|(this|it) on hold|not ready (to|for) merge)\b"
    r"|\bwait\b[^.\n]{0,60}\bbefore (merging|landing|approving)\b",
    re.IGNORECASE | re.MULTILINE,
)
# A whole line, so that "I will remove the hold once..." lifts nothing.
_RELEASE = re.compile(
    r"^[ \t]*(/unhold|/hold cancel|unhold|hold (lifted|removed|withdrawn|released)"
    r"|(lifting|removing|withdrawing) (my|the) hold)[ \t\r.!]*$",
    re.IGNORECASE | re.MULTILINE,
)
_QUOTED = re.compile(r"^[ \t]*>.*$", re.MULTILINE)
_HOLD_LABEL = re.compile(r"(do[ _-]?not[ _-]?merge.*|dnm|(on[ _-])?hold)", re.IGNORECASE)


def is_reviewer_bot(person: Person, policy: StampPolicy) -> bool:
    return any(same_login(person.login, login) for login in policy.reviewer_bots)


def _is_ours(person: Person, request: LiveRequest) -> bool:
    return any(same_login(person.login, login) for login in request.own_logins)


def _is_independent(person: Person, request: LiveRequest) -> bool:
    return not _is_ours(person, request) and not same_login(person.login, request.author.login)


def _may_object(person: Person) -> bool:
    return not person.is_bot and person.is_maintainer is not False


def as_shown_to_model(request: LiveRequest, policy: StampPolicy) -> LiveRequest:
    """Filter a request: drop our words, and keep reactions only from maintainers and reviewer bots, not the author."""
    return replace(
        request,
        reviews=tuple(review for review in request.reviews if not _is_ours(review.author, request)),
        remarks=tuple(remark for remark in request.remarks if not _is_ours(remark.author, request)),
        reactions=tuple(
            reaction
            for reaction in request.reactions
            if _is_independent(reaction.author, request)
            and (is_reviewer_bot(reaction.author, policy) or _may_object(reaction.author))
            and not (reaction.emoji is Emoji.EYES and _is_stale_bot(reaction.author, reaction.at, request, policy))
        ),
    )


def _is_stale_bot(person: Person, at: float | None, request: LiveRequest, policy: StampPolicy) -> bool:
    return is_reviewer_bot(person, policy) and at is not None and request.read_at - at > STALE_EYES_SEC


def _reacting_with_eyes(request: LiveRequest, policy: StampPolicy, *, bots: bool) -> list[str]:
    eyes = (r.author for r in as_shown_to_model(request, policy).reactions if r.emoji is Emoji.EYES)
    return sorted({person.login for person in eyes if is_reviewer_bot(person, policy) == bots})


def bots_reviewing(request: LiveRequest, policy: StampPolicy) -> list[str]:
    return _reacting_with_eyes(request, policy, bots=True)


def people_reviewing(request: LiveRequest, policy: StampPolicy) -> list[str]:
    return _reacting_with_eyes(request, policy, bots=False)


def standing_reviews(request: LiveRequest) -> list[LiveReview]:
    """Each reviewer's last approval or objection. A later dismissed review ends it; a comment does not."""
    latest = {
        review.author.login.lower() or index: review
        for index, review in enumerate(request.reviews)
        if review.state is not ReviewState.COMMENTED
    }
    return [review for review in latest.values() if review.state is not ReviewState.DISMISSED]


def requesting_changes(request: LiveRequest) -> list[str]:
    objections = (r for r in standing_reviews(request) if r.state is ReviewState.CHANGES_REQUESTED)
    return sorted(review.author.login or "a deleted account" for review in objections)


def holding(request: LiveRequest) -> list[str]:
    """Return the logins of those whose hold stands. Only its author lifts one, by saying so or by approving."""
    held: dict[str, bool] = {}
    for _, holds, person in sorted(_hold_events(request), key=lambda event: event[:2]):
        if not _is_ours(person, request) and (_may_object(person) or same_login(person.login, request.author.login)):
            held[person.login] = holds
    return sorted(login for login, holds in held.items() if holds)


def hold_labels(request: LiveRequest) -> list[str]:
    return [label for label in request.labels if _HOLD_LABEL.fullmatch(label)]


def stance_in(text: str) -> bool | None:
    """Return True if a text places a hold, False if it lifts one, and None if it does neither."""
    rest, releases = _RELEASE.subn("", _QUOTED.sub("", text))
    return True if _HOLD.search(rest) else False if releases else None


def _hold_events(request: LiveRequest) -> Iterator[tuple[float, bool, Person]]:
    said = [(remark.at, remark.body, remark.author) for remark in request.remarks if not remark.resolved]
    said += [(r.at, r.body, r.author) for r in request.reviews if r.state is not ReviewState.DISMISSED]
    for at, body, person in said:
        if (holds := stance_in(body)) is not None:
            yield at, holds, person
    yield from ((review.at, False, review.author) for review in request.reviews if review.state is ReviewState.APPROVED)


def positions(request: LiveRequest, policy: StampPolicy) -> tuple[list[str], ...]:
    """Return all that the gates take from comments, reviews and reactions."""
    reviewing = people_reviewing(request, policy) + bots_reviewing(request, policy)
    return holding(request), requesting_changes(request), reviewing, vouching(request, policy)


def vouching(request: LiveRequest, policy: StampPolicy) -> list[str]:
    """Independent maintainers and reviewer bots whose approval is of the current head."""
    return sorted(
        review.author.login
        for review in standing_reviews(request)
        if review.state is ReviewState.APPROVED
        and review.commit == request.head
        and _is_independent(review.author, request)
        and (is_reviewer_bot(review.author, policy) or (review.author.is_maintainer and not review.author.is_bot))
    )
