from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbitration.stamp.case import Analysis, ChangedFile, DependencyUpdate, Familiarity, Opinion, StampCase
from arbitration.stamp.judgement import judge
from arbitration.stamp.live import (
    CheckState,
    Emoji,
    LiveCheck,
    LiveRequest,
    LiveReview,
    Person,
    Reaction,
    Remark,
    ReviewState,
)
from arbitration.stamp.people import as_shown_to_model
from arbitration.stamp.policy import StampPolicy
from arbitration.verdict import Signal, SignalKind, Verdict

NOW, HEAD = 100_000, "head"
AUTHOR, MAINTAINER, OTHER = (Person(login, is_maintainer=True) for login in ("author", "maintainer", "other"))
STRANGER, UNKNOWN = Person("stranger", is_maintainer=False), Person("unknown")
US, BOT, APP = (Person(login, is_bot=True) for login in ("stamp[bot]", "greptile-apps[bot]", "helpdesk[bot]"))
YES = Opinion("APPROVE", "Fine.", "low")
REQUEST = LiveRequest("o/r", 1, "", "Tidy", AUTHOR, HEAD, "main", True, False, False, NOW, own_logins=(US.login,))
FILES = (ChangedFile("shop/cart.py", lines=2),)
GOOD = StampCase(head=HEAD, files=FILES, analysis=Analysis(), request=REQUEST, opinion=YES, targets=("main",))
RISKY = replace(GOOD, files=(ChangedFile("shop/models.py", lines=2),))


def changed(case, **facts):
    live = {key: facts.pop(key) for key in list(facts) if key in LiveRequest.__slots__}
    return replace(case, **{"request": replace(case.request, **live)} | facts)


def verdict(case=GOOD, **facts):
    return judge(changed(case, **facts)).verdict


def review(person, state, commit=HEAD, at=0):
    return LiveReview(person, ReviewState(state), commit, at=at)


def signal(level, agent="rollout_risk", kind=SignalKind.MED_RISK):
    return Analysis(signals=(Signal(agent, kind, level, "something"),))


OBJECTIONS = [
    ({"is_open": False}, "REFUSE"),
    ({"is_merged": True}, "REFUSE"),
    ({"target_branch": "mine"}, "REFUSE"),
    ({"targets": ()}, "REFUSE"),
    ({"dismissed_by": ("other",)}, "REFUSE"),
    ({"is_draft": True}, "REFUSE"),
    ({"has_conflicts": True}, "REFUSE"),
    ({"author": APP}, "REFUSE"),
    ({"files": ()}, "REFUSE"),
    ({"files": (ChangedFile("login.py"),)}, "REFUSE"),
    ({"labels": ("do-not-merge/hold",)}, "REFUSE"),
    ({"reviews": (review(OTHER, "changes_requested", "old"), review(OTHER, "commented"))}, "REFUSE"),
    ({"reviews": (review(OTHER, "changes_requested"), review(MAINTAINER, "approved"))}, "REFUSE"),
    ({"remarks": (Remark(UNKNOWN, "Please don't merge yet"),)}, "REFUSE"),
    ({"reactions": (Reaction(MAINTAINER, Emoji.EYES, 0),)}, "REFUSE"),
    ({"analysis": signal(Verdict.HOLD)}, "REFUSE"),
    ({"opinion": replace(YES, verdict="REFUSE")}, "REFUSE"),
    ({"reactions": (Reaction(BOT, Emoji.EYES, NOW - 44 * 60),)}, "WAIT"),
    ({"has_conflicts": None}, "WAIT"),
    ({"head": "newer"}, "WAIT"),
    ({"analysis": signal(Verdict.REVIEW)}, "ESCALATE"),
    ({"analysis": Analysis(unread_paths=("run.js",))}, "ESCALATE"),
    ({"analysis": Analysis(dependency_files=("package.json",))}, "ESCALATE"),
    ({"analysis": Analysis(findings=("`rule` in `a.py`",))}, "ESCALATE"),
    ({"analysis": Analysis(percentile=50)}, "ESCALATE"),
    ({"analysis": Analysis(percentile=None)}, "ESCALATE"),
    ({"territory": {"shop/cart.py": "SQL"}}, "ESCALATE"),
    ({"policy_problem": "Broken."}, "ESCALATE"),
    ({"opinion": replace(YES, verdict="ESCALATE")}, "ESCALATE"),
    ({"opinion": replace(YES, risk="high")}, "ESCALATE"),
    ({"opinion": replace(YES, issues=("This deletes the production database.",))}, "ESCALATE"),
    ({"opinion": replace(YES, risky_territory=True)}, "ESCALATE"),
    ({"opinion": None}, "ERROR"),
    ({"analysis": None}, "ERROR"),
    ({"failure": "No key."}, "ERROR"),
    ({"unread": ("the reviews",)}, "ERROR"),
    ({"analysis": signal(Verdict.REVIEW, "ai_reviewer", SignalKind.AGENT_FAILURE)}, "ERROR"),
    ({"dry_run": True}, "DRY-RUN"),
]


