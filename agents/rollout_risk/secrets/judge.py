"""How sure it is that something shaped like a credential is a live one."""

import re

from agents.evidence.credentials import Credential, Form
from agents.evidence.secret_shapes import (
    PUBLIC_KEY_PREFIXES,
    is_ciphertext,
    is_development_default,
    is_patterned,
    is_placeholder,
    is_public_name,
    is_reference,
    looks_generated,
)
from agents.rollout_risk.config.environments import is_development
from agents.rollout_risk.config.recognise import is_data, is_named_as_config
from arbitration.findings import Confidence
from arbitration.paths import PathKind, classify, extension_of, is_code, is_production
from arbitration.text import words

_FIXTURE_WORDS = frozenset(
    {"test", "tests", "testing", "spec", "fixture", "fixtures", "mock", "mocks", "fake", "dummy", "stories", "cypress"}
    | {"snakeoil", "localhost", "testutil", "testutils", "testcerts", "fuzz"}
)
_SAMPLE_WORDS = frozenset({"sample", "samples", "example", "examples"})
_LOCAL_HOST = re.compile(r"[^.]*|127\..*|0\.0\.0\.0|host\.docker\.internal|.*\.(localhost|test)")
_EXAMPLE_HOST = re.compile(r"(.*\.)?(example(\.\w+)?|invalid)")
_GRANTS_ACCESS = re.compile(r"(api|access|auth|private|signing|encryption|master) ?(key|token)$")
_SENT_TO_BROWSERS = ("js", "jsx", "mjs", "ts", "tsx", "vue", "svelte", "html", "json", "xml", "plist")
_EMULATOR_KEY = "AccountKey=Eby8vdM02xNO"  # The published key of Azure's storage emulator.
_CODE_OR_ADDRESS = re.compile(r"\s|://|\w\(.*\)|^[\[{(*&!|>/]|^\$2[aby]\$|^(sha\d+|pbkdf2\w*|\$argon2\w*)[-:$]|[\[{(]$")
_DOTTED_NAME = re.compile(r"[a-z_]\w*+(\.[a-z_]\w*+)+[,;]?")
_NAME_LIKE = re.compile(r"[A-Za-z_./:@-]*(\d{1,3}(?![A-Za-z0-9])[A-Za-z_./:@-]*)?|[\d.]+\w{0,2}")


def is_fixture(path: str) -> bool:
    return not is_production(path) or not _FIXTURE_WORDS.isdisjoint(words(path))


def confidence_in(credential: Credential, path: str) -> Confidence | None:
    """None if it is no leak. Low stands for a test's own key."""
    if credential.form in (Form.TOKEN, Form.POSSIBLE_TOKEN):
        return _token(credential, path)
    if credential.form is Form.PRIVATE_KEY:
        return _private_key(credential, path)
    value = credential.value
    if is_fixture(path) or is_reference(value) or is_ciphertext(value) or is_placeholder(value):
        return None
    if is_development_default(value) and not looks_generated(value, 24):
        return None
    return _url_password(credential, path) if credential.form is Form.URL else _assignment(credential, path)


def _token(token: Credential, path: str) -> Confidence | None:
    if is_placeholder(token.value) or token.value.startswith(_EMULATOR_KEY) or "0" * 10 in token.value:
        return None
    body = token.value[4:]
    is_phrase = body.replace("_", "").replace("-", "").isalpha() and body.islower()
    if token.form is Form.TOKEN and not is_patterned(body) and not is_phrase:
        return Confidence.HIGH
    return None if is_fixture(path) or is_phrase else Confidence.MEDIUM


def _private_key(key: Credential, path: str) -> Confidence | None:
    if is_patterned(key.value) or "EXAMPLE" in key.value:
        return None
    if classify(path) is PathKind.DOCS and _SAMPLE_WORDS.isdisjoint(words(path)):
        return Confidence.MEDIUM if len(key.value) >= 64 else None
    if is_fixture(path):
        return Confidence.LOW
    return Confidence.MEDIUM if key.name == "ENCRYPTED" or is_development(path) else Confidence.HIGH


def _url_password(password: Credential, path: str) -> Confidence | None:
    host, generated = password.name.lower(), looks_generated(password.value)
    # A Sentry address holds a key that is meant to be shipped to browsers.
    if "sentry" in host or password.value[0] in "$%{[<(:" or (password.value.isdigit() and len(password.value) < 6):
        return None
    if _LOCAL_HOST.fullmatch(host) or is_development(path):
        return Confidence.MEDIUM if generated else None
    if generated:
        return Confidence.HIGH
    if _NAME_LIKE.fullmatch(password.value):
        return None if _EXAMPLE_HOST.fullmatch(host) else Confidence.MEDIUM
    return Confidence.MEDIUM if _EXAMPLE_HOST.fullmatch(host) else Confidence.HIGH


def _assignment(assignment: Credential, path: str) -> Confidence | None:
    value, name = assignment.value, words(assignment.name)
    if is_data(path) or is_public_name(assignment.name) or len(value) > 1000 or _CODE_OR_ADDRESS.search(value):
        return None
    if value.startswith(PUBLIC_KEY_PREFIXES) or (_DOTTED_NAME.fullmatch(value) and not looks_generated(value)):
        return None
    is_password = name[-1].endswith(("password", "passwd", "passphrase"))
    if looks_generated(value, 16):
        # A bare `token` may be an identifier, and an API key in a page is often meant to be published.
        grants_access = _GRANTS_ACCESS.search(" ".join(name)) and extension_of(path) not in _SENT_TO_BROWSERS
        sure = is_password or "secret" in name or grants_access
        return Confidence.HIGH if sure and not is_development(path) and "insecure" not in value else Confidence.MEDIUM
    if is_development(path) or len(value) < 6 or not value.isascii():
        return None
    if looks_generated(value):
        return Confidence.MEDIUM
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    chosen = mixed and ((is_named_as_config(path) and not is_code(path)) or not _NAME_LIKE.fullmatch(value))
    return Confidence.MEDIUM if is_password and chosen else None
