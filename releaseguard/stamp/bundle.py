"""The evidence bundle: a verdict, with everything needed to reach it again."""

import json
from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from agents.evidence.secrets import redact
from arbitration.stamp.case import RecordedKinds, StampCase
from arbitration.stamp.classification import Tier
from arbitration.stamp.judgement import judge
from arbitration.stamp.people import stance_in
from arbitration.stamp.policy import DenyCategory
from releaseguard import __version__
from releaseguard.render.json_report import to_json
from releaseguard.system.errors import InputError

SCHEMA_VERSION = "1"
_DENIED_LATER = {
    "agent_instructions": ("*",),
    "deps_toolchain": (
        *("gems.locked", "conda-lock.y*ml", "*-gradle.lockfile", "*devcontainer-lock.json", "Brewfile.lock.json"),
        *("lazy-lock.json", "aqua-checksums.json"),
    ),
}
_CASE = TypeAdapter(StampCase)


def bundle_of(case: StampCase) -> dict[str, Any]:
    judgement, request = judge(case), case.request
    kind = asdict(judgement.classification)
    ownership = {"teams": sorted({owner for owners in case.owners.values() for owner in owners}), "files": case.owners}
    return {
        "schema_version": SCHEMA_VERSION,
        "stamp_version": __version__,
        "policy_hash": case.policy_hash,
        "mode": case.policy.mode,
        "repo": request and request.repository,
        "pr_number": request and request.number,
        "url": request and request.url,
        "title": request.title if request else case.title,
        "author": request and request.author.login,
        "target_branch": request and request.target_branch,
        "base_sha": case.base,
        "head_sha": case.head,
        "final_verdict": judgement.verdict,
        "objections": [asdict(objection) for objection in judgement.objections],
        "gates": [asdict(gate) for gate in judgement.gates],
        "classification": kind | {"deny_categories": list(kind["denied"]), "ownership": ownership},
        "assurance": asdict(judgement.assurance),
        "triggered_signals": [asdict(signal) for signal in case.analysis.signals] if case.analysis else [],
        "reviewer": case.opinion and asdict(case.opinion),
        "case": _CASE.dump_python(case),
    }


def render_bundle(case: StampCase, **more: object) -> str:
    """Render the bundle as JSON. `more` holds keys that the verdict does not depend on, such as what was done."""
    return to_json(bundle_of(_without_secrets(case)) | more)


def _without_secrets(case: StampCase) -> StampCase:
    """Mask credentials in the request's text, since a bundle outlives a comment that is deleted for holding one."""
    if (request := case.request) is None:
        return case
    cleaned = replace(
        request,
        title=redact(request.title),
        description=redact(request.description),
        reviews=tuple(replace(review, body=_masked(review.body)) for review in request.reviews),
        remarks=tuple(replace(remark, body=_masked(remark.body)) for remark in request.remarks),
    )
    return replace(case, request=cleaned)


def _masked(comment: str) -> str:
    masked, stance = redact(comment), stance_in(comment)
    return masked if stance_in(masked) == stance else {True: "/hold", False: "/unhold", None: ""}[stance]


def read_bundle(text: str, name: str) -> tuple[dict[str, Any], StampCase]:
    advice = "Give a file that `analyzer stamp --output-json` wrote."
    try:
        recorded = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{name} is not valid JSON. {advice}") from None
    if not isinstance(recorded, dict) or not {"schema_version", "case", "final_verdict"} <= recorded.keys():
        raise InputError(f"{name} is not an evidence bundle. {advice}")
    if recorded["schema_version"] != SCHEMA_VERSION:
        raise InputError(f"This release reads bundles of version {SCHEMA_VERSION}, and {name} is not. Upgrade.")
    try:
        case = _CASE.validate_python(recorded["case"])
    except ValidationError as error:
        where = ".".join(map(str, ("case", *error.errors()[0]["loc"])))
        raise InputError(f"{name} is damaged at {where}. {advice}") from None
    return recorded, case if "recorded_kinds" in recorded["case"] else _as_of_0_2_0(case, recorded)


def _as_of_0_2_0(case: StampCase, recorded: dict[str, Any]) -> StampCase:
    """Set aside the rules that came later. Most need nothing here, since such a bundle lacks the facts they read."""
    deny = dict(case.policy.deny)
    for name, paths in _DENIED_LATER.items():
        rule = deny.get(name, DenyCategory())
        deny[name] = rule.model_copy(update={"exempt_paths": (*rule.exempt_paths, *paths)})
    try:
        kind = recorded["classification"]
        kinds = RecordedKinds(tuple(map(str, kind["manifests"])), kind["tier"] == Tier.T0)
    except (KeyError, TypeError):
        kinds = None
    policy = case.policy.model_copy(update={"deny": deny})
    return replace(case, policy=policy, issues_escalate="issues_escalate" in recorded["case"], recorded_kinds=kinds)


def differences(recorded: dict[str, Any], case: StampCase) -> list[str]:
    """The keys whose recorded values do not follow from the bundle's own facts.

    Another release may word its objections differently, so only their verdicts are compared.
    """
    derived = json.loads(to_json(bundle_of(case)))
    if recorded.get("stamp_version") != __version__:
        recorded, derived = _without_reasons(recorded), _without_reasons(derived)
    return [
        key for key, value in derived.items() if key not in ("stamp_version", "case") and recorded.get(key) != value
    ]


def _without_reasons(bundle: dict[str, Any]) -> dict[str, Any]:
    objections = bundle.get("objections")
    if not isinstance(objections, list) or not all(isinstance(objection, dict) for objection in objections):
        return bundle
    return bundle | {"objections": [objection.get("verdict") for objection in objections]}
