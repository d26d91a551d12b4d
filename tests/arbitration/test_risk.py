import math
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbitration.change import Change, FileChange, FileStatus, Hunk
from arbitration.decision import decide
from arbitration.findings import AgentResult, AgentStatus, Finding, Location, Severity
from arbitration.policy import Policy
from arbitration.risk.assessment import RISK_AGENT, Dimension, Regression, RiskAssessment, Tier
from arbitration.risk.features import FEATURES, diff_counts, message_counts
from arbitration.risk.fit import Example, train
from arbitration.risk.history_tier import FilePast, history_tier
from arbitration.risk.issue_tier import LinkedIssue, issue_tier
from arbitration.risk.metadata_tier import Author, metadata_tier
from arbitration.risk.model import Model, logistic
from arbitration.risk.places import read_first
from arbitration.risk.ranking import caught_in_top, roc_auc


def edit(path, *lines, size=1, old_path=None):
    return FileChange(path, FileStatus.MODIFIED, old_path, (Hunk(1, 1, lines or ("+x",) * size),))


def scores(tier):
    return {dimension.name: dimension.score for dimension in tier.dimensions}


def of_files(*files, protected=()):
    return scores(metadata_tier([edit(f) if isinstance(f, str) else f for f in files], protected, Author()))


def assessment(*tier_scores, percentile=50):
    tiers = (Tier((Dimension("D", "v", score, f"signal {score}"),) if score else ()) for score in tier_scores)
    return RiskAssessment(*tiers, Regression(0.1, (), percentile, 100, False))


@pytest.mark.parametrize(
    ("tiers", "weights", "score", "level"),
    [
        ((1, 3, 5), [50, 30, 20], 2, "moderate"),
        ((2, 3, 3), [50, 30, 20], 3, "elevated"),
        ((1, 5, 0), [62, 38], 3, "elevated"),
        ((5, 0, 1), [71, 29], 4, "high"),
        ((0, 1, 2), [60, 40], 1, "low"),
        ((5, 0, 0), [100], 5, "critical"),
        ((0, 0, 0), [], 3, "elevated"),
    ],
)
def test_a_missing_tiers_weight_is_shared_out(tiers, weights, score, level):
    risk = assessment(*tiers)
    assert (list(risk.weights.values()), risk.score, risk.level) == (weights, score, level)


def test_the_rationale_names_a_bad_signal_that_the_average_hides():
    assert assessment(1, 1, 5).rationale == "Moderate risk (2/5). What stands out: signal 5."


def test_size_anchors_and_their_collapse():
    files = [of_files(*(f"{n}.md" for n in range(k)))["FILES_CHANGED"] for k in (3, 4, 10, 11, 25, 26, 50, 51)]
    lines = [of_files(edit("a.md", size=k))["LINES_CHANGED"] for k in (99, 100, 299, 300, 799, 800, 1999, 2000)]
    assert files == lines == [1, 2, 2, 3, 3, 4, 4, 5]
    assert [of_files(edit("a.md", size=k))["BLAST_RADIUS"] for k in (99, 100, 499, 500)] == [1, 3, 3, 5]
    # Size counts once, as 5; then five quiet signals, a person (2) and a newcomer (4).
    assert metadata_tier([edit("a.md", size=500)], (), Author(False, True)).score == 2