def test_an_ordinary_request_is_approved():
    assert verdict() == "APPROVE"


@pytest.mark.parametrize(("facts", "expected"), OBJECTIONS)
def test_each_objection_alone(facts, expected):
    assert verdict(**facts) == expected


@given(st.lists(st.sampled_from(OBJECTIONS), min_size=1, max_size=4))
def test_objections_never_cancel_out(chosen):
    assert verdict(**{key: value for facts, _ in chosen for key, value in facts.items()}) != "APPROVE"


def test_the_model_is_asked_only_when_nothing_else_objects():
    assert judge(changed(GOOD, opinion=None)).needs_model
    assert not judge(changed(GOOD, opinion=None, is_draft=True)).needs_model
    assert verdict(is_draft=True, opinion=None, failure="No key.") == "REFUSE"


def test_objecting_to_t0_escalates():
    assert verdict(files=(ChangedFile("README.md"),), opinion=replace(YES, verdict="REFUSE")) == "ESCALATE"


def test_reactions_that_do_not_count():
    eyes = [Reaction(person, Emoji.EYES, NOW) for person in (AUTHOR, STRANGER, APP, US)]
    assert verdict(reactions=(*eyes, Reaction(BOT, Emoji.EYES, NOW - 46 * 60))) == "APPROVE"


def test_the_model_never_sees_our_own_words():
    request = replace(REQUEST, reviews=(review(US, "approved"),), remarks=(Remark(US, "REFUSE"), Remark(OTHER, "Hi")))
    shown = as_shown_to_model(request, StampPolicy())
    assert (shown.reviews, shown.remarks) == ((), (Remark(OTHER, "Hi"),))


@pytest.mark.parametrize("text", ["/hold", "DO NOT MERGE", "Let's hold off", "Wait for QA before merging.", "Hold."])
def test_a_hold_stands_until_its_author_lifts_it(text):
    hold = Remark(MAINTAINER, text, at=1)
    assert verdict(remarks=(hold, Remark(AUTHOR, "/unhold", at=2), Remark(OTHER, "/unhold", at=2))) == "REFUSE"
    assert verdict(remarks=(hold, Remark(MAINTAINER, "I will be lifting the hold later", at=2))) == "REFUSE"
    assert verdict(remarks=(hold,), reviews=(review(MAINTAINER, "approved", at=0),)) == "REFUSE"
    assert verdict(remarks=(hold,), reviews=(review(MAINTAINER, "approved", at=2),)) == "APPROVE"
    assert verdict(remarks=(hold, Remark(MAINTAINER, "/hold cancel", at=2))) == "APPROVE"
    assert verdict(remarks=(replace(hold, author=STRANGER), Remark(OTHER, f"> {text}\nWhy?"))) == "APPROVE"


