import random
import re

import pytest

from agents.evidence import Evidence
from agents.rollout_risk.agent import RolloutRiskAgent
from agents.rollout_risk.protection_removed.losses import losses
from agents.rollout_risk.protection_removed.outline import read_units
from agents.rollout_risk.scan import Scan
from arbitration.policy import Policy
from releaseguard.changes.git import git_change
from tests.support.analysis import on_patch, on_repo
from tests.support.rule_cases import CASES, read_case

VIEW = "def export(request):\n    return rows()\n"
GUARDED = f"@login_required\n{VIEW}"
SAMPLES = [
    (f"case{number}/{path}", text)
    for number, case in enumerate(sorted(CASES.glob("protection-*/*.case")))
    for path, text in read_case(case).base.items()
]


def own(result):
    return [(f.severity, f.location.line_start) for f in result.findings if f.category == "protection_removed"]


@pytest.mark.parametrize(
    ("path", "before", "after", "line"),
    [
        ("views.py", VIEW, f"{VIEW}@csrf_exempt\ndef webhook(request):\n    return receive()\n", 3),
        ("views.py", VIEW, f"{VIEW}if settings.INSECURE:\n    session.verify = False\n", 4),
        ("views.py", VIEW.replace(":\n", ":\n    if not request.user.is_staff:\n        return []\n"), VIEW, 2),
        ("theme.js", "start()\n", "res.cookie('theme', 'dark', { httpOnly: false })\n", 1),
    ],
    ids=["new-webhook", "opt-in", "early-return", "cookie-for-scripts"],
)
def test_what_may_be_meant_is_medium(repo, path, before, after, line):
    assert own(on_repo(RolloutRiskAgent(), repo.propose({path: before}, {path: after}))) == [("medium", line)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read_alike(repo, encoding):
    before, after = (f"# Café\n{text}".replace("\n", "\r\n").encode(encoding) for text in (GUARDED, VIEW))
    assert own(on_repo(RolloutRiskAgent(), repo.propose({"views.py": before}, {"views.py": after}))) == [("high", 2)]


def test_comments_and_layout_lose_no_guard(repo):
    chance = random.Random(1)

    def commented(path, text):
        comment = "# login_required, verify=False" if path.endswith(".py") else "// requireAuth"
        return re.sub(r"\n", lambda _: chance.choice(["\n", "\n\n", f"  {comment}\n", f"\n{comment}\n"]), text)

    repo.propose(dict(SAMPLES), {path: commented(path, text) for path, text in SAMPLES})
    with git_change(repo.path, "main", "HEAD") as change:
        assert list(losses(Scan(change, Evidence(change, Policy()), ()))) == []


def test_damaged_code_is_still_outlined():
    chance = random.Random(1)
    for path, text in chance.choices(SAMPLES, k=400):
        at = chance.randrange(len(text))
        damage = chance.choice(["", "(", ")", "é", "&&", " or ", ".", "!", "{"])
        module, *units = read_units(path, text[:at] + damage + text[at + chance.randrange(12) :])
        assert all(module in unit.lineage() for unit in units)


def test_a_stray_word_in_a_condition_keeps_its_guard():
    _, function = read_units("a.js", "function f() { if (!user b || locked) throw new ForbiddenError() }")
    assert {guard.name for guard in function.guards} == {"ForbiddenError"}


def test_a_patch_says_that_guards_were_not_compared(repo):
    result = on_patch(RolloutRiskAgent(), repo.propose({"views.py": GUARDED}, {"views.py": VIEW}))
    assert [gap.needed for gap in result.unexamined if "lost a guard" in gap.reason] == [False]


@pytest.mark.parametrize(
    ("path", "padding", "needed"),
    [("views.py", f"x = {'[' * 3000}1{']' * 3000}\n", True), ("bundle.js", f"f('{'a' * 20_000}')\n", False)],
    ids=["deep", "minified"],
)
def test_a_file_past_a_limit_is_listed(repo, path, padding, needed):
    repo.propose({path: f"require_permission(user)\n{padding}"}, {path: padding})
    gaps = on_repo(RolloutRiskAgent(), repo).unexamined
    assert [gap.needed for gap in gaps if "guards were not compared" in gap.reason] == [needed]


def test_a_guard_is_followed_through_helpers_that_the_change_leaves_alone(repo):
    helpers = "def vet(request):\n    screen(request)\n\ndef screen(request):\n    check_permission(request)\n"
    before, after = (f"{view}\n{helpers}" for view in (f"@vet\n{VIEW}", VIEW))
    assert own(on_repo(RolloutRiskAgent(), repo.propose({"views.py": before}, {"views.py": after}))) == [("high", 1)]


def test_a_guard_may_move_into_an_unedited_helper_of_another_edited_file(repo):
    helper = "def screen(request):\n    check_permission(request)\n"
    imports = "from helpers import screen\n\ndef vet(request):\n    screen(request)\n\n"
    base = {"helpers.py": helper, "views.py": f"{imports}@login_required\ndef show(request):\n    return 1\n"}
    head = {"helpers.py": f"from auth import login_required\n{helper}"}
    head["views.py"] = f"{imports}def show(request):\n    vet(request)\n    return 1\n"
    assert own(on_repo(RolloutRiskAgent(), repo.propose(base, head))) == []