@pytest.mark.parametrize(
    ("name", "files", "score"),
    [
        ("PROTECTED_PATH_COUNT", ["deploy/a", "bin/x", "src/deploy/a"], 3),
        ("PROTECTED_PATH_COUNT", ["bin", "infra/a.tf"], 5),
        ("PROTECTED_PATH_COUNT", [edit("elsewhere", old_path="deploy/a")], 3),
        ("SECURITY_SENSITIVE_COUNT", ["a/auth/b.py", "author/b.py"], 3),
        ("SECURITY_SENSITIVE_COUNT", ["src/auth.py"], 3),
        ("SECURITY_SENSITIVE_COUNT", ["ui/tokens/colors.css"], 1),
        ("SECURITY_SENSITIVE_COUNT", [f"crypto/{n}" for n in range(3)], 4),
        ("SECURITY_SENSITIVE_COUNT", [f"rbac/{n}" for n in range(4)], 5),
        ("CI_WORKFLOW_CHANGED", [".github/workflows/a.yml"], 4),
        ("CI_WORKFLOW_CHANGED", ["docs/Makefile"], 1),
        ("DEPENDENCY_FILES_CHANGED", ["uv.lock", "tests/package.json"], 3),
        ("DEPENDENCY_FILES_CHANGED", ["go.mod", "go.sum"], 5),
        ("TEST_FILE_RATIO", ["README.md"], 1),
        ("TEST_FILE_RATIO", ["a.py"], 5),
        *(
            ("TEST_FILE_RATIO", ["test_a.py", *(f"{n}.py" for n in range(k))], score)
            for k, score in ((1, 1), (2, 2), (9, 3), (10, 4))
        ),
    ],
)
def test_path_anchors(name, files, score):
    assert of_files(*files, protected=("deploy/", "bin", "*.tf"))[name] == score


def test_a_protected_pattern_may_start_with_a_dot_and_a_slash():
    assert of_files("ops/a.tf", protected=("./ops/*.tf",)) == of_files("ops/a.tf", protected=("ops/*.tf",))


@pytest.mark.parametrize(
    ("field", "name", "edges"),
    [
        ("commits_30_days", "COMMITS_30D", (2, 6, 11, 21)),
        ("authors", "AUTHORS_90D", (2, 3, 5, 8)),
        ("days_untouched", "DAYS_UNTOUCHED", (7, 31, 91, 181)),
        ("fixes", "FIX_COMMITS_90D", (1, 2, 4, 7)),
        ("absent_partners", "ABSENT_PARTNERS_90D", (1, 2, 4, 7)),
        ("reverts_in_a_year", "REVERTS_365D", (1, 2, 4, 7)),
        ("workarounds", "WORKAROUND_COMMITS_90D", (1, 2, 4, 7)),
        ("open_threads", "OPEN_THREADS", (1, 3, 6, 11)),
        ("days_open", "DAYS_OPEN", (7, 31, 91, 181)),
        ("days_idle", "DAYS_IDLE", (2, 8, 31, 91)),
    ],
)
def test_each_count_steps_up_at_its_anchors(field, name, edges):
    def tier(**value):
        return (
            issue_tier(LinkedIssue(**value)) if hasattr(LinkedIssue, field) else history_tier([FilePast("a", **value)])
        )

    found = [scores(tier(**{field: edge + step}))[name] for edge in edges for step in (-1, 0)]
    assert found == [1, 2, 2, 3, 3, 4, 4, 5]


def test_history_averages_files_and_scores_only_new_files_as_two():
    assert scores(history_tier([FilePast("a", fixes=9), FilePast("b")]))["FIX_COMMITS_90D"] == 3
    assert history_tier([]).score == 2


@pytest.mark.parametrize(
    ("issue", "score"),
    [
        (None, None),
        (LinkedIssue(), None),
        (LinkedIssue(labels=("enhancement", "non-breaking")), 1),
        (LinkedIssue(labels=("tech-debt",)), 2),
        (LinkedIssue(labels=("area/security",)), 3),
        (LinkedIssue(labels=("security", "Breaking Change")), 5),
        (LinkedIssue(labels=("priority::critical",)), 5),
        (LinkedIssue(days_open=1, days_idle=100), 5),
        (LinkedIssue(scope="fits", criteria_met="none", rollback="additive"), 3),
        (LinkedIssue(scope="well over", criteria_met="most"), 3),
    ],
)
def test_the_issue_tier_averages_what_is_known(issue, score):
    assert issue_tier(issue).score == score


