"""The deny-list: the built-in categories, with the patterns and exemptions that policy adds."""

import re
from collections.abc import Iterable, Sequence

from arbitration.paths import sensitive_categories
from arbitration.paths.globs import matches_any
from arbitration.paths.sensitive import categories_of_title, spaced
from arbitration.stamp.policy import StampPolicy

_FROM_ROOT = re.compile(r"(?:^|[|(:^])\\?\./")


def categories_of(path: str, policy: StampPolicy) -> set[str]:
    built_in = {name for name in sensitive_categories(path) if not _is_exempt(path, name, policy)}
    return built_in | added_categories(path, policy)


def added_categories(path: str, policy: StampPolicy) -> set[str]:
    """Return the categories in which policy's own patterns put a path."""
    added = {name for name, rule in policy.deny.items() if _in_path((*rule.match.any, *rule.match.paths), path)}
    return {name for name in added if not _is_exempt(path, name, policy)}


def title_flags(title: str, paths: Sequence[str], policy: StampPolicy) -> set[str]:
    """Categories that the title speaks of, unless every file is exempt from them."""
    added = {name for name, rule in policy.deny.items() if _as_word((*rule.match.any, *rule.match.titles), title)}
    return {name for name in added | categories_of_title(title) if not all(_is_exempt(p, name, policy) for p in paths)}


def _is_exempt(path: str, category: str, policy: StampPolicy) -> bool:
    rule = policy.deny.get(category)
    if rule is None:
        return False
    # A prefix ends at a folder, so that `connectors` does not exempt `connectors_auth/`.
    folders = tuple(f"{prefix.removeprefix('./').strip('/')}/" for prefix in rule.exempt_path_prefixes)
    return f"{path}/".startswith(folders) or matches_any(rule.exempt_paths, path)


def _in_path(patterns: Sequence[str], path: str) -> bool:
    anywhere = (pattern for pattern in patterns if "/" in pattern or pattern.startswith(r"\."))
    # `./ledger/` means the folder at the root, though git writes no path that way.
    if any(_FROM_ROOT.search(pattern) and re.match(pattern, f"./{path}", re.IGNORECASE) for pattern in patterns):
        return True
    return any(re.search(pattern, path, re.IGNORECASE) for pattern in anywhere) or _as_word(patterns, path)


def _as_word(patterns: Iterable[str], text: str) -> bool:
    readings = (text, spaced(text).replace(" ", "_"))
    bounded = (rf"(?<![a-z0-9])(?:{pattern})(?:e?s)?(?![a-z])" for pattern in patterns)
    return any(re.search(pattern, reading, re.IGNORECASE) for pattern in bounded for reading in readings)
