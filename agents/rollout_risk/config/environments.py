"""Which environment a path or a key is for."""

import re
from collections.abc import Iterable

from arbitration.text import words

_PRODUCTION = frozenset({"prod", "production", "prd", "live"})
_DEVELOPMENT = frozenset({"dev", "develop", "development", "devcontainer", "local", "test", "testing", "ci", "debug"})
SHARED_ENVIRONMENTS = _PRODUCTION | {"staging", "stage", "stg", "preprod", "canary", "qa", "uat", "dev", "development"}
"""Those that are expected to have the same keys."""
_ENVIRONMENT = re.compile(rf"(?<![a-z])({'|'.join(sorted(SHARED_ENVIRONMENTS))})(?![a-z])", re.IGNORECASE)


def is_production_named(*names: str) -> bool:
    return not _PRODUCTION.isdisjoint(words(" ".join(names)))


def is_development(*names: str) -> bool:
    """The innermost name that says anything decides: `dev/production.yaml` is for production."""
    for part in reversed([part for name in names for part in name.split("/")]):
        if is_production_named(part):
            return False
        if not _DEVELOPMENT.isdisjoint(words(part)):
            return True
    return False


def family_of(path: str) -> str | None:
    """What a file has in common with its siblings: `values-*.yaml` for `values-prod.yaml`."""
    family, environments = _ENVIRONMENT.subn("*", path)
    return family if environments else None


def default_paths(family: str) -> Iterable[str]:
    """Where the values that every environment inherits may be."""
    yield re.sub(r"[._-]\*|\*[/._-]", "", family)
    for name in ("default", "defaults", "base", "common", "shared", "settings", "config", "values", "all"):
        yield family.replace("*", name)
