"""Rules for config files. They name keys and never show a value."""

import re
from collections.abc import Iterator
from dataclasses import replace

from agents.rollout_risk.config.changes import ConfigChange, config_changes
from agents.rollout_risk.config.keys import removed_keys, uneven_keys
from agents.rollout_risk.config.secret_values import encrypted_secrets, plain_secrets
from agents.rollout_risk.config.settings import Setting, show
from agents.rollout_risk.config.switches import debug_switches, tls_switches
from agents.rollout_risk.rule import Detector, Hit, rule
from arbitration.change import FileStatus
from arbitration.findings import Confidence, Severity
from arbitration.text import code, count, listing

_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/")


@rule(
    "config-key-removed",
    "config_drift",
    Severity.MEDIUM,
    reason="Code that still reads a removed key, such as the old version during a rollout, fails or takes a default.",
    remedy="Stop reading the key in one release and remove it in the next.",
)
def key_removed(change: ConfigChange) -> Iterator[Hit]:
    if removed := removed_keys(change):
        keys = list(removed)
        lead = "File removed, with" if change.file.status is FileStatus.DELETED else "Removed"
        title = f"{lead} {'key' if len(keys) == 1 else count(len(keys), 'key') + ':'} {listing(map(code, keys))}"
        yield Hit(change.file.path, min(removed.values()), title, "\n".join(sorted(keys)), side="base")


@rule(
    "config-key-missing-in-sibling",
    "config_drift",
    Severity.MEDIUM,
    reason="Code that needs the new key works where it was tried, and fails or takes a default everywhere else.",
    remedy="Add the key to every environment, or give it a value in the file that they all inherit.",
)
def key_missing_in_sibling(change: ConfigChange) -> Iterator[Hit]:
    if found := list(uneven_keys(change)):
        keys = list(dict.fromkeys(show(key) for _, key, _ in found))
        siblings = sorted({sibling for _, _, sibling in found})
        title = f"Added {listing(map(code, keys))} here but not to {listing(map(code, siblings), limit=2)}"
        yield Hit(change.file.path, min(s.line(len(key)) for s, key, _ in found), title, "\n".join(sorted(keys)))


@rule(
    "config-debug-enabled",
    "config_drift",
    Severity.HIGH,
    reason="Debug modes show stack traces and settings to users, and some accept code to run.",
    remedy="Turn it on in development settings only.",
)
def debug_enabled(change: ConfigChange) -> Iterator[Hit]:
    for setting in debug_switches(change):
        key = show(setting.key)
        yield Hit(change.file.path, setting.line(), f"Debug mode turned on by {code(key)}", key)


@rule(
    "config-tls-check-disabled",
    "config_drift",
    Severity.HIGH,
    reason="Without certificate checks, anyone on the network path can read or alter the traffic.",
    remedy="Keep the check, and add the private certificate authority to the trusted ones.",
)
def tls_check_disabled(change: ConfigChange) -> Iterator[Hit]:
    for setting in tls_switches(change):
        key = show(setting.key)
        yield Hit(change.file.path, setting.line(), f"TLS checks turned off by {code(key)}", key)


@rule(
    "config-plaintext-secret",
    "config_drift",
    Severity.CRITICAL,
    reason="A secret in git can be read by everyone with a clone, and stays in history after it is deleted.",
    remedy="Rotate the secret, then store it encrypted (SOPS, SealedSecret) or as a reference to a secret store.",
)
def plaintext_secret(change: ConfigChange) -> Iterator[Hit]:
    if found := plain_secrets(change):
        settings = [setting for setting, _ in found]
        verbs = sorted({"changed" if change.existed(setting) else "added" for setting in settings})
        surest = min((confidence for _, confidence in found), key=list(Confidence).index)
        yield replace(_hit_naming(change, settings, f"Plain-text secret {' or '.join(verbs)}"), confidence=surest)


@rule(
    "config-encrypted-secret",
    "config_drift",
    Severity.LOW,
    reason="The new value cannot be reviewed, and whatever still uses the old one stops working when it is revoked.",
    remedy="Keep the old secret valid until the rollout has finished.",
)
def encrypted_secret(change: ConfigChange) -> Iterator[Hit]:
    if found := list(encrypted_secrets(change)):
        yield _hit_naming(change, found, "Encrypted secret set")


def _hit_naming(change: ConfigChange, settings: list[Setting], lead: str) -> Hit:
    keys = list(dict.fromkeys(show(setting.key) or change.file.path for setting in settings))
    title, values = f"{lead}: {listing(map(code, keys))}", frozenset(setting.text for setting in settings)
    return Hit(change.file.path, settings[0].line(), title, "\n".join(sorted(keys)), matched_values=values)


@rule(
    "config-unparsable",
    "config_drift",
    Severity.HIGH,
    reason="Whatever loads this file is likely to fail at start-up.",
    remedy="Correct the syntax at the line shown.",
)
def unparsable(change: ConfigChange) -> Iterator[Hit]:
    if change.broken_by:
        yield Hit(change.file.path, change.broken_by.line, f"No longer parses: {change.broken_by.reason}")


@rule(
    "config-duplicate-key",
    "config_drift",
    Severity.HIGH,
    reason="A parser either rejects the file or keeps only the last value, dropping all that the first one held.",
    remedy="Merge the two entries into one.",
)
def duplicate_key(change: ConfigChange) -> Iterator[Hit]:
    # GitHub rejects such a workflow, which the `ci` rules report.
    if (found := dict(change.new_duplicates())) and not _WORKFLOW.match(change.file.path):
        title = f"Given twice, so that only the last counts: {listing(map(code, found))}"
        yield Hit(change.file.path, min(found.values()), title, "\n".join(sorted(found)))


DETECTOR = Detector(
    "config",
    config_changes,
    (
        key_removed,
        key_missing_in_sibling,
        debug_enabled,
        tls_check_disabled,
        plaintext_secret,
        encrypted_secret,
        unparsable,
        duplicate_key,
    ),
)