def verdict(risk, status=AgentStatus.OK, **settings):
    policy = Policy(risk_assessment=settings, matrix={"risk_score": "HOLD"})
    result = AgentResult(RISK_AGENT, status, metadata={RISK_AGENT: risk} if risk else {})
    decision = decide(Change((edit("a.py"),)), [result], policy)
    assert decision.results == () and bool(decision.risk) == bool(risk)
    return decision.verdict


def test_thresholds_are_off_by_default_and_inclusive():
    risk = assessment(4, 4, 4, percentile=90)
    assert verdict(assessment(5, 5, 5, percentile=100)) == verdict(risk, score_threshold=5) == "PROCEED"
    assert verdict(risk, percentile_threshold=91) == "PROCEED"
    assert verdict(risk, score_threshold=4) == verdict(risk, percentile_threshold=90) == "HOLD"


@pytest.mark.parametrize(
    ("severity", "percentile", "mean", "policy", "outcome"),
    [
        ("critical", 0, 1, {}, "HOLD: High risk (4/5), since it has a critical finding."),
        ("high", 0, 1, {}, "REVIEW: Elevated risk (3/5), since it has a high finding."),
        ("high", 0, 1, {"matrix": {"med_risk": "HOLD"}}, "HOLD: High risk (4/5), since the verdict is HOLD."),
        ("medium", 89, 1, {}, "PROCEED: Low risk (1/5). No signal stands out."),
        ("low", 90, 1, {}, "PROCEED: Elevated risk (3/5), since it is riskier than 90% of recent changes."),
        ("critical", 99, 5, {}, "HOLD: Critical risk (5/5). What stands out"),
        ("low", 90, 1, {"risk_assessment": {"score_threshold": 3}}, "REVIEW: Elevated risk (3/5)"),
        ("low", 0, 2, {"risk_assessment": {"score_threshold": 2}, "matrix": {"risk_score": "HOLD"}}, "HOLD: High risk"),
    ],
)
def test_the_verdict_findings_and_percentile_set_a_floor(severity, percentile, mean, policy, outcome):
    found = Finding("id", "rule", "migration", Severity(severity), "Title", location=Location("a.py"))
    risk = AgentResult(RISK_AGENT, metadata={RISK_AGENT: assessment(mean, mean, 0, percentile=percentile)})
    decision = decide(Change((edit("a.py"),)), [AgentResult("rollout_risk", findings=(found,)), risk], Policy(**policy))
    assert f"{decision.verdict}: {decision.risk.rationale}".startswith(outcome)
    assert decision.risk.metadata.score == mean


def test_a_missing_number_counts_as_reaching_its_threshold():
    assert verdict(None, AgentStatus.TIMED_OUT) == verdict(None, AgentStatus.FAILED, score_threshold=6) == "REVIEW"
    assert verdict(None, AgentStatus.TIMED_OUT, score_threshold=5) == "HOLD"
    assert verdict(None, AgentStatus.TIMED_OUT, percentile_threshold=99) == "HOLD"
    assert verdict(None, enabled=False, score_threshold=1, percentile_threshold=1) == "PROCEED"


def test_only_new_code_counts_as_new():
    counts = diff_counts(
        [
            edit("a.c", " if (ready)", "-move(me);", "-old(x1);", "+// if", "+#include <a.h>", "+}", "+if (x1 && y1)"),
            edit("b.c", "+    move(me);"),
            edit("tests/test_a.py", "+if a: pass"),
            edit("app.yaml", "+a: 1", "-a: 2"),
        ]
    )
    assert counts == {
        "new_lines": 1,
        "new_names": 2,
        "inserted_lines": 2,
        "removed_lines": 1,
        "new_conditions": 2,
        "nearby_conditions": 1,
        "other_lines": 2,
    }


def test_one_tidy_commit_does_not_make_a_change_tidy():
    counts = message_counts(["Fix a typo", "Add a cache\n\nIt was slow.\n\nSigned-off-by: A B <a@x.invalid>"])
    assert counts == {"message_words": 3, "tidying": 0, "optimisation": 1}


MODEL = Model(-3, dict.fromkeys(FEATURES, 0) | {"new_lines": 0.5, "author_commits": -0.2}, dict.fromkeys(FEATURES, 2))


