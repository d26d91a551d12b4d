"""Which files configure a running system, as opposed to tools, translations and data."""

import re

from agents.evidence.documents import Document, format_of
from agents.evidence.secrets import is_env_file, is_secrets_path
from arbitration.paths import PathKind, classify, folder_of, name_of
from arbitration.text import words

_CONFIG_WORDS = re.compile(
    r"\b(config|configs|configuration|conf|etc|settings|appsettings|application|values|env|envs|environments?"
    r"|helm|charts|k8s|kubernetes|deploy|deployments?|prod|production|staging)\b"
)
_DATA_FOLDERS = frozenset({"locale", "locales", "i18n", "l10n", "lang", "translations", "changelogs", "changelog"})
_TOOL_NAME = re.compile(
    r"(tsconfig|jsconfig|tox|pytest|mypy|ruff|mkdocs|codecov|renovate|netlify|biome|rustfmt|clippy|babel|jest|eslint"
    r"|pylint|crowdin|lerna|turbo|typedoc|buf|owners|product|azure-pipelines|bitbucket-pipelines|action|rust-toolchain)"
    r"([.-]|$)|.*\.schema\.json$"
)


def may_be_config(path: str) -> bool:
    format = format_of(path)
    if format is None or classify(path) is not PathKind.OTHER:
        return False
    if is_secrets_path(path) or is_env_file(path):
        return not folder_of(path).startswith(".github")
    if any(part.startswith(".") for part in path.split("/")) or _TOOL_NAME.match(name_of(path).lower()):
        return False
    if not _DATA_FOLDERS.isdisjoint(folder_of(path).lower().split("/")):
        return False
    # Most JSON in a repository is data.
    return format != "json" or is_named_as_config(path)


def is_named_as_config(path: str) -> bool:
    return is_secrets_path(path) or _CONFIG_WORDS.search(" ".join(words(path))) is not None


def is_specification(document: Document) -> bool:
    """OpenAPI documents and JSON Schemas describe settings and payloads without being any."""
    return bool(document.get("openapi") or document.get("swagger")) or "json-schema.org" in str(document.get("$schema"))
