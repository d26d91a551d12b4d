"""Recognising secrets, so that they can be reported without being repeated."""

import re

from arbitration.paths import folder_of, is_code, name_of
from arbitration.text import words

REDACTED = "[redacted]"

_SECRET_FILE_WORDS = frozenset({"secret", "secrets", "credential", "credentials", "creds", "passwords"})
_ENVIRONMENT_WORDS = frozenset({"prod", "production", "staging", "stage", "dev", "development", "qa", "local", "uat"})
_SECRET_KEY = re.compile(
    r"(^|_)(password|passwd|pass|pwd|passphrase|secret|token|credentials?|apikey|secret_key_base"
    r"|(api|access|secret|private|signing|encryption|master)_key)$"
)
_TOKEN = re.compile(
    r"\b(?:(?:AKIA|ASIA)[0-9A-Z]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}"
    r"|sk-[\w-]{20,}|[sr]k_live_\w{16,}|AIza[\w-]{35}|npm_\w{36}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,})"
    r"|(?<=://)[^\s/:@]{1,100}:[^\s/@]{1,200}(?=@)"
    # A run this long of base64 is the body of a key or a certificate.
    r"|(?<![A-Za-z0-9+/])(?=[a-z/+]*[A-Z0-9])[A-Za-z0-9+/]{64,}={0,2}"
)
_QUOTED_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]{1,100})["']?\s*(?::=|=>|[:=])\s*("[^"]+"|'[^']+')""")
_BARE_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]{1,100})["']?\s*[:=]\s*(\S.*)""")


def is_env_file(path: str) -> bool:
    return not is_code(path) and "env" in name_of(path).lower().split(".")[1:]


def is_secrets_path(path: str) -> bool:
    """`secrets.yaml`, `db-credentials.prod.json` and `secrets/db.yaml`, but not `secret-scanning.yml`."""
    if is_code(path):
        return False
    for part in (*name_of(path).split("."), name_of(folder_of(path))):
        named = [word for word in words(part) if word not in _ENVIRONMENT_WORDS]
        if named and named[-1] in _SECRET_FILE_WORDS and "external" not in named:
            return True
    return False


def is_secret_key(key: str) -> bool:
    """`db_password` and `apiKey`, but not `password_min_length` or `token_url`."""
    return _SECRET_KEY.search("_".join(words(key))) is not None


def redact(line: str, path: str = "") -> str:
    """Replace credentials in one line of a file. In code, only literals count: `token = load()` is left alone."""

    def hide_value(match: re.Match[str]) -> str:
        return match[0][: match.start(2) - match.start()] + REDACTED if is_secret_key(match[1]) else match[0]

    line = _QUOTED_ASSIGNMENT.sub(hide_value, _TOKEN.sub(REDACTED, line))
    return line if is_code(path) else _BARE_ASSIGNMENT.sub(hide_value, line)
