"""Changes to ReleaseGuard's own policy, which take effect only once merged."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents.evidence.documents import ParseError
from agents.evidence.policy_file import parse_policy
from agents.rollout_risk.rule import Detector, Hit, rule
from agents.rollout_risk.scan import Scan
from arbitration.change import FileChange
from arbitration.findings import Severity
from arbitration.policy import POLICY_PATHS


@dataclass(frozen=True, slots=True)
class PolicyChange:
    file: FileChange
    problem: ParseError | None = None


def policy_changes(scan: Scan) -> Iterator[PolicyChange]:
    for file in scan.change.files:
        if file.path in POLICY_PATHS:
            yield PolicyChange(file, _problem(scan, file))
        elif file.old_path in POLICY_PATHS:
            yield PolicyChange(file)


def _problem(scan: Scan, file: FileChange) -> ParseError | None:
    text = scan.evidence.new_text(file)
    if text is None and scan.evidence.patch_only:
        scan.disclose(file.path, "A patch does not show enough of the policy to validate it.")
        return None
    if text is None:
        return ParseError("it is not a regular text file")
    try:
        parse_policy(text, scan.known_rules)
    except ParseError as error:
        return error
    return None


@rule(
    "policy-broken",
    "config_drift",
    Severity.HIGH,
    reason="Once this is merged, every change is judged by the defaults and gets REVIEW until the policy is fixed.",
    remedy="Correct the policy; `analyzer analyze --config .releaseguard.yml` checks it locally.",
)
def policy_broken(change: PolicyChange) -> Iterator[Hit]:
    if change.problem:
        yield Hit(change.file.path, change.problem.line, f"The policy would not load: {change.problem.reason}")


@rule(
    "policy-changed",
    "config_drift",
    Severity.LOW,
    reason="This change is judged by the target branch's policy. The new one applies to the changes after it.",
    remedy="Check that whoever looks after the gate agrees.",
)
def policy_changed(change: PolicyChange) -> Iterator[Hit]:
    if not change.problem:
        line = next((line.number for line in change.file.added_lines()), 1)
        yield Hit(change.file.path, line, "The gate's own policy changes")


DETECTOR = Detector("policy", policy_changes, (policy_broken, policy_changed))
