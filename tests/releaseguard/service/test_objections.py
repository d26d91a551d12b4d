"""Stamp looks again when someone's position on a request changes, and not at other talk."""

import pytest

from releaseguard.service.webhooks import job_for
from releaseguard.settings.model import ForgeKind
from tests.support.forges.approvals import APPROVE, OBJECT
from tests.support.forges.standin import PROJECT
from tests.support.service import LEAN, SECRET, comment_event, eventually, in_process, review_event

BASE, HEAD = {"app.py": "a = 1\n"}, {"app.py": "a = 2\n"}
OURS = "On hold by `bob`.\n\n<!-- releaseguard:v1 default/stamp e30= -->"


def verdicts(client):
    return [run.verdict for run in client.service.runs.latest(50)[::-1] if run.kind == "stamp"]


def send(client, host, event):
    client.deliver(host.kind, *event)
    client.settle()


def say(client, host, number, text, by="bob"):
    send(client, host, comment_event(host.kind, number, host.comment(number, text, by).id, text))


def ask(client, host, number):
    host.label(number, "stamp")
    client.announce(host, number, "labelled")
    client.settle()
    assert host.approvers(number) == ["bot"]


def test_a_hold_or_a_request_for_changes_withdraws_the_approval(gitlab, model):
    number = gitlab.open(BASE, HEAD)
    with in_process(gitlab.env() | gitlab.local_git() | model.env | LEAN) as client:
        ask(client, gitlab, number)
        send(client, gitlab, review_event("gitlab", number))  # Its own approval.
        say(client, gitlab, number, "/hold", by="eve")  # Who has no say.
        assert verdicts(client) == ["APPROVE"]
        say(client, gitlab, number, "/hold")
        assert gitlab.approvers(number) == []
        say(client, gitlab, number, "/unhold")  # The refusal took the label, so nothing is asked.
        ask(client, gitlab, number)
        gitlab.review(number, OBJECT)
        for _ in ("the objection", "its own withdrawal"):
            send(client, gitlab, review_event("gitlab", number, approves=False))
        assert (verdicts(client), gitlab.approvers(number)) == (["APPROVE", "REFUSE"] * 2, [])


def test_a_dismissal_is_answered_and_a_hold_beside_a_command_is_heard(github, model):
    number = github.open(BASE, HEAD)
    with in_process(github.env() | github.local_git() | model.env | LEAN) as client:
        ask(client, github, number)
        say(client, github, number, "/releaseguard explain\nDo not merge this yet.")
        assert github.approvers(number) == []
        github.comment(number, "/unhold", "bob")
        ask(client, github, number)
        github.dismiss(number, "bob")
        send(client, github, review_event("github", number, approves=False))
        assert (verdicts(client), github.labels(number)) == (["APPROVE", "REFUSE"] * 2, [])


def test_an_approval_that_is_taken_back_takes_stamps_with_it(github, model):
    number = github.open({"models.py": "a = 1\n"}, {"models.py": "a = 2\n"})
    assurance = github.review(number, APPROVE)
    with in_process(github.env() | github.local_git() | model.env | LEAN) as client:
        github.label(number, "stamp")
        client.announce(github, number, "labelled")
        client.settle()
        assurance.dismissed = True
        send(client, github, review_event("github", number, approves=False))
        assert (verdicts(client), github.approvers(number)) == (["APPROVE", "ESCALATE"], [])


def test_giteas_own_event_for_a_hold_on_a_line_withdraws_the_approval(gitea, model):
    number = gitea.open(BASE, HEAD)
    with in_process(gitea.env() | model.env | LEAN) as client:
        config = {"url": f"{client.url}/webhooks/gitea", "content_type": "json", "secret": SECRET}
        events = ["pull_request_comment", "pull_request_review"]
        hook = {"type": "gitea", "active": True, "events": events, "config": config}
        gitea.call("POST", f"/repos/{gitea.path}/hooks", hook)
        ask(client, gitea, number)
        gitea.remark(number, "app.py", "Do not merge this line.")  # Which the payload does not show.
        eventually(lambda: "REFUSE" in verdicts(client), pause=0.25)
        client.settle(pause=0.25)
        assert (verdicts(client), gitea.approvers(number)) == (["APPROVE", "REFUSE"], [])


