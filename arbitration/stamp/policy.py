"""The `stamp:` section of `.releaseguard.yml`. `.stamp/policy.yml` has the same keys."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from arbitration.section import Paths, Patterns, Section, lowered
from arbitration.text import code

POLICY_CATEGORY = "stamp_policy"
NO_PERCENTILE = 101
_OWNERSHIP_FORMATS = ("insightscli-resolver", "hogli-resolver", "owners-yaml", "codeowners")


def _compiles(pattern: str) -> str:
    try:
        re.compile(f"(?:{pattern})")
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"it holds a broken regular expression ({error})") from None
    return pattern


def _all_compile(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_compiles, patterns))


def _none_empty(entries: tuple[str, ...]) -> tuple[str, ...]:
    if not all(entries):
        raise ValueError("an empty entry would match everything; remove it")
    return entries


def _logins(value: object) -> object:
    entries = value.split(",") if isinstance(value, str) else value
    if not isinstance(entries, list | tuple):
        return entries
    # YAML reads a login of digits as a number.
    return [str(entry).strip().removeprefix("@") if type(entry) in (str, int) else entry for entry in entries]


Entries = Annotated[Patterns, AfterValidator(_none_empty)]
Globs = Annotated[Paths, AfterValidator(_none_empty)]
Regexes = Annotated[Entries, AfterValidator(_all_compile)]
Logins = Annotated[tuple[str, ...], BeforeValidator(_logins), AfterValidator(_none_empty)]
Limit = Annotated[int, Field(ge=1)]


class DenyMatch(Section):
    any: Regexes = ()
    paths: Regexes = ()
    titles: Regexes = ()


class DenyCategory(Section):
    """Its patterns add to the built-in category of the same name, if there is one."""

    description: str = ""
    rationale: str = ""
    match: DenyMatch = DenyMatch.model_construct()
    exempt_path_prefixes: Entries = ()
    exempt_paths: Globs = ()


class Allow(Section):
    path_patterns: Entries = ("docs/", "README", "CHANGELOG", "LICENSE", "CONTRIBUTING")
    extensions_only: Entries = (
        *(".md", ".mdx", ".markdown", ".rst", ".adoc"),
        *(".svg", ".png", ".jpg", ".jpeg", ".gif", ".ico", ".webp", ".avif"),
    )


class SizeGate(Section):
    max_lines: Limit = 800
    max_files: Limit = 30


class SubTierLimits(Section):
    max_lines: Limit
    max_files: Limit
    breadth: Literal["single-area", "not-cross-cutting"]


class Tiers(Section):
    t1_subclasses: dict[str, SubTierLimits] = {
        "T1a-trivial": SubTierLimits.model_construct(max_lines=20, max_files=3, breadth="single-area"),
        "T1b-small": SubTierLimits.model_construct(max_lines=100, max_files=5, breadth="not-cross-cutting"),
        "T1c-medium": SubTierLimits.model_construct(max_lines=300, max_files=15, breadth="not-cross-cutting"),
    }


class Dismiss(Section):
    """Narrows what a later push may touch and keep the approval. It cannot widen it."""

    trivial_extensions: Entries = (".md", ".markdown", ".rst", ".adoc", ".png", ".jpg", ".jpeg", ".gif", ".webp")
    trivial_name_prefixes: Entries = ("readme", "changelog")
    test_regex: str = ""
    generated_regex: str = ""
    """This and `test_regex` are accepted and unused: code is never provably harmless."""


class Ceiling(Section):
    ceiling: Limit


class Strong(Section):
    min_blame_overlap_pct: float = Field(default=70, gt=0, le=100)


class Moderate(Section):
    min_prior_prs: Limit = 5
    max_days_since_touch: Limit = 180


class FamiliarityPolicy(Section):
    strong: Strong = Strong.model_construct()
    moderate: Moderate = Moderate.model_construct()


class OwnershipSource(Section):
    format: str
    path: str = "."

    @field_validator("format")
    @classmethod
    def _known(cls, format: str) -> str:
        if format not in _OWNERSHIP_FORMATS:
            raise ValueError(f"the format {code(format)} is unknown; use one of {', '.join(_OWNERSHIP_FORMATS)}")
        return format

    @field_validator("path")
    @classmethod
    def _inside(cls, path: str) -> str:
        if path.startswith("/") or ".." in path.split("/"):
            raise ValueError("write the path from the repository's root")
        return path


class OwnershipSources(Section):
    sources: tuple[OwnershipSource, ...] = (
        OwnershipSource.model_construct(format="codeowners"),
        OwnershipSource.model_construct(format="owners-yaml"),
    )


class MigrationsBypass(Section):
    check: str = Field(default="Migration risk", min_length=1)
    trusted_sources: Logins = ()
    """The apps or accounts whose check counts. Anyone who can push can publish a check of any name."""
    require_file_list: bool = True
    own_analysis: bool = False


class CiPolicy(Section):
    wait_sec: float = Field(default=1200, ge=0, le=21_600)
    ignore: Entries = ("tide", "policy-bot*", "pullapprove*", "code-review/*")
    """Patterns for the names of checks that do not count. These wait for an approval themselves."""

    @property
    def is_on(self) -> bool:
        return "*" not in self.ignore


class StampPolicy(Section):
    mode: Annotated[Literal["policy", "roster"], BeforeValidator(lowered)] = "policy"
    roster: Logins = ()
    label: str = Field(default="stamp", min_length=1)
    deny: dict[str, DenyCategory] = {}
    allow: Allow = Allow.model_construct()
    size_gate: SizeGate = SizeGate.model_construct()
    tiers: Tiers = Tiers.model_construct()
    dismiss: Dismiss = Dismiss.model_construct()
    overrides: dict[Literal["size_gate.max_files", "size_gate.max_lines"], Ceiling] = {
        "size_gate.max_files": Ceiling.model_construct(ceiling=50)
    }
    familiarity: FamiliarityPolicy = FamiliarityPolicy.model_construct()
    ownership: OwnershipSources = OwnershipSources.model_construct()
    migrations: MigrationsBypass = MigrationsBypass.model_construct()
    risky_paths: Globs = ("models.py", "models/", "schema.prisma", "*.proto", "*.graphql", "ingest/", "ingestion/")
    risky_percentile: int = Field(default=50, ge=0, le=NO_PERCENTILE)
    """From this regression percentile, a change is risky territory. No change reaches 101."""
    reviewer_bots: Logins = ("greptile-apps[bot]", "hex-security-app[bot]", "chatgpt-codex-connector[bot]")
    bot_wait_sec: float = Field(default=300, ge=0, le=3600)
    ci: CiPolicy = CiPolicy.model_construct()
    dependency_bots: Logins = ()
    """Those whose patch and minor updates may be approved."""

    @property
    def ci_wait_sec(self) -> float:
        """How long a run waits for CI. A policy that bounds only the wait for bots has that bound for both."""
        inherits = "bot_wait_sec" in self.model_fields_set and "wait_sec" not in self.ci.model_fields_set
        return self.bot_wait_sec if inherits else self.ci.wait_sec

    @model_validator(mode="after")
    def _policy_files_stay_denied(self) -> Self:
        own = self.deny.get(POLICY_CATEGORY)
        if own and (own.exempt_paths or own.exempt_path_prefixes):
            raise ValueError(f"`{POLICY_CATEGORY}` can have no exemptions, or a change could approve its own rules")
        if self.roster and self.mode != "roster" and "mode" not in self.model_fields_set:
            raise ValueError("a roster needs `mode: roster`; add that, or `mode: policy` to leave the roster unused")
        return self
