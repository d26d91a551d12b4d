"""The rule ids that are not rollout rules, and that policy therefore cannot retune one by one."""

from typing import NamedTuple

from arbitration.findings import AgentName
from arbitration.metadata.ai_reviewer import QUALITY_RULE, SHOWSTOPPER_RULE


class OtherRule(NamedTuple):
    agent: AgentName
    severity: str
    reason: str
    remedy: str


OTHER_RULES = {
    SHOWSTOPPER_RULE: OtherRule(
        AgentName.AI_REVIEWER,
        "varies",
        "A model reported a bug, a break, a security hole, or behaviour that the stated intent hides. It gives HOLD if "
        "it is critical, the model is confident, and the quoted line is in the diff. Any other critical or high "
        "finding gives REVIEW.",
        "Check it against the code, since a model can be wrong. If a false alarm recurs, explain why in a `REVIEW.md` "
        "on the target branch, or set `RG_REVIEWER_SELF_REFLECTION=true`.",
    ),
    QUALITY_RULE: OtherRule(
        AgentName.AI_REVIEWER,
        "varies",
        "A model reported something that will make the code harder to maintain. Blocker, Major and Minor are shown as "
        "medium, low and info, and none raises the verdict.",
        "Take the suggestion or leave it. Put the team's conventions in a `REVIEW.md` on the target branch.",
    ),
    "unusable-test-map": OtherRule(
        AgentName.SELECTIVE_TEST,
        "medium",
        "A recorded test map is unreadable or from unrelated history, so the whole suite has to run.",
        "Record it again on the target branch with `analyzer record`, or delete it.",
    ),
}
