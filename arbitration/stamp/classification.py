"""What kind of change this is: its tier, its breadth, and the sensitive ground that it touches."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from arbitration.change import FileStatus, paths_of
from arbitration.paths import extension_of, folder_of, is_code, is_manifest, is_test, name_of, sensitive_categories
from arbitration.paths.globs import matches_any
from arbitration.paths.hints import may_be_deployed
from arbitration.stamp.case import ChangedFile, StampCase
from arbitration.stamp.deny import added_categories, categories_of, title_flags
from arbitration.stamp.migrations import bypass
from arbitration.stamp.policy import Allow, StampPolicy
from arbitration.stamp.size import IMAGES, is_build_script, substantive

Breadth = Literal["single-area", "two-areas", "cross-cutting"]

_COMMIT_TYPE = re.compile(r"\s*(feat|fix|chore|refactor|docs|test|ci|perf|style|build|revert)(\(.*?\))?!?:", re.I)
_INERT = IMAGES | {"md", "mdx", "markdown", "rst", "adoc", "txt", "pdf"}


class Tier(StrEnum):
    T0 = "T0-deterministic"
    T1 = "T1-agent"
    T2 = "T2-never"


@dataclass(frozen=True, slots=True)
class Classification:
    tier: Tier
    sub_tier: str | None
    """Set for T1."""
    breadth: Breadth
    commit_type: str | None
    denied: dict[str, list[str]]
    """The paths in each category."""
    title_flags: tuple[str, ...]
    """Categories that only the title speaks of. They deny nothing; the model checks them against the diff."""
    manifests: tuple[str, ...]
    bypassed_migrations: tuple[str, ...]
    bypass_obstacle: str
    risky_paths: tuple[str, ...]
    """Not denied, but in need of independent assurance."""
    substantive_lines: int
    substantive_files: int


def classify_change(case: StampCase) -> Classification:
    policy, files = case.policy, case.files
    paths = sorted(paths_of(files))
    denied: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        for category in categories_of(path, policy):
            denied[category].append(path)
    lifted = bypass(case, denied["migrations"])
    denied["migrations"] = [path for path in denied["migrations"] if path not in lifted.paths]
    denied["deps_toolchain"] = sorted({*denied["deps_toolchain"], *(risk.path for risk in case.manifest_risks)})
    if case.is_routine_update:  # What policy itself adds to the category stays denied.
        denied["deps_toolchain"] = [path for path in paths if "deps_toolchain" in added_categories(path, policy)]
    found = {category: denied[category] for category in sorted(denied) if denied[category]}

    title = case.request.title if case.request else case.title
    commit_type = _COMMIT_TYPE.match(title)
    manifests = tuple(filter(is_scanned_manifest, paths))
    risky = {path for path in paths if may_be_deployed(path) and matches_any(policy.risky_paths, path)}
    risky |= {*lifted.paths, *(case.analysis.dependency_files if case.analysis else ())}
    risky |= case.territory.keys()
    light = not (manifests or lifted.paths or case.territory) and _is_tier_zero(files, policy.allow)
    if case.recorded_kinds:
        manifests, light = case.recorded_kinds.manifests, case.recorded_kinds.is_tier_zero
    tier = Tier.T2 if found else Tier.T0 if light else Tier.T1
    breadth, counted = _breadth(paths), substantive(case)
    return Classification(
        tier=tier,
        sub_tier=_sub_tier(files, breadth, policy) if tier is Tier.T1 else None,
        breadth=breadth,
        commit_type=commit_type[1].lower() if commit_type else None,
        denied=found,
        title_flags=tuple(sorted(title_flags(title, paths, policy) - found.keys())),
        manifests=manifests,
        bypassed_migrations=tuple(sorted(lifted.paths)),
        bypass_obstacle=lifted.obstacle,
        risky_paths=tuple(sorted(risky)),
        substantive_lines=sum(file.lines for file in counted),
        substantive_files=len(counted),
    )


def is_scanned_manifest(path: str) -> bool:
    name = name_of(path).lower()
    return is_manifest(path) or re.fullmatch(r"[tj]sconfig.*\.json|deno\.jsonc?|.*\.gemspec", name) is not None


def can_act(path: str) -> bool:
    """Whether the file is, or instructs, a program."""
    instructs = "agent_instructions" in sensitive_categories(path) or "/.vscode/" in f"/{path}"
    return is_code(path) or is_build_script(path) or is_scanned_manifest(path) or instructs


def _is_tier_zero(files: Sequence[ChangedFile], allow: Allow) -> bool:
    if any(file.status in (FileStatus.ADDED, FileStatus.COPIED) or file.is_product for file in files):
        return False
    if tests := [file for file in files if any(map(is_test, file.paths))]:
        gains = all(all(map(is_test, file.paths)) and not (file.removed or file.may_weaken) for file in tests)
        return gains and len(tests) == len(files)
    return all(file.is_plain and _is_allowed(path, allow) for file in files for path in file.paths)


def _is_allowed(path: str, allow: Allow) -> bool:
    if can_act(path):
        return False
    name, extension = name_of(path).lower(), extension_of(path)
    if extension and extension in (entry.lower().lstrip(".") for entry in allow.extensions_only):
        return True
    for pattern in map(str.lower, allow.path_patterns):
        if pattern.startswith("./"):
            pattern = pattern[2:]
            is_at_root = pattern.endswith("/") or folder_of(path).lower() == folder_of(pattern)
            if not (is_at_root and path.lower().startswith(pattern)):
                continue
        if pattern.endswith("/"):
            # A folder vouches only for kinds of file that are known not to run.
            if f"/{pattern.lstrip('/')}" in f"/{folder_of(path).lower()}/" and extension in _INERT:
                return True
        elif f"/{path.lower()}".endswith(f"/{pattern}") or (name.startswith(f"{pattern}.") and extension in _INERT):
            return True
    return False


def _breadth(paths: Sequence[str]) -> Breadth:
    areas = len({path.partition("/")[0] for path in paths if "/" in path})
    return "single-area" if areas <= 1 else "two-areas" if areas == 2 else "cross-cutting"


def _sub_tier(files: Sequence[ChangedFile], breadth: Breadth, policy: StampPolicy) -> str:
    lines = sum(file.lines for file in files)
    for name, limits in sorted(policy.tiers.t1_subclasses.items()):
        narrow = breadth == "single-area" or (breadth == "two-areas" and limits.breadth == "not-cross-cutting")
        if narrow and lines <= limits.max_lines and len(files) <= limits.max_files:
            return name
    return "T1d-complex"