def test_ordinary_talk_is_no_hold():
    talk = ("The threshold looks right", "Does this hold for empty carts?", "Non-blocking: rename it", "Holds up well")
    assert verdict(remarks=tuple(Remark(MAINTAINER, text) for text in talk)) == "APPROVE"


def test_risky_territory_needs_an_independent_approval_of_this_head():
    for person in (MAINTAINER, BOT):
        assert verdict(RISKY, reviews=(review(person, "approved"),)) == "APPROVE"
    weak = [review(person, "approved") for person in (AUTHOR, STRANGER, UNKNOWN, US, APP)]
    weak += [review(MAINTAINER, "approved", "old"), review(OTHER, "approved", None), review(BOT, "dismissed")]
    assert verdict(RISKY, reviews=tuple(weak)) == "ESCALATE"


def test_an_owner_or_the_writer_of_the_risky_code_is_assurance():
    path = RISKY.files[0].path
    assert verdict(RISKY, owners={path: ("@Author",)}) == "APPROVE"
    assert verdict(RISKY, owners={path: ("@org/shop",)}, author_teams=("@org/shop",)) == "APPROVE"
    assert verdict(RISKY, owners={path: ("author", "@org/shop"), "other.py": ("@author",)}) == "ESCALATE"
    assert verdict(RISKY, familiarity=Familiarity(10, 7, 1, 1, (path,))) == "APPROVE"
    assert verdict(RISKY, familiarity=Familiarity(10, 9, 1, 1, ("other.py",))) == "ESCALATE"
    assert verdict(RISKY, familiarity=Familiarity(10, 6, 50, 1, (path,))) == "ESCALATE"


def test_from_the_percentile_that_policy_sets_all_the_code_needs_assurance():
    assert verdict(analysis=Analysis(percentile=49)) == "APPROVE"
    case = changed(GOOD, analysis=Analysis(percentile=70), files=(*FILES, ChangedFile("tests/a.py", removed=1)))
    assert "percentile 70, and policy's line is 50" in judge(case).objections[0].reason
    assert verdict(case, policy=StampPolicy(risky_percentile=71)) == "APPROVE"
    assert verdict(case, policy=StampPolicy(risky_percentile=101), analysis=Analysis(percentile=None)) == "APPROVE"
    assert verdict(case, reviews=(review(MAINTAINER, "approved"),)) == "APPROVE"
    assert verdict(case, owners={"shop/cart.py": ("@author",)}) == "APPROVE"
    assert verdict(case, owners={"tests/a.py": ("@author",)}) == "ESCALATE"


def test_no_assurance_outweighs_a_medium_finding():
    assert verdict(analysis=Analysis(findings=("`rule`",)), reviews=(review(MAINTAINER, "approved"),)) == "ESCALATE"


def ci(state, name="test"):
    return (LiveCheck(name, CheckState(state), "", HEAD),)


def test_ci_is_waited_for_only_if_it_could_lead_to_an_approval():
    assert [verdict(ci=ci(state)) for state in ("success", "pending", "failure")] == ["APPROVE", "WAIT", "REFUSE"]
    assert verdict(RISKY, ci=ci("pending")) == "ESCALATE"
    assert verdict(ci=ci("pending", "policy-bot: main")) == "APPROVE"


def test_ci_that_the_project_defines_has_a_moment_to_report():
    now = GOOD.request.read_at
    assert [verdict(has_ci=True, updated_at=now - ago) for ago in (5, 60)] == ["WAIT", "APPROVE"]
    assert verdict(updated_at=now) == verdict(has_ci=True, updated_at=now, ci=ci("success")) == "APPROVE"
    assert verdict(has_ci=True, updated_at=now, policy=StampPolicy(ci={"ignore": ["*"]})) == "APPROVE"


def test_only_prose_may_skip_ci():
    assert verdict(skips_ci=True, ci=ci("success", "cla")) == "ESCALATE"
    assert verdict(skips_ci=True, files=(ChangedFile("README.md"),)) == "APPROVE"


