"""Where credentials stand in a text. The `secret` rules and redaction share these patterns.

Every repeat is bounded, or consumes what it has read, so that the time taken is linear in the text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from agents.evidence.secret_shapes import looks_generated
from arbitration.paths import extension_of, is_code
from arbitration.text import words


class Form(Enum):
    TOKEN = auto()
    """A format that one provider issues, and that is always secret."""
    POSSIBLE_TOKEN = auto()
    """A format that is sometimes public, short-lived or confined to a sandbox."""
    PRIVATE_KEY = auto()
    URL = auto()
    ASSIGNMENT = auto()


@dataclass(frozen=True, slots=True)
class Credential:
    form: Form
    name: str
    """The kind of token or key, the URL's host, or the name assigned to."""
    start: int
    end: int
    value: str = field(repr=False)


_TOKENS = (
    # A signed URL shows the id of the key that signed it, by design.
    ("AWS access key", r"A(?<!Credential=A)(?<![?&]AWSAccessKeyId=A)[KS]IA[0-9A-Z]{16}"),
    ("GitHub token", r"gh[pousr]_[A-Za-z0-9]{30,255}"),
    ("GitHub token", r"github_pat_\w{40,255}"),
    ("GitLab token", r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,255}"),
    ("Slack token", r"x(?:ox[abeprs]|app)-\d[A-Za-z0-9-]{20,255}"),
    ("Slack webhook", r"hooks\.slack\.com/services/T\w{6,14}/B\w{6,14}/\w{20,40}"),
    ("Stripe live key", r"[sr]k_live_[A-Za-z0-9]{16,255}"),
    ("Anthropic key", r"sk-ant-[a-z]{3,5}\d\d-[\w-]{30,255}"),
    ("OpenAI key", r"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,255}|[A-Za-z0-9]{48})"),
    ("Google OAuth secret", r"GOCSPX-[\w-]{28}"),
    ("npm token", r"npm_[A-Za-z0-9]{36}"),
    ("PyPI token", r"pypi-AgE[\w-]{50,1000}"),
    ("RubyGems key", r"rubygems_[0-9a-f]{48}"),
    ("Docker token", r"dckr_[po]at_[\w-]{27,64}"),
    ("SendGrid key", r"SG\.[\w-]{22}\.[\w-]{43}"),
    ("Hugging Face token", r"hf_[A-Za-z0-9]{34}"),
    ("DigitalOcean token", r"do[por]_v1_[0-9a-f]{64}"),
    ("Shopify token", r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    ("Databricks token", r"dapi[0-9a-f]{32}"),
    ("Grafana token", r"glsa_[A-Za-z0-9]{32}_[0-9a-f]{8}"),
    ("Vault token", r"hv[sb]\.[\w-]{60,500}"),
    ("age secret key", r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    ("Azure storage key", r"AccountKey=[A-Za-z0-9+/]{86}=="),
)
_POSSIBLE_TOKENS = (
    ("Google API key", r"AIza[\w-]{35}"),
    ("Stripe test key", r"[sr]k_test_[A-Za-z0-9]{16,255}"),
    ("Webhook signing secret", r"whsec_[A-Za-z0-9+/]{32,100}"),
    ("JSON Web Token", r"e(?<![_-]e)yJ[\w-]{10,}+\.[\w-]{10,}+\.[\w-]{10,}+"),
)
_ALL_TOKENS = (*_TOKENS, *_POSSIBLE_TOKENS)
# An empty group ends each alternative and so tells which one matched.
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:" + "|".join(f"{pattern}()" for _, pattern in _ALL_TOKENS) + r")(?![A-Za-z0-9])", re.ASCII
)
_AWS_SECRET = re.compile(
    r"""(?:secret_access_key|SECRET_ACCESS_KEY|[sS]ecretAccessKey)["']?[ \t]{0,40}[:=][ \t]{0,40}["']?"""
    r"([A-Za-z0-9+/]{40})(?![\w+/=])"
)
_KEY_BEGINS = re.compile(r"-----BEGIN ((?:[A-Z0-9]{2,10} ){0,2})PRIVATE KEY(?: BLOCK)?-----")
_LONGEST_KEY = 20_000
_KEY_ROW = re.compile(r"[A-Za-z0-9+/]{40,}")
_URL = re.compile(r"""://(?:([^\s/:@"'`]{0,200}+):)?([^\s/"'`]{1,300})@([\w.${}-]{1,200})""")

