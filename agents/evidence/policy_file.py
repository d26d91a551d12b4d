"""Reading the text of `.releaseguard.yml`."""

import difflib
from collections.abc import Collection

from agents.evidence.documents import ParseError, parse_one
from agents.evidence.validation import validate
from arbitration.policy import Policy
from arbitration.text import code


def parse_policy(text: str, known_rules: Collection[str]) -> Policy:
    """Raises `ParseError`, which names the key, its line and the fix."""
    document = parse_one(text, "yaml")
    for path in document.duplicates:
        raise ParseError(f"{code('.'.join(map(str, path)))} is given twice; keep one", document.line_of(path))
    policy = validate(Policy, document)
    for index, override in enumerate(policy.rollout_risk.rules):
        if override.rule not in known_rules:
            nearest = difflib.get_close_matches(override.rule, sorted(known_rules), n=1, cutoff=0)
            reason = f"there is no rule {code(override.rule)}; did you mean {code(nearest[0])}?"
            raise ParseError(reason, document.line_of(("rollout_risk", "rules", index, "rule")))
    return policy