def comment(action, text, before=None):
    return {"action": action, "comment": {"id": 1, "body": text}, "changes": {"body": {"from": before or text}}}


def note(action, text):
    subject = {"id": 1, "action": action, "note": text, "noteable_type": "MergeRequest"}
    return {"object_kind": "note", "object_attributes": subject}


def update(**changes):
    return {"object_kind": "merge_request", "object_attributes": {"iid": 7, "action": "update"}, "changes": changes}


def reviewers(before, after):
    return update(reviewers={"previous": [{"state": before}], "current": [{"state": after}]})


def thread(action, text):
    return {"action": action, "thread": {"comments": [{"body": text}, {"body": "Done."}]}}


@pytest.mark.parametrize(
    ("forge", "event", "payload", "kind"),
    [
        ("github", "issue_comment", comment("created", "/unhold"), "discussed"),
        ("github", "issue_comment", comment("edited", "Don't merge", before="Fine"), "discussed"),
        ("github", "issue_comment", comment("edited", "Fine", before="/hold"), "discussed"),
        ("gitea", "issue_comment", comment("deleted", "/unhold"), "discussed"),
        ("github", "issue_comment", comment("created", f"/hold\n> {OURS.splitlines()[-1]}"), "discussed"),
        ("github", "issue_comment", comment("created", "Nice.\n> /hold"), None),
        ("github", "issue_comment", comment("edited", "/releaseguard stamp"), None),
        ("gitea", "issue_comment", comment("edited", OURS), None),
        ("github", "pull_request_review_comment", comment("created", "/hold"), "discussed"),
        ("github", "pull_request_review_comment", comment("created", "/releaseguard stamp"), None),
        ("github", "pull_request_review_thread", thread("unresolved", "/hold"), "discussed"),
        ("github", "pull_request_review_thread", thread("resolved", "A typo."), None),
        ("github", "pull_request_review", {"action": "submitted", "review": {"state": "commented"}}, "discussed"),
        ("github", "pull_request_review", {"action": "edited", "review": {"state": "approved"}}, "discussed"),
        ("gitea", "pull_request_approved", {"action": "reviewed", "review": {"content": OURS}}, None),
        ("github", "pull_request_review", {"action": "dismissed", "review": {"body": OURS}}, "reviewed"),
        ("github", "pull_request", {"action": "converted_to_draft"}, "changed"),
        ("gitlab", "", note("update", "Fine"), "discussed"),
        ("gitlab", "", note("create", "Fine"), None),
        ("gitlab", "", note("update", OURS), None),
        ("gitlab", "", reviewers("unreviewed", "requested_changes"), "reviewed"),
        ("gitlab", "", reviewers("requested_changes", "unreviewed"), "reviewed"),
        ("gitlab", "", reviewers("unreviewed", "reviewed"), None),
        ("gitlab", "", update(blocking_discussions_resolved={"previous": True, "current": False}), "discussed"),
        ("gitlab", "", {"object_kind": "emoji", "object_attributes": {"name": "eyes"}}, "discussed"),
        ("gitlab", "", {"object_kind": "emoji", "object_attributes": {"name": "tada"}}, None),
    ],
)
def test_which_talk_makes_a_job(forge, event, payload, kind):
    about = {"repository": {"full_name": PROJECT}, "project": {"path_with_namespace": PROJECT}}
    about |= {"pull_request": {"number": 7}, "merge_request": {"iid": 7}}
    job = job_for(ForgeKind(forge), {"x-github-event": event}, about | payload)
    assert (job and (job.kind, job.number)) == (kind and (kind, 7))
