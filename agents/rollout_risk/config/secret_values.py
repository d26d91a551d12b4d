"""Which settings are secrets, and whether each is plain text, encrypted, or only a pointer to one."""

import re
from collections.abc import Iterator

from agents.evidence.documents import Tagged
from agents.evidence.secrets import is_env_file, is_secret_key, is_secrets_path
from agents.rollout_risk.config.changes import ConfigChange
from agents.rollout_risk.config.settings import Setting

_ENCRYPTED = re.compile(r"ENC[\[(]|!vault|\$ANSIBLE_VAULT|encrypted:|EJ\[|\{cipher\}|-----BEGIN (AGE|PGP) |Ag\S{100}")
_REFERENCE = re.compile(
    r"\$\{[^}]+\}|\$\(.+\)|^\$[A-Z_][A-Z0-9_]*$|\{\{.+\}\}|<%.+%>|%\(\w+\)s|^<[^>]+>$|^(ref\+\w+|op|vault|sm|gcpsm)://"
    r"|^vault:|^arn:aws:|^/(run|var/run|etc)/\S+$"
)
_SECRET_FIELDS = ("data", "stringData")
_SOPS_FIELDS = ("lastmodified", "mac", "unencrypted_suffix", "encrypted_regex", "recipient", "created_at")
_KUBERNETES_FIELDS = ("apiVersion", "metadata", "spec")


def plain_secrets(change: ConfigChange) -> Iterator[Setting]:
    for setting in change.introduced:
        if _holds_secret(change, setting) and not _is_encrypted(setting) and not _is_reference(setting):
            yield setting


def encrypted_secrets(change: ConfigChange) -> Iterator[Setting]:
    return (setting for setting in change.introduced if _is_encrypted(setting) and not _is_sops_metadata(setting))


def _holds_secret(change: ConfigChange, setting: Setting) -> bool:
    if not setting.key or setting.text.lower() in ("", "true", "false") or _is_sops_metadata(setting):
        return False
    kind = setting.document.get("kind")
    if kind and (setting.document.get("apiVersion") or not change.whole):
        return bool(kind == "Secret") and setting.key[0] in _SECRET_FIELDS
    if is_secrets_path(change.file.path):
        return change.whole or setting.key[0] not in _KUBERNETES_FIELDS or is_secret_key(setting.name)
    return is_env_file(change.file.path) and is_secret_key(setting.name)


def _is_encrypted(setting: Setting) -> bool:
    tag = setting.value.tag if isinstance(setting.value, Tagged) else ""
    sealed = "encryptedData" in setting.key
    return bool(setting.text) and (sealed or tag == "!vault" or _ENCRYPTED.match(setting.text) is not None)


def _is_reference(setting: Setting) -> bool:
    return isinstance(setting.value, Tagged) or _REFERENCE.search(setting.text) is not None


def _is_sops_metadata(setting: Setting) -> bool:
    top = setting.key[0] if setting.key else ""
    return top in ("sops", "_public_key") or top.startswith("sops_") or top in _SOPS_FIELDS
