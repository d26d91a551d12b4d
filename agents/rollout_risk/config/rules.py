"""Rules for config files. They name keys and never show a value."""

import re
from collections.abc import Iterator

from agents.rollout_risk.config.changes import ConfigChange, config_changes
from agents.rollout_risk.config.secret_values import encrypted_secrets, plain_secrets
from agents.rollout_risk.config.settings import Setting, show
from agents.rollout_risk.rule import Detector, Hit, rule
from arbitration.change import FileStatus
from arbitration.findings import Severity
from arbitration.text import code, count, listing, words

_ON, _OFF = ("true", "1", "yes", "on"), ("false", "0", "no", "off", "none")
_LOCAL_WORDS = frozenset({"dev", "development", "local", "test", "testing", "ci", "debug"})
_DEBUG = re.compile(r"^(\w+ )?debug( mode| enabled)?$")
_TLS_CHECK = re.compile(
    r"\b(verify (ssl|tls|certs?|certificates?|peer|hostname)|(ssl|tls) verify|reject unauthorized|validate certs?"
    r"|check hostname|strict ssl)$"
)
_TLS_SKIP = re.compile(r"\b(skip (tls |ssl )?verify|(tls|ssl) insecure|insecure (tls|ssl)|disable (ssl|tls) verif\w+)$")


def _switched(change: ConfigChange, name: re.Pattern[str], values: tuple[str, ...]) -> Iterator[Setting]:
    """Switches newly set to one of these values, outside development settings."""
    for setting in change.introduced:
        own, parent = " ".join(words(setting.name)), " ".join(words(" ".join(setting.key[-2:-1])))
        if setting.text.lower() in values and (name.search(own) or name.search(f"{parent} {own}")):
            context = words(" ".join((change.file.path, *setting.key[:-2], parent.replace("debug", ""))))
            if _LOCAL_WORDS.isdisjoint(context):
                yield setting


@rule(
    "config-key-removed",
    "config_drift",
    Severity.MEDIUM,
    reason="Code that still reads a removed key, such as the old version during a rollout, fails or takes a default.",
    remedy="Stop reading the key in one release and remove it in the next.",
)
def key_removed(change: ConfigChange) -> Iterator[Hit]:
    if removed := change.removed_keys():
        keys = [show(key) for key in removed]
        lead = "File deleted, with" if change.file.status is FileStatus.DELETED else "Removed"
        title = f"{lead} {'key' if len(keys) == 1 else count(len(keys), 'key') + ':'} {listing(map(code, keys))}"
        yield Hit(change.file.path, min(removed.values()), title, "\n".join(sorted(keys)), side="base")


@rule(
    "config-debug-enabled",
    "config_drift",
    Severity.HIGH,
    reason="Debug modes show stack traces and settings to users, and some accept code to run.",
    remedy="Turn it on in development settings only.",
)
def debug_enabled(change: ConfigChange) -> Iterator[Hit]:
    for setting in _switched(change, _DEBUG, _ON):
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
    for setting in (*_switched(change, _TLS_CHECK, _OFF), *_switched(change, _TLS_SKIP, _ON)):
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
    if found := list(plain_secrets(change)):
        verbs = sorted({"changed" if change.existed(setting) else "added" for setting in found})
        yield _hit_naming(change, found, f"Plain-text secret {' or '.join(verbs)}")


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
    keys = list(dict.fromkeys(show(setting.key) for setting in settings))
    return Hit(change.file.path, settings[0].line(), f"{lead}: {listing(map(code, keys))}", "\n".join(sorted(keys)))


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


DETECTOR = Detector(
    "config",
    config_changes,
    (key_removed, debug_enabled, tls_check_disabled, plaintext_secret, encrypted_secret, unparsable),
)