def test_a_prediction_gives_its_factors_and_its_place_among_recent_changes():
    recent = [{"new_lines": n, "author_commits": 0} for n in range(0, 200, 2)]
    found = MODEL.predict({"new_lines": 174, "author_commits": 0}, recent, MODEL)
    assert found.probability == pytest.approx(logistic(-3 + 0.5 * (math.log(175) - 2) + 0.4), rel=1e-3)
    assert found.factors == ("174 new lines of code",)
    assert found.percentile == 87
    few = replace(MODEL, intercept=9).predict({"new_lines": 1}, recent[:19], replace(MODEL, distribution=(-4, -3)))
    assert (few.percentile, few.compared_with) == (50, 0)


def test_the_places_to_read_first_are_new_code_and_never_quote_it():
    def lines(sign, name, number):
        return [f"{sign}    {name}_{n} = 1" for n in range(number)]

    retry = (" def pay(key='hunter2'):", "-    send()", "+    try:", "+        send(1)", "+    except E:", "+      x()")
    files = [
        edit("pay.py", *retry, "+", "+def refund():", "+    if late:", *lines("+", "new", 8)),
        edit("from.py", *lines("-", "moved", 50)),
        edit("to.py", *lines("+", "moved", 50)),
        edit("tests/test_pay.py", *lines("+", "test", 50)),
        FileChange("top.py", FileStatus.MODIFIED, None, (Hunk(9, 9, (" ", "+LIMIT = 2"), "def above():"),)),
    ]
    assert [f"{at.file}:{at.line} {at.reason}" for at in read_first(files, MODEL, {"pay.py": 2})] == [
        "pay.py:7 adds `refund`, 10 lines of code, with 1 condition. This file had 2 regressions in the past year.",
        "top.py:10 adds 1 line of code.",
        "pay.py:2 adds 4 lines of code in `pay`, with error handling.",
    ]


@pytest.mark.parametrize("start", [[" def a():", '+    """Use it so:'], ["     as below."]], ids=["whole", "cut off"])
def test_a_docstrings_example_is_no_place_to_read(start):
    file = edit("a.py", *start, "+    def example(n):", "+        if n: go()", '+    """', "+    b = 1")
    [place] = read_first([file], MODEL, {})
    assert place.reason.startswith("adds 1 line of code")


@given(st.lists(st.builds(str.__add__, st.sampled_from("+- "), st.sampled_from(["", "def f():", "  if x: y", "}"]))))
def test_a_place_lies_within_its_hunk(lines):
    places = read_first([edit("a.py", *lines, " end"), edit("a.yaml", *lines, " end")], MODEL, {})
    assert len(places) <= 3 and all(1 <= place.line <= 1 + sum(x[0] != "-" for x in lines) for place in places)


def test_training_finds_the_true_weight_despite_projects_that_name_culprits_at_different_rates():
    chance = random.Random(1)

    def project(intercept, largest):
        sizes = [int(math.exp(chance.uniform(0, largest))) for _ in range(1500)]
        return [Example({"new_lines": n}, chance.random() < logistic(intercept + 0.6 * math.log1p(n))) for n in sizes]

    weights = dict(train([project(-1, 4), project(-4, 8)]).weights)
    assert 0.4 < weights.pop("new_lines") < 0.65  # Shrunk, by design.
    assert set(weights.values()) == {0}


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), max_size=25))
def test_ranking_figures_match_their_definitions(rows):
    rows = [*rows, (2, True), (2, False)]
    values, labels = zip(*rows, strict=True)
    pairs = [(a > b) + (a == b) / 2 for a, bad in rows if bad for b, also in rows if not also]
    assert roc_auc(values, labels) == pytest.approx(sum(pairs) / len(pairs))
    assert caught_in_top([0] * len(rows), labels, 0.2) == pytest.approx(0.2)
    assert caught_in_top(labels, labels, sum(labels) / len(rows)) == pytest.approx(1)
