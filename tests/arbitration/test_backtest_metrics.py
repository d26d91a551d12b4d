import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbitration.backtest import HotSpot, Judged, RuleNoise, catch_of, hot_spots, noisiest_rules, thresholds
from arbitration.verdict import Verdict


def change(number, verdict=Verdict.PROCEED, lines=1, **fields):
    return Judged(str(number), number, "", verdict, lines, **fields)


@pytest.mark.parametrize(("caught", "total", "interval"), [(0, 10, (0, 0.2775)), (81, 263, (0.2553, 0.3662))])
def test_wilson_intervals(caught, total, interval):
    catch = catch_of(caught, total)
    assert (catch.low, catch.high) == interval


def test_lines_added_flags_as_many_changes_and_shares_out_ties():
    changes = [change(number, percentile=number, score=1) for number in range(100)]
    changes[0] = change(0, Verdict.REVIEW, percentile=0, score=None, causes=("a-rule",))
    rows = {(row.setting, row.value): row for row in thresholds(changes, {"0", *map(str, range(81, 100))})}
    top = rows["percentile_threshold", 90]
    assert (top.flagged, top.catch.share, top.catch_by_lines_added.share) == (10, 0.5, 0.1)
    assert (top.flagged_with_rules, top.catch_with_rules.caught) == (11, 11)
    assert rows["score_threshold", 4].flagged == 1, "an unknown score is flagged"


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 9), st.booleans()), min_size=1, max_size=60))
def test_a_lower_threshold_never_catches_less(facts):
    changes = [change(number, lines=lines, percentile=rank) for number, (rank, lines, _) in enumerate(facts)]
    named = {str(number) for number, fact in enumerate(facts) if fact[2]}
    catches = [row.catch for row in thresholds(changes, named) if row.setting == "percentile_threshold"]
    if len(named) < 10:
        assert not any(catches)
    else:
        assert [catch.caught for catch in catches] == sorted(catch.caught for catch in catches)
        assert all(0 <= catch.low <= catch.share <= catch.high <= 1 for catch in catches)


def test_rules_that_flag_come_before_rules_that_only_fire():
    changes = [change(number, rules=("quiet",), sources=("busy.py",)) for number in range(3)]
    changes.append(change(3, Verdict.HOLD, rules=("loud",), causes=("loud",), sources=("fragile.py",)))
    assert noisiest_rules(changes, {"3"}) == [RuleNoise("loud", 1, 1, 1), RuleNoise("quiet", 3, 0, 0)]
    assert hot_spots(changes, {"3"}, 2) == [HotSpot("fragile.py", 1, 1), HotSpot("busy.py", 3, 0)]
