"""Reading the text of `.releaseguard.yml`."""

import difflib
from collections.abc import Collection, Sequence

from agents.evidence.documents import Document, LimitError, ParseError, parse_one
from agents.evidence.trees import Tree
from agents.evidence.validation import validate
from arbitration.paths import name_of
from arbitration.policy import Policy
from arbitration.text import code

MAX_POLICY_CHARACTERS = 200_000
"""A policy is read before any timeout applies."""


def policy_document(text: str) -> Document:
    """Raises `ParseError`."""
    if len(text) > MAX_POLICY_CHARACTERS:
        raise LimitError(f"it has more than {MAX_POLICY_CHARACTERS:,} characters; shorten it")
    document = parse_one(text, "yaml")
    for path in document.duplicates:
        raise ParseError(f"{code('.'.join(map(str, path)))} is given twice; keep one", document.line_of(path))
    return document


def parse_policy(text: str, known_rules: Collection[str]) -> Policy:
    """Raises `ParseError`, which names the key, its line and the fix."""
    document = policy_document(text)
    policy = validate(Policy, document)
    for index, override in enumerate(policy.rollout_risk.rules):
        if override.rule not in known_rules:
            nearest = difflib.get_close_matches(override.rule, sorted(known_rules), n=1, cutoff=0)
            reason = f"there is no rule {code(override.rule)}; did you mean {code(nearest[0])}?"
            raise ParseError(reason, document.line_of(("rollout_risk", "rules", index, "rule")))
    return policy


def unread_policy(target: Tree, folder: str, names: Sequence[str]) -> str | None:
    """A sentence, if a file that was meant as the policy is not the one read. Its rules must not lapse in silence."""
    found = target.namesakes(folder, names)
    used = next((path for name in names for path in found if name_of(path) == name), None)
    for path in found:
        if not used:
            return f"{code(path)} on the target branch is not read. Rename it to {code(name_of(path).lower())}."
        if target.id_of(path) != target.id_of(used):
            return f"{code(path)} on the target branch is not read, since {code(used)} is. Keep one of them."
    return None