def test_only_a_named_bots_routine_update_gets_past_the_gates():
    files, policy = (ChangedFile("package-lock.json", lines=5000),), {"dependency_bots": [APP.login]}
    case = changed(GOOD, author=APP, files=files, policy=StampPolicy(**policy), update=DependencyUpdate(""))
    assert verdict(case) == "WAIT"
    case = changed(case, ci=ci("success"), analysis=Analysis(percentile=90))
    assert verdict(case) == "APPROVE"
    for facts in (
        {"author": BOT},
        {"author": AUTHOR},
        {"update": DependencyUpdate("it adds `a`")},
        {"update": None},
        {"files": (ChangedFile("auth/package-lock.json"),)},
        {"policy": StampPolicy(**policy, deny={"deps_toolchain": {"match": {"paths": ["lock"]}}})},
    ):
        assert verdict(case, **facts) == "REFUSE"


MIGRATION = "shop/migrations/0002_note.py"
PASSED = LiveCheck("Migration risk", CheckState.SUCCESS, "ci-app", HEAD, f'<!-- stamphog:v1 ["{MIGRATION}"] -->')
MIGRATING = changed(
    GOOD,
    policy=StampPolicy(migrations={"trusted_sources": ["ci-app"]}),
    files=(ChangedFile(MIGRATION), ChangedFile("shop/migrations/max_migration.txt")),
    reviews=(review(MAINTAINER, "approved"),),
    checks=(PASSED,),
)


def test_a_trusted_check_lifts_the_migrations_that_it_lists():
    assert verdict(MIGRATING) == "APPROVE"
    assert verdict(MIGRATING, reviews=()) == "ESCALATE"
    assert verdict(MIGRATING, policy=StampPolicy()) == "REFUSE"
    assert verdict(MIGRATING, files=(*MIGRATING.files, ChangedFile("shop/migrations/0003_more.py"))) == "REFUSE"


@pytest.mark.parametrize(
    ("checks", "reason"),
    [
        ((), "has not reported"),
        ((replace(PASSED, commit="old"),), "has not reported"),
        ((replace(PASSED, source="author"),), "does not trust"),
        ((PASSED, replace(PASSED, state=CheckState.PENDING)), "still pending"),
        ((replace(PASSED, state=CheckState.FAILURE), replace(PASSED, source="author")), "did not succeed"),
        ((replace(PASSED, summary="<!-- stamphog:v1 [oops] -->"),), "does not list"),
    ],
)
def test_any_other_check_refuses_with_the_reason(checks, reason):
    judgement = judge(changed(MIGRATING, checks=checks))
    assert judgement.verdict == "REFUSE"
    assert reason in judgement.objections[0].reason


def test_in_roster_mode_only_the_roster_and_the_live_state_decide():
    policy = StampPolicy(mode="roster", roster=["@Author"])
    case = changed(GOOD, policy=policy, files=(ChangedFile("login.py"),), analysis=signal(Verdict.HOLD), opinion=None)
    assert verdict(case) == "APPROVE"
    for facts in ({"author": OTHER}, {"is_draft": True}, {"is_open": False}, {"request": None}):
        assert verdict(case, **facts) == "REFUSE"
    assert verdict(case, policy_problem="Broken.") == "ESCALATE"


def test_the_objections_name_one_verdict_for_the_analysis():
    hold = Signal("rollout_risk", SignalKind.HIGH_RISK, Verdict.HOLD, "1 critical rollout finding")
    lesser = Signal("rollout_risk", SignalKind.MED_RISK, Verdict.REVIEW, "3 high rollout findings")
    objections = judge(changed(GOOD, analysis=Analysis(signals=(hold, lesser)))).objections
    assert [(objection.verdict, objection.reason) for objection in objections] == [
        ("REFUSE", "The analysis gives HOLD: 1 critical rollout finding."),
        ("ESCALATE", "The analysis also reports: 3 high rollout findings."),
    ]
