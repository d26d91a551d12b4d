"""Changes to a GraphQL schema that break queries written against the old one."""

from collections.abc import Iterable

from agents.rollout_risk.api_breaks import Found, api_rule, deduplicate_and_cap, is_contract
from agents.rollout_risk.graphql.definitions import may_hold_schema
from agents.rollout_risk.rule import Detector
from agents.rollout_risk.scan import Scan
from arbitration.change import Content
from arbitration.findings import Severity

REMOVED = api_rule(
    "graphql-removed",
    Severity.HIGH,
    reason="A query that names it is refused whole, and loaded pages and installed apps go on sending their queries.",
    remedy="Mark it `@deprecated`, and remove it once its traffic has stopped.",
)
INCOMPATIBLE = api_rule(
    "graphql-incompatible",
    Severity.HIGH,
    reason="Existing queries will be refused, or get values that their clients were promised would never come.",
    remedy="Make new input optional or give it a default. For another type, add a field and deprecate the old one.",
)
UNPARSABLE = api_rule(
    "graphql-unparsable",
    Severity.HIGH,
    reason="A server that loads this schema will not start, and no code can be generated from it.",
    remedy="Correct the syntax at the line shown.",
)


def _breaks(scan: Scan) -> Iterable[Found]:
    files = [
        file
        for file in scan.change.files
        if file.content not in (Content.SYMLINK, Content.SUBMODULE)
        and may_hold_schema(file, scan.evidence)
        and any(is_contract(scan, path) for path in file.paths)
    ]
    if not files:
        return ()
    from agents.rollout_risk.graphql.changes import schema_breaks

    return deduplicate_and_cap(schema_breaks(scan, files))


DETECTOR = Detector("graphql", _breaks, (REMOVED, INCOMPATIBLE, UNPARSABLE))
