"""Changes to `.proto` files that break the wire or JSON format, or a gRPC service."""

from collections.abc import Iterable

from agents.rollout_risk.api_breaks import Found, deduplicate_and_cap, is_compiled
from agents.rollout_risk.protobuf.rules import RULES
from agents.rollout_risk.rule import Detector
from agents.rollout_risk.scan import Scan
from arbitration.change import Content


def _breaks(scan: Scan) -> Iterable[Found]:
    files = [
        file
        for file in scan.change.files
        if file.content not in (Content.SYMLINK, Content.SUBMODULE)
        and (is_compiled(scan, file.path) or is_compiled(scan, file.base_path))
    ]
    if not files:
        return ()
    from agents.rollout_risk.protobuf.changes import proto_breaks

    return deduplicate_and_cap(proto_breaks(scan, files))


DETECTOR = Detector("protobuf", _breaks, RULES)
