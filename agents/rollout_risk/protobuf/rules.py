"""The kinds of difference between two versions of protobuf definitions."""

from agents.rollout_risk.api_breaks import api_rule
from arbitration.findings import Severity

FIELD_REMOVED = api_rule(
    "proto-field-removed",
    Severity.HIGH,
    reason="Its number is free to be used again, and old peers and stored data would then be misread.",
    remedy="Add `reserved` for its number and its name, or keep it and mark it `deprecated`.",
)
ENUM_VALUE_REMOVED = api_rule(
    "proto-enum-value-removed",
    Severity.HIGH,
    reason="Old peers and stored data still hold this value, and its number is free to take another meaning.",
    remedy="Add `reserved` for its number and its name, or keep it and mark it `deprecated`.",
)
RENUMBERED = api_rule(
    "proto-renumbered",
    Severity.HIGH,
    reason="Only numbers travel on the wire, so old and new code will drop or misread each other's data.",
    remedy="Keep each number's meaning for good, and give new fields and values numbers that were never used.",
)
FIELD_RETYPED = api_rule(
    "proto-field-retyped",
    Severity.HIGH,
    reason="Old and new code will not read this field in the same way.",
    remedy="Add a field with a new number, and deprecate the old one.",
)
REQUIRED_CHANGED = api_rule(
    "proto-required-changed",
    Severity.HIGH,
    reason="A message that lacks a required field is refused whole by the side that requires it.",
    remedy="Leave `required` fields as they are, and check new ones in code.",
)
RENAMED = api_rule(
    "proto-json-name-changed",
    Severity.HIGH,
    reason="JSON carries names, not numbers, so JSON clients and stored JSON will no longer match.",
    remedy="Keep the old name in JSON: `json_name` for a field, `allow_alias` for an enum value.",
)
RPC_REMOVED = api_rule(
    "proto-rpc-removed",
    Severity.HIGH,
    reason="Clients that still call it will get `UNIMPLEMENTED`.",
    remedy="Mark it `deprecated`, and remove it once its traffic has stopped.",
)
RPC_CHANGED = api_rule(
    "proto-rpc-changed",
    Severity.HIGH,
    reason="Existing clients send and expect the old messages, in the old number.",
    remedy="Add an RPC with the new signature, and deprecate the old one.",
)
PACKAGE_CHANGED = api_rule(
    "proto-package-changed",
    Severity.HIGH,
    reason="The package is part of every gRPC route and every `Any` type URL.",
    remedy="Serve the new package beside the old one until clients have moved.",
)
UNPARSABLE = api_rule(
    "proto-unparsable",
    Severity.HIGH,
    reason="No code can be generated from this file, or from any that imports it.",
    remedy="Fix the syntax; `protoc` or `buf build` gives the details.",
)
MAY_BREAK = api_rule(
    "proto-may-break",
    Severity.MEDIUM,
    reason="Today's peers still understand each other, but generated code, stored data or a later change may not.",
    remedy="Check the code and data that use it. Keep removed numbers and names `reserved`.",
)

RULES = (
    FIELD_REMOVED,
    ENUM_VALUE_REMOVED,
    RENUMBERED,
    FIELD_RETYPED,
    REQUIRED_CHANGED,
    RENAMED,
    RPC_REMOVED,
    RPC_CHANGED,
    PACKAGE_CHANGED,
    UNPARSABLE,
    MAY_BREAK,
)
