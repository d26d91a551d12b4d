"""CODEOWNERS files, in GitHub's and GitLab's dialects.

GitHub uses the last line that matches, and a line without owners leaves its path unowned. It skips a line with `!`,
`\\#` or a malformed owner. GitLab adds up its sections, gives a line without owners the section's default owners, lets
`!` exclude a path from a section, and skips only the malformed owner. `arbitration.paths.globs` has their patterns.

With no forge named, the dialect is GitLab's if there is a `.gitlab-ci.yml` and no GitHub workflow. Otherwise it is
GitHub's, unless `.github/CODEOWNERS` is absent and the file lies in `.gitlab/` or has a section, role or subgroup.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from agents.evidence.trees import Tree
from arbitration.findings import Unexamined
from arbitration.paths.globs import matches, matches_on_gitlab
from arbitration.text import count, split_lines

GITHUB_MAX_BYTES = 3 * 1024 * 1024

_GITHUB_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
_GITLAB_PLACES = ("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_ENTRY = re.compile(r"((?:\\.|\S)+)\s*(.*)", re.DOTALL)
_WILDCARDS = re.compile(r"\[.*|[*?/\\]")
_GITHUB_OWNER = re.compile(r"@[\w-]+(/[\w.-]+)?|[\w.%+'-]+@[\w-]+(\.[\w-]+)+")
_GITLAB_HEADING = re.compile(r"\^?\[([^]]*)\](?:\[[\s\d]*\])?([\w\s@./-]*)")
_GITLAB_OWNER = re.compile(
    r"(?<![\w@])(?:@@(?:developer|maintainer|owner)s?(?!\S)|@\w[\w.-]*(?:/\w[\w.-]*)*(?<!\.))"
    r"|[\w.%+'-]{1,100}@[\w.-]{0,254}\w",
    re.IGNORECASE,
)
_ONLY_ON_GITLAB = re.compile(r"\^?\[[^]]+\](\[\d+\])?(\s.*)?|[^#]*\s@(@\w|[\w.-]+/[\w.-]+/\w).*")


class _Entry(NamedTuple):
    pattern: str
    owners: list[str] | None
    """None for an exclusion."""
    clue: str
    """Text that every matching path holds. It spares a huge file from compiling all of its patterns."""


@dataclass(frozen=True)
class CodeOwners:
    """A parsed CODEOWNERS file. In a section the last match wins, unless any excludes the path. Sections add up."""

    sections: list[list[_Entry]]
    matcher: Callable[[str, str], bool] = matches
    skipped: tuple[int, ...] = ()
    """The numbers of the lines with invalid syntax."""

    def owners_of(self, path: str) -> list[str]:
        owners: list[str] = []
        for section in self.sections:
            found = [entry.owners for entry in section if entry.clue in path and self.matcher(entry.pattern, path)]
            if found and None not in found:
                owners += found[-1] or []
        return list(dict.fromkeys(owners))


def find_codeowners(tree: Tree, forge: str | None, notes: list[Unexamined]) -> CodeOwners | None:
    """The file that the forge would use. Only the first that exists counts, even if it is empty or unusable."""
    gitlab = forge == "gitlab" or (forge != "github" and _looks_like_gitlab(tree))
    place = _first(tree, _GITLAB_PLACES if gitlab else _GITHUB_PLACES)
    if place is None:
        return None
    if not gitlab and (tree.size(place) or 0) >= GITHUB_MAX_BYTES:
        notes.append(Unexamined(place, "GitHub ignores a CODEOWNERS file of 3 MB or more.", needed=False))
    elif (text := tree.text(place)) is None:
        notes.append(Unexamined(place, f"It names no owners, because {tree.why_no_text(place)}.", needed=False))
    else:
        found = read_gitlab(text) if gitlab else read_github(text)
        if found.skipped:
            lines = f"{count(len(found.skipped), 'line')} that GitHub's syntax does not allow"
            notes.append(Unexamined(place, f"Skipped {lines}, from line {found.skipped[0]}.", needed=False))
        return found
    return CodeOwners([])


def read_github(text: str) -> CodeOwners:
    """Parse CODEOWNERS in GitHub's dialect. A line with invalid syntax is skipped."""
    entries, skipped = [], []
    for number, line in _lines(text).items():
        pattern, rest = _split(line)
        owners = rest.partition("#")[0].split()
        if not pattern.startswith(("!", "\\#")) and "***" not in pattern and all(map(_GITHUB_OWNER.fullmatch, owners)):
            entries.append(_entry(pattern, owners))
        else:
            skipped.append(number)
    return CodeOwners([entries], skipped=tuple(skipped))


def read_gitlab(text: str) -> CodeOwners:
    """Parse CODEOWNERS in GitLab's dialect, where any owner that follows a pattern counts, even after a `#`."""
    section: dict[str, _Entry] = {}
    sections, defaults = {"codeowners": section}, ""
    for line in _lines(text).values():
        if heading := _GITLAB_HEADING.match(line):
            section, defaults = sections.setdefault(heading[1].casefold(), {}), heading[2]
        elif not line.startswith(("[", "^[")):
            written, rest = _split(line)
            pattern = written.removeprefix("!")
            rooted = pattern if pattern.startswith("/") else f"/**/{pattern}"
            section.pop(rooted, None)  # A repeated pattern replaces the earlier line, even an exclusion.
            section[rooted] = _entry(rooted, _GITLAB_OWNER.findall(rest or defaults) if pattern == written else None)
    return CodeOwners([list(entries.values()) for entries in sections.values()], matches_on_gitlab)


def _looks_like_gitlab(tree: Tree) -> bool:
    place = _first(tree, _GITLAB_PLACES)
    if place is None:
        return False
    if ".gitlab-ci.yml" in tree and not tree.files_in(".github/workflows"):
        return True
    if _GITHUB_PLACES[0] in tree:
        return False
    return _GITLAB_PLACES[-1] in tree or any(map(_ONLY_ON_GITLAB.fullmatch, _lines(tree.text(place) or "").values()))


def _first(tree: Tree, places: Iterable[str]) -> str | None:
    return next((place for place in places if place in tree), None)


def _lines(text: str) -> dict[int, str]:
    numbered = enumerate(map(str.strip, split_lines(text)), 1)
    return {number: line for number, line in numbered if line and not line.startswith("#")}


def _split(line: str) -> tuple[str, str]:
    entry = _ENTRY.match(line)
    return (entry[1], entry[2]) if entry else (line, "")


def _entry(pattern: str, owners: list[str] | None) -> _Entry:
    return _Entry(pattern, owners, max(_WILDCARDS.split(pattern), key=len))
