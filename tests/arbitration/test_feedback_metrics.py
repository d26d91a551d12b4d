from hypothesis import given
from hypothesis import strategies as st

from arbitration.precision import Judged, Tally, tally_rules, tally_verdict
from arbitration.verdict import Verdict

HOLD, REVIEW, PROCEED = Verdict.HOLD, Verdict.REVIEW, Verdict.PROCEED
VERDICTS = st.lists(st.builds(Judged, st.sampled_from(Verdict), st.just(()), st.booleans(), st.booleans()))


def percentages(verdicts):
    holds = tally_verdict(verdicts, HOLD)
    return holds.precision_pct, holds.weak_precision_pct, holds.coverage_pct, holds.unlabeled_pct


def test_the_four_metrics():
    verdicts = [Judged(HOLD, confirmed=True)] * 3 + [Judged(HOLD, false_positive=True)] + [Judged(HOLD)] * 12
    assert percentages(verdicts) == (75, 93.75, 25, 75)


def test_a_zero_denominator_is_none():
    assert percentages([]) == (None,) * 4
    assert percentages([Judged(HOLD)]) == (None, 100, 0, 100)


@given(VERDICTS)
def test_conflicts_and_other_verdicts_move_no_percentage(verdicts):
    noise = [Judged(HOLD, (), True, True), Judged(REVIEW, confirmed=True), Judged(PROCEED, false_positive=True)]
    assert percentages(verdicts + noise) == percentages(verdicts)


def test_rules_come_noisiest_first_and_share_a_label():
    verdicts = [
        Judged(HOLD, ("a", "z"), false_positive=True),
        Judged(REVIEW, ("z", "z"), false_positive=True),
        Judged(HOLD, ("a",), confirmed=True),
        Judged(PROCEED, ("quiet",), false_positive=True),
    ]
    assert list(tally_rules(verdicts).items()) == [("z", Tally(0, 2, 0, 0)), ("a", Tally(1, 1, 0, 0))]