_SECRET_KEY = re.compile(
    r"(^|_)(\w*password|passwd|pass|pwd|passphrase|secret|token|credentials?|apikey|secretkey|authtoken|secret_key_base"
    r"|(api|app|access|secret|private|signing|encryption|master|license|auth)_key)$"
)
_ASSIGNMENT = re.compile(
    r"""(?i:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|key(?:_base)?)(?P<named>)\\?["']?\]?"""
    r"""(?:[ \t]{0,40}(?:(?:: ?&?\w{1,20}|string) ?=|:=|=>|=(?!=)|:(?!:))|,?\s{1,80}"?value"?[:=]|(?P<tag>>))"""
    r"""[ \t]{0,40}(?:\n[ \t]{0,80}(?=["'][^\n:]{1,500}$))?""",
    re.MULTILINE,
)
_NAME_BEFORE = re.compile(r"[\w.-]*")
_QUOTED = re.compile(r"""[bru]?(?:\\?"((?:[^"\\\n]|\\[^"\n]|\\"(?=\w))++)\\?"|'([^'\n]++)'|(?<=[=] )`([^`\s]++)`)""")
_BARE = re.compile(r"""(?!["'])\S++(?:[ \t]++(?![#;])\S++)*+""")
_WORD = re.compile(r"""[^\s"'`&;<>]++""")
_ELEMENT_TEXT = re.compile(r"[^\s<>]++(?=</)")
_BEARER = re.compile(r"(Bearer|Basic) ([\w.~+/=-]{20,})")
_DOCKER_ENV = re.compile(r"""^ENV[ \t]{1,40}(\w{1,100})[ \t]{1,40}["']?([^\s"'=][^\s"']*+)""", re.MULTILINE)
_SQL_PASSWORD = re.compile(
    r"\b(?:create|alter) (?:role|user)\b[^;]{1,200}?\b(?:password|identified by)\s{1,40}'([^'\n]{1,300})'",
    re.IGNORECASE,
)
_CURL_USER = re.compile(r"""\bcurl [^\n|;]{0,200}?(?<= )(?:-u ?|--user )["']?[^\s:"']{1,100}:([^\s"'`]++)""")
_SHELL_EXTENSIONS = ("sh", "bash", "zsh")


def is_secret_key(key: str) -> bool:
    """`db_password` and `apiKey`, but not `password_min_length` or `token_url`."""
    return _SECRET_KEY.search("_".join(words(key[-100:]))) is not None


def self_evident(text: str) -> Iterator[Credential]:
    """Tokens and private keys: what they are shows in the value itself."""
    for match in _TOKEN.finditer(text):
        index = (match.lastindex or 1) - 1
        form = Form.TOKEN if index < len(_TOKENS) else Form.POSSIBLE_TOKEN
        yield Credential(form, _ALL_TOKENS[index][0], *match.span(), match[0])
    for match in _AWS_SECRET.finditer(text):
        if looks_generated(match[1]):
            yield Credential(Form.TOKEN, "AWS secret key", *match.span(1), match[1])
    yield from _private_keys(text)


def in_urls(text: str) -> Iterator[Credential]:
    for match in _URL.finditer(text):
        # Without a password, what stands before the `@` is a user's name, unless it is as long as a token.
        has_password = match[1] is not None and match[2] != "x-oauth-basic"
        part = 2 if has_password or match[1] is None else 1
        if (has_password and match[1] != match[2]) or len(match[part]) >= 20:
            yield Credential(Form.URL, match[3], *match.span(part), match[part])


def assigned(text: str, path: str) -> Iterator[Credential]:
    """Values given to a name such as `password`. In code, only literals count: `token = load()` is left alone."""
    position = 0
    while match := _ASSIGNMENT.search(text, position):
        position = match.end()
        name_end = match.end("named")
        backwards = _NAME_BEFORE.match(text[max(name_end - 100, 0) : name_end][::-1])
        name = backwards[0][::-1] if backwards else ""
        if is_secret_key(name) and (value := _value_after(match, name_end - len(name), path)):
            start, position = value.span(value.lastindex or 0)
            yield Credential(Form.ASSIGNMENT, name, start, position, text[start:position])
    for match in _BEARER.finditer(text):
        yield Credential(Form.ASSIGNMENT, match[1], *match.span(2), match[2])
    for match in _DOCKER_ENV.finditer(text):
        if is_secret_key(match[1]):
            yield Credential(Form.ASSIGNMENT, match[1], *match.span(2), match[2])
    for pattern in (_SQL_PASSWORD, _CURL_USER):
        for match in pattern.finditer(text):
            yield Credential(Form.ASSIGNMENT, "PASSWORD", *match.span(1), match[1])


def _value_after(assignment: re.Match[str], name_start: int, path: str) -> re.Match[str] | None:
    text, start = assignment.string, assignment.end()
    if assignment["tag"]:
        return _ELEMENT_TEXT.match(text, start) if text[name_start - 1 : name_start] in ("<", ":") else None
    if quoted := _QUOTED.match(text, start):
        return quoted
    in_query = text[name_start - 1 : name_start] in ("?", "&", ";") and text[start - 1] == "="
    if in_query or (extension_of(path) in _SHELL_EXTENSIONS and text[start - 1] == "="):
        return _WORD.match(text, start)
    return None if is_code(path) else _BARE.match(text, start)


def _private_keys(text: str) -> Iterator[Credential]:
    """The value is the key's base64 rows alone, so it is the same however the key is quoted or indented."""
    for match in _KEY_BEGINS.finditer(text):
        start = match.end()
        end = text.find("-----", start, start + _LONGEST_KEY)
        body = text[start : end if end >= 0 else start + _LONGEST_KEY]
        rows = _KEY_ROW.findall(re.sub(r"\\+[nr]", "\n", body))
        # Code that only looks for the header has no rows after it.
        if rows and sum(map(len, rows)) > min(len(body) / 3, 500):
            kind = "ENCRYPTED" if "ENCRYPTED" in body else match[1].strip()
            yield Credential(Form.PRIVATE_KEY, kind, start, start + len(body), "".join(rows))
