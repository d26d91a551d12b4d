"""Changes to an OpenAPI 3 or Swagger 2 document that break its clients."""

from collections.abc import Iterable

from agents.evidence.documents import format_of
from agents.rollout_risk.api_breaks import Found, deduplicate_and_cap
from agents.rollout_risk.openapi.rules import RULES
from agents.rollout_risk.rule import Detector
from agents.rollout_risk.scan import Scan
from arbitration.change import paths_of


def _breaks(scan: Scan) -> Iterable[Found]:
    if not any(format_of(path) in ("yaml", "json") for path in paths_of(scan.change.files)):
        return ()
    from agents.rollout_risk.openapi.changes import api_breaks

    return deduplicate_and_cap(api_breaks(scan))


DETECTOR = Detector("OpenAPI", _breaks, RULES)
