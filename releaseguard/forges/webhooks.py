"""Verifies a forge's webhook delivery, and reads which request it is about. Nothing else in a payload is believed."""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple

from releaseguard.forges.ci import Queued
from releaseguard.forges.responses import commit_id

Headers = Mapping[str, str]
Payload = Mapping[str, Any]

_CLOCK_TOLERANCE_SEC = 300
_EVENT_HEADERS = ("x-gitea-event", "x-forgejo-event", "x-github-event")
_CHANGES = {"opened", "reopened", "ready_for_review", "converted_to_draft", "synchronize", "synchronized"}
_CI_EVENTS = ("status", "check_run", "check_suite", "workflow_run")
_LABELLINGS = {"labeled", "unlabeled", "label_updated", "label_cleared"}
_COMMENT_EVENTS = ("issue_comment", "pull_request_comment", "pull_request_review_comment")
# All but the first are Gitea's.
_REVIEW_EVENTS = {"pull_request_review", "pull_request_approved", "pull_request_rejected", "pull_request_comment"}
_GITLAB_REVIEWS = ("approval", "approved", "unapproval", "unapproved")
_DRAFT_TITLE = re.compile(r"draft:|\[draft\]|\(draft\)", re.IGNORECASE)


class Event(NamedTuple):
    kind: Literal["changed", "labelled", "commented", "discussed", "reviewed", "queued", "target-moved", "pipeline"]
    """Only a new comment in the main discussion is `commented`, and may be a command. Other talk is `discussed`."""
    repository: str
    number: int
    """0 if it names only a branch or a commit."""
    labels: Collection[str] = ()
    """Those that came or went, if the payload says."""
    comment_id: int | None = None
    comment: str = ""
    """The text of the comment or review."""
    other_texts: tuple[str, ...] | None = ()
    """What an edit replaced, or a thread's comments. None if the payload does not show all that changed."""
    branch: str | None = None
    commit: str | None = None
    """Set if a check on it ended."""
    check: str = ""
    queued: Queued | None = None


def has_hmac(names: tuple[str, ...], headers: Headers, body: bytes, key: bytes) -> bool:
    """Check the SHA-256 signature in the first of the named headers."""
    proof = next(filter(None, map(headers.get, names)), "").encode("latin-1")
    return hmac.compare_digest(proof.removeprefix(b"sha256="), hmac.new(key, body, hashlib.sha256).hexdigest().encode())


def has_gitlab_token(headers: Headers, body: bytes, key: bytes) -> bool:
    """Whether a delivery is GitLab's, which sends a secret token itself, and signs with a signing token."""
    proof = headers.get("x-gitlab-token", "").encode("latin-1")
    return hmac.compare_digest(proof, key) or _has_standard_signature(headers, body, key)


def _has_standard_signature(headers: Mapping[str, str], body: bytes, token: bytes) -> bool:
    """Check a Standard Webhooks signature, which covers the delivery's id and time with its body."""
    try:
        key = base64.b64decode(token.removeprefix(b"whsec_"), validate=True)
        delivery, sent_at = headers["webhook-id"], headers["webhook-timestamp"]
        is_recent = abs(int(time.time()) - int(sent_at)) <= _CLOCK_TOLERANCE_SEC
        digest = hmac.digest(key, f"{delivery}.{sent_at}.".encode("latin-1") + body, "sha256")
        claimed = headers["webhook-signature"].encode("latin-1").split()
    except (KeyError, ValueError):
        return False
    expected = b"v1," + base64.b64encode(digest)
    return bool(key) and is_recent and any(hmac.compare_digest(each, expected) for each in claimed)


def github_style_event(edits: tuple[str, ...], headers: Headers, payload: Payload) -> Event | None:
    """Read GitHub's or Gitea's event. `edits` are the keys in `changes` that call for a new verdict."""
    event, action = next(filter(None, map(headers.get, _EVENT_HEADERS)), ""), payload.get("action")
    if event in _COMMENT_EVENTS and action in ("created", "edited", "deleted"):
        return _comment_event(event, payload)
    if event == "pull_request_review_thread":
        texts = tuple(comment["body"] or "" for comment in payload["thread"]["comments"])
        return Event(
            "discussed", payload["repository"]["full_name"], payload["pull_request"]["number"], other_texts=texts
        )
    if event == "push":
        return _push_event(payload["repository"]["full_name"], payload)
    if event == "merge_group" and action == "checks_requested":
        queued = Queued.of(payload["merge_group"])
        return Event("queued", payload["repository"]["full_name"], queued.number, queued=queued)
    if event in _REVIEW_EVENTS:
        return _review_event(event, payload)
    if event == "pull_request" and action == "closed" and (pull := payload.get("pull_request") or {}).get("merged"):
        return Event("target-moved", payload["repository"]["full_name"], 0, branch=str(pull["base"]["ref"]))
    if event in _CI_EVENTS:
        return _ci_event(event, payload)
    if event not in ("pull_request", "pull_request_sync", "pull_request_label"):
        return None
    changes = payload.get("changes") or {}
    is_changed = action in _CHANGES or (action == "edited" and any(map(changes.get, edits)))
    if not (is_changed or action in _LABELLINGS):
        return None
    request = payload["repository"]["full_name"], payload.get("number") or payload["pull_request"]["number"]
    if is_changed:
        return Event("changed", *request)
    named = [payload.get("label"), *(changes.get("added_labels") or ()), *(changes.get("removed_labels") or ())]
    return Event("labelled", *request, [label["name"] for label in named if label])


