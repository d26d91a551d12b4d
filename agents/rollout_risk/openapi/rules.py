"""The kinds of difference between two OpenAPI documents."""

from agents.rollout_risk.api_breaks import api_rule
from arbitration.findings import Severity

OPERATION_REMOVED = api_rule(
    "openapi-operation-removed",
    Severity.HIGH,
    reason="Clients that still use the operation will fail.",
    remedy="Mark it `deprecated`, announce a date, and remove it once its traffic has stopped.",
)
INPUT_REMOVED = api_rule(
    "openapi-input-removed",
    Severity.HIGH,
    reason="Clients still send this input, and it will now be ignored or refused.",
    remedy="Keep accepting it, marked `deprecated`, until clients have stopped sending it.",
)
INPUT_REQUIRED = api_rule(
    "openapi-input-required",
    Severity.HIGH,
    reason="Existing clients do not send this input, so their requests will be refused.",
    remedy="Make it optional with a default, or require it in a new version of the operation.",
)
INPUT_NARROWED = api_rule(
    "openapi-input-narrowed",
    Severity.HIGH,
    reason="Values that clients were allowed to send will now be refused.",
    remedy="Keep accepting the old values, or first confirm from traffic that nobody sends them.",
)
OUTPUT_REMOVED = api_rule(
    "openapi-output-removed",
    Severity.HIGH,
    reason="Clients that read this value will find it missing.",
    remedy="Keep sending it, marked `deprecated`, until clients have stopped reading it.",
)
OUTPUT_WIDENED = api_rule(
    "openapi-output-widened",
    Severity.HIGH,
    reason="Clients may now receive values that they were promised would never come.",
    remedy="Put the new values in a new property or version, or update the clients first.",
)
TYPE_CHANGED = api_rule(
    "openapi-type-changed",
    Severity.HIGH,
    reason="Existing clients write or read this value in its old form.",
    remedy="Add a property or parameter with the new form, and deprecate the old one.",
)
DEFAULT_CHANGED = api_rule(
    "openapi-default-changed",
    Severity.HIGH,
    reason="Clients that leave the parameter out get different behaviour, with no error to tell them.",
    remedy="Keep the default, and let clients ask for the new behaviour.",
)
MEDIA_TYPE_REMOVED = api_rule(
    "openapi-media-type-removed",
    Severity.HIGH,
    reason="Clients that send or ask for this media type will fail.",
    remedy="Serve the old media type beside the new one until clients have moved.",
)
RESPONSE_REMOVED = api_rule(
    "openapi-response-removed",
    Severity.HIGH,
    reason="Clients that expect this status will take a successful call for a failure.",
    remedy="Keep the status, or change it in a new version of the operation.",
)
SECURITY_TIGHTENED = api_rule(
    "openapi-security-tightened",
    Severity.HIGH,
    reason="Credentials that worked before will be refused.",
    remedy="Accept the old and the new credentials side by side until clients have moved.",
)
SECURITY_REMOVED = api_rule(
    "openapi-security-removed",
    Severity.HIGH,
    reason="An operation that needed credentials is now open to anyone.",
    remedy="Restore its `security`, or confirm that it is meant to be public.",
)
NOTICE_SHORTENED = api_rule(
    "openapi-notice-shortened",
    Severity.HIGH,
    reason="Clients planned around the `x-sunset` date or `x-stability-level` that was published.",
    remedy="Keep the published promise. A sunset may move later, and a stability level may rise.",
)
UNPARSABLE = api_rule(
    "openapi-unparsable",
    Severity.HIGH,
    reason="Gateways, validators and client generators that load the document will fail.",
    remedy="Fix the syntax, or point the `$ref` at something that exists.",
)
MAY_BREAK = api_rule(
    "openapi-may-break",
    Severity.MEDIUM,
    reason="Tolerant clients will cope with this, but strict or generated ones may not.",
    remedy="Check how the clients handle it, and mention it in the API's changelog.",
)
RETIRED = api_rule(
    "openapi-deprecated-removed",
    Severity.MEDIUM,
    reason="Clients were warned, but any that have not moved will fail.",
    remedy="Confirm from traffic that it is no longer used.",
)

RULES = (
    OPERATION_REMOVED,
    INPUT_REMOVED,
    INPUT_REQUIRED,
    INPUT_NARROWED,
    OUTPUT_REMOVED,
    OUTPUT_WIDENED,
    TYPE_CHANGED,
    DEFAULT_CHANGED,
    MEDIA_TYPE_REMOVED,
    RESPONSE_REMOVED,
    SECURITY_TIGHTENED,
    SECURITY_REMOVED,
    NOTICE_SHORTENED,
    UNPARSABLE,
    MAY_BREAK,
    RETIRED,
)
