"""What the OpenAPI and protobuf detectors share.

Each walks two versions of a contract once and names the rule that every difference falls under.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from agents.evidence.secrets import redact_recognised
from agents.rollout_risk.rule import Hit, Rule
from agents.rollout_risk.scan import Scan
from arbitration.findings import Severity
from arbitration.paths import extension_of
from arbitration.paths.hints import Use, hints_of
from arbitration.text import count

MAX_LISTED = 25
_STILL_BINDS = (Use.DOCS, Use.GENERATED)


class Found(NamedTuple):
    rule: str
    hit: Hit


def api_rule(id: str, severity: Severity, *, reason: str, remedy: str) -> Rule[Found]:
    return Rule(id, "breaking_api", severity, reason, remedy, lambda found: [found.hit] if found.rule == id else [])


def is_contract(scan: Scan, path: str) -> bool:
    """Whether an API file binds clients. Generated ones and those in docs do; fixtures and vendored copies do not."""
    return scan.is_deployed(path, even_as=_STILL_BINDS)


def is_contract_path(path: str) -> bool:
    """`is_contract` by the path alone, for a search of all the unchanged files."""
    return all(hint.use in _STILL_BINDS for hint in hints_of(path))


def is_compiled(scan: Scan, path: str) -> bool:
    """Whether it is a `.proto` file that is part of the contract."""
    return extension_of(path) == "proto" and is_contract(scan, path)


def deduplicate_and_cap(found: Iterable[Found]) -> Iterator[Found]:
    """Drop repeats, and past `MAX_LISTED` hits of one rule in one file let the last speak for the rest."""
    groups: dict[tuple[str, str], list[Hit]] = {}
    for rule, hit in dict.fromkeys(found):
        groups.setdefault((rule, hit.path), []).append(hit)
    for (rule, _), hits in groups.items():
        if len(hits) > MAX_LISTED:
            last, rest = hits[MAX_LISTED - 1], count(len(hits) - MAX_LISTED, "more change")
            hits[MAX_LISTED - 1 :] = [replace(last, title=f"{last.title}, and {rest} of this kind")]
        # Titles quote enum values and `$ref` addresses.
        yield from (Found(rule, replace(hit, title=redact_recognised(hit.title))) for hit in hits)
