"""Path patterns as CODEOWNERS writes them. Policy uses the same syntax."""

import re
from collections.abc import Iterable
from functools import lru_cache

_TOKEN = re.compile(r"\\.|\*+|.", re.DOTALL)


def matches(pattern: str, path: str) -> bool:
    return _compile(pattern).fullmatch(path) is not None


def matches_any(patterns: Iterable[str], path: str) -> bool:
    return any(matches(pattern, path) for pattern in patterns)


@lru_cache(maxsize=16384)
def _compile(pattern: str) -> re.Pattern[str]:
    segments = pattern.strip("/").split("/")
    anchored = pattern.startswith("/") or len(segments) > 1
    if pattern.endswith("/") and segments[-1] != "**":
        segments.append("**")
    *folders, last = segments
    regex = "" if anchored else "(?:.*/)?"
    regex += "".join("(?:.*/)?" if folder == "**" else f"{_segment(folder)}/" for folder in folders)
    if last == "**":
        regex += ".*"
    elif last == "*":
        regex += "[^/]+"  # `docs/*` is one level deep, unlike in .gitignore.
    else:
        regex += f"{_segment(last)}(?:/.*)?"
    return re.compile(regex, re.DOTALL)


def _segment(segment: str) -> str:
    return "".join(
        "[^/]*" if token[0] == "*" else "[^/]" if token == "?" else re.escape(token[-1])
        for token in _TOKEN.findall(segment)
    )