def _comment_event(event: str, payload: Payload) -> Event | None:
    issue, comment = payload.get("issue") or payload["pull_request"], payload["comment"]
    if not ("pull_request" in payload or issue.get("pull_request") or payload.get("is_pull")):
        return None
    request, text = (payload["repository"]["full_name"], issue["number"]), comment["body"] or ""
    if payload["action"] == "created" and event != "pull_request_review_comment":
        return Event("commented", *request, comment_id=comment["id"], comment=text)
    before = ((payload.get("changes") or {}).get("body") or {}).get("from") or ""
    return Event("discussed", *request, comment=text, other_texts=(before,))


def _review_event(event: str, payload: Payload) -> Event:
    """Read a review, whose payload leaves out its comments on lines."""
    request, review = (payload["repository"]["full_name"], payload["pull_request"]["number"]), payload["review"]
    action = payload.get("action")
    # A dismissal is its sender's act, whoever wrote the review.
    text = "" if action == "dismissed" else review.get("body") or review.get("content") or ""
    only_talks = action == "edited" or review.get("state") == "commented" or event == "pull_request_comment"
    return Event("discussed" if only_talks else "reviewed", *request, comment=text, other_texts=None)


def _push_event(repository: str, payload: Payload) -> Event | None:
    """Read a push, which the forges describe alike. A tag, a deletion and a merge queue's branch move no target."""
    ref, is_deleted = payload["ref"], not payload["after"].strip("0")
    if is_deleted or not ref.startswith("refs/heads/") or ref.startswith("refs/heads/gh-readonly-queue/"):
        return None
    return Event("target-moved", repository, 0, branch=ref.removeprefix("refs/heads/"))


def _ci_event(event: str, payload: Payload) -> Event | None:
    if event == "status":
        has_ended, commit, name = payload["state"] != "pending", payload["sha"], str(payload["context"])
    else:
        has_ended, commit, name = payload.get("action") == "completed", payload[event]["head_sha"], ""
    return (
        Event("pipeline", payload["repository"]["full_name"], 0, commit=commit_id(commit), check=name)
        if has_ended
        else None
    )


def gitlab_event(_headers: Headers, payload: Payload) -> Event | None:
    event, subject = payload.get("object_kind"), payload.get("object_attributes") or {}
    if event == "pipeline":
        return _gitlab_pipeline_event(payload)
    if event == "push":
        return _push_event(payload["project"]["path_with_namespace"], payload)
    if event == "merge_request" and subject.get("action") in _GITLAB_REVIEWS:
        return Event("reviewed", payload["project"]["path_with_namespace"], subject["iid"])
    if event == "merge_request" and subject.get("action") == "merge":
        return Event("target-moved", payload["project"]["path_with_namespace"], 0, branch=str(subject["target_branch"]))
    if event == "note" and subject.get("noteable_type") == "MergeRequest":
        project, number = payload["project"]["path_with_namespace"], payload["merge_request"]["iid"]
        if subject.get("action", "create") == "create":
            return Event("commented", project, number, (), subject["id"], subject["note"])
        return Event("discussed", project, number, comment=subject["note"], other_texts=None)
    if event == "emoji" and subject.get("name") == "eyes" and payload.get("merge_request"):
        project, number = payload["project"]["path_with_namespace"], payload["merge_request"]["iid"]
        return Event("discussed", project, number, other_texts=None)
    if event != "merge_request" or subject.get("action") not in ("open", "reopen", "update"):
        return None
    request, changes = (payload["project"]["path_with_namespace"], subject["iid"]), payload.get("changes") or {}
    title = changes.get("title") or {}  # Older versions report no `draft`.
    drafts = {bool(_DRAFT_TITLE.match(title.get(when) or "")) for when in ("previous", "current")}
    edited = subject.get("oldrev") or {"target_branch", "draft", "work_in_progress"} & changes.keys() or len(drafts) > 1
    if edited or subject["action"] != "update":
        return Event("changed", *request)
    if "labels" not in changes:
        if "requested_changes" in str(changes.get("reviewers")):  # A reviewer's state, before or after.
            return Event("reviewed", *request)
        return Event("discussed", *request, other_texts=None) if "blocking_discussions_resolved" in changes else None
    before, after = (
        {label["title"] for label in changes["labels"].get(when) or ()} for when in ("previous", "current")
    )
    return Event("labelled", *request, before ^ after)


def _gitlab_pipeline_event(payload: Payload) -> Event | None:
    """Read a pipeline's change of state. A branch's pipeline names no request, even where it decides one's merge."""
    pipeline, project, request = payload["object_attributes"], payload["project"], payload.get("merge_request")
    if pipeline.get("tag") or pipeline.get("source") == "parent_pipeline":
        return None
    if not request:
        return Event("pipeline", project["path_with_namespace"], 0, branch=str(pipeline["ref"]))
    is_in_fork = request["target_project_id"] != project["id"]  # Then the number is another project's.
    return None if is_in_fork else Event("pipeline", project["path_with_namespace"], request["iid"])
