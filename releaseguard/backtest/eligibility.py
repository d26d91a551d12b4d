"""Whether stamp would have put a past change to the model."""

from dataclasses import replace

from arbitration.decision import Decision
from arbitration.stamp.judgement import judge
from releaseguard.settings import LoadedPolicy
from releaseguard.stamp.prepare import case_for, with_decision
from releaseguard.stamp.rules import load_rules


def is_stamp_eligible(decision: Decision, given: LoadedPolicy | None) -> bool:
    """Always in policy mode: history names no logins, and holds no reviews to assure risky territory."""
    rules = load_rules(decision.change, given)
    case = with_decision(case_for(decision.change, rules, dry_run=True), decision, rules)
    return not judge(replace(case, policy=case.policy.model_copy(update={"mode": "policy"}))).objections
