"""The label `releaseguard:accepted`."""

import pytest

from releaseguard.publishing.record import ACCEPTED_LABEL, Acceptance, Record, marker
from tests.support.forges.reviewing import ANOTHER_DROP, BASE, DOCS, DROP, actions_job, states


async def test_it_lifts_the_findings_then_present_and_no_later_one(host, review):
    number = host.open(BASE, DROP)
    assert (await review(host, number)).blocked
    assert ACCEPTED_LABEL in host.comments(number)[0].body

    host.label(number, ACCEPTED_LABEL)
    head = host.push(number, DOCS)
    outcome = await review(host, number)
    assert (outcome.blocked, outcome.accepted_by, outcome.decision.verdict) == (False, "bob", "HOLD")
    assert host.statuses(head)[-1].state == "success"
    assert host.statuses(head)[-1].description.startswith("HOLD, accepted by bob")
    assert "recommendation: HOLD" in host.comments(number)[0].body
    assert "Accepted by `bob`" in host.comments(number)[0].body

    head = host.push(number, ANOTHER_DROP)
    for _ in range(2):
        outcome = await review(host, number)
        assert (outcome.blocked, outcome.accepted_by, states(host, head)[-1]) == (True, None, "failure")

    host.label(number, ACCEPTED_LABEL, add=False)
    host.label(number, ACCEPTED_LABEL)
    assert not (await review(host, number)).blocked
    host.label(number, ACCEPTED_LABEL, add=False)
    assert (await review(host, number, post=False)).blocked


@pytest.mark.parametrize(("by", "why"), [("alice", "is the author"), ("eve", "no write access")])
async def test_the_author_and_a_reader_cannot_accept(stand_in, review, by, why):
    number = stand_in.open(BASE, DROP)
    stand_in.label(number, ACCEPTED_LABEL, by)
    assert (await review(stand_in, number)).blocked
    assert why in stand_in.comments(number)[0].body


async def test_set_before_any_analysis_it_covers_only_the_commit_it_was_set_on(host, review):
    number = host.open(BASE, DROP)
    host.label(number, ACCEPTED_LABEL)
    assert not (await review(host, number, post=False)).blocked
    host.push(number, ANOTHER_DROP)
    assert [(await review(host, number)).blocked for _ in range(2)] == [True, True]


async def test_a_push_that_the_comment_did_not_yet_show_is_not_accepted(stand_in, review):
    number = stand_in.open(BASE, DROP)
    await review(stand_in, number)
    stand_in.push(number, ANOTHER_DROP)
    stand_in.label(number, ACCEPTED_LABEL)
    assert (await review(stand_in, number)).blocked


async def test_an_edited_record_grants_nothing(stand_in, review):
    number = stand_in.open(BASE, DROP)
    stand_in.label(number, ACCEPTED_LABEL)
    head = stand_in.push(number, ANOTHER_DROP)
    outcome = await review(stand_in, number)
    wider = Acceptance(event=outcome.ruling.acceptance.event, by="bob", causes=tuple(outcome.causes))
    edited = Record(verdict="HOLD", number=number, head=head, causes=wider.causes, acceptance=wider)
    stand_in.edit(number, stand_in.comments(number)[0].id, f"Fine.\n\n{marker('default', edited)}")
    assert (await review(stand_in, number)).blocked


async def test_a_label_that_cannot_be_checked_does_not_count(stand_in, review):
    number = stand_in.open(BASE, DROP)
    stand_in.label(number, ACCEPTED_LABEL)
    stand_in.fail("GET", "/permission|/members", 500, times=9)
    outcome = await review(stand_in, number)
    assert outcome.blocked
    assert "could not be checked" in outcome.ruling.refusal


async def test_accepting_what_went_unchecked_ends_with_the_next_push(github, review):
    number = github.open({".releaseguard.yml": "fail_on: [\n"}, DOCS)
    github.label(number, ACCEPTED_LABEL)
    assert not (await review(github, number, fail_on="review")).blocked
    github.push(number, {"README.md": "Again\n"})
    assert (await review(github, number, fail_on="review")).blocked


async def test_a_merge_queue_s_commit_gets_a_status_that_honours_it_and_no_comment(github, review, tmp_path):
    number = github.open(BASE, DROP)
    await review(github, number)
    ahead = github.commit({"ahead.txt": "Another request\n"})
    branch = f"gh-readonly-queue/main/pr-{number}-{ahead}"
    github.repo.git("checkout", "-q", "-b", branch)
    github.repo.git("merge", "-q", "--no-ff", "-m", "Queued", github.head(number))
    group = {"head_ref": f"refs/heads/{branch}", "head_sha": github.repo.sha(), "base_sha": ahead}
    job, body = actions_job(github, tmp_path, {"merge_group": group}), github.comments(number)[0].body

    outcome = await review(github, number, env=job)
    assert [file.path for file in outcome.decision.change.files] == list(DROP)
    github.label(number, ACCEPTED_LABEL)
    await review(github, number, env=job)
    assert states(github, group["head_sha"]) == ["pending", "failure", "pending", "success"]
    assert github.comments(number)[0].body == body
