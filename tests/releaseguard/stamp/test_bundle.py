from dataclasses import replace
from pathlib import Path

import pytest

from arbitration.stamp.case import Analysis, ChangedFile, Familiarity, Grant, Opinion, StampCase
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
from arbitration.stamp.policy import StampPolicy
from releaseguard import __version__
from releaseguard.stamp.bundle import differences, read_bundle, render_bundle
from releaseguard.stamp.outcome import recorded_run

MAINTAINER = Person("maintainer", is_maintainer=True)
REQUEST = LiveRequest(
    *("o/r", 1, "", "Add a field", Person("author"), "head", "main", True, False, False, 100.5),
    reviews=(LiveReview(MAINTAINER, ReviewState.APPROVED, "head", "Good"),),
    reactions=(Reaction(MAINTAINER, Emoji.THUMBS_UP),),
    checks=(LiveCheck("lint", CheckState.SUCCESS, "ci", "head"),),
)
APPROVED = StampCase(
    policy=StampPolicy(deny={"ledger": {"match": {"any": [r"ledger\d"]}}}),
    head="head",
    files=(ChangedFile("shop/models.py", lines=2),),
    grants=(Grant("shop", 40),),
    owners={"shop/models.py": ("@org/shop",)},
    familiarity=Familiarity(1, 0, 0, None),
    analysis=Analysis(),
    request=REQUEST,
    targets=("main",),
    opinion=Opinion("APPROVE", "Fine.", "low"),
)


def test_a_bundle_keeps_every_fact():
    recorded, case = read_bundle(render_bundle(APPROVED), "bundle")
    assert recorded["final_verdict"] == "APPROVE"
    assert case == APPROVED
    assert differences(recorded, case) == []


def test_an_approval_that_0_2_0_gave_beside_an_issue_still_verifies():
    recorded, case = read_bundle(Path(__file__).with_name("approved_by_0_2_0.json").read_text(), "bundle")
    assert recorded["final_verdict"] == "APPROVE"
    assert case.opinion.issues == ("A nit.",)
    assert differences(recorded, case) == []


@pytest.mark.parametrize(
    ("version", "edit", "differing"),
    [
        ("0.2.0", {"reason": "Nothing is approved until the policy is mended. Line 1."}, []),
        ("0.2.0", {"verdict": "WAIT"}, ["objections"]),
        (__version__, {"reason": "Something else."}, ["objections"]),
    ],
)
def test_only_another_release_may_word_an_objection_differently(version, edit, differing):
    recorded, case = read_bundle(render_bundle(replace(APPROVED, policy_problem="Line 1.")), "bundle")
    recorded["objections"][0] |= edit
    assert differences(recorded | {"stamp_version": version}, case) == differing


@pytest.mark.parametrize(
    "text", ["Do not merge: postgres://app:Zq81kfo3Lw0x@db/app", 'password = "Zq81kfo3Lw0x, do not merge"']
)
def test_masking_a_credential_does_not_alter_the_verdict(text):
    bundle = render_bundle(replace(APPROVED, request=replace(REQUEST, remarks=(Remark(MAINTAINER, text, at=1),))))
    recorded, case = read_bundle(bundle, "bundle")
    assert "Zq81kfo3Lw0x" not in bundle
    assert recorded["final_verdict"] == "REFUSE"
    assert differences(recorded, case) == []


def test_a_crash_leaves_a_bundle_that_approves_nothing(tmp_path):
    with pytest.raises(KeyError), recorded_run(tmp_path / "bundle.json") as run:
        run.case = APPROVED
        raise KeyError("a secret")
    recorded, _ = read_bundle((tmp_path / "bundle.json").read_text(), "bundle")
    assert recorded["final_verdict"] == "ERROR"
    assert "a secret" not in str(recorded)
