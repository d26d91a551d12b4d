"""CODEOWNERS files, in GitHub's and GitLab's dialects."""

import re
from dataclasses import dataclass, field

from agents.evidence.trees import Tree
from arbitration.globs import matches
from arbitration.text import split_lines

_GITHUB_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
_GITLAB_PLACES = ("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(?:\s+(.*))?")
_ENTRY = re.compile(r"((?:\\.|\S)+)\s*(.*)")
_OWNER = re.compile(r"@@?[\w.-]+(/[\w.-]+)*|[^@\s]+@[^@\s]+\.[^@\s]+")


@dataclass
class _Section:
    entries: list[tuple[str, list[str]]] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)

    def owners_of(self, path: str) -> list[str]:
        if any(matches(pattern, path) for pattern in self.exclusions):
            return []
        return next((owners for pattern, owners in reversed(self.entries) if matches(pattern, path)), [])


class CodeOwners:
    """Within a section the last matching line wins. Sections add up; GitHub has only one."""

    def __init__(self, text: str, *, gitlab: bool) -> None:
        lines = [line for line in map(str.strip, split_lines(text)) if line and not line.startswith("#")]
        self._sections = _read_gitlab(lines) if gitlab else [_read_github(lines)]

    def owners_of(self, path: str) -> list[str]:
        return list(dict.fromkeys(owner for section in self._sections for owner in section.owners_of(path)))


def find_codeowners(tree: Tree) -> CodeOwners | None:
    on_gitlab = ".gitlab-ci.yml" in tree and not tree.files_in(".github/workflows")
    for place in (*_GITLAB_PLACES, *_GITHUB_PLACES) if on_gitlab else (*_GITHUB_PLACES, *_GITLAB_PLACES):
        if (text := tree.text(place)) is not None:
            has_sections = any(_SECTION.fullmatch(line.strip()) for line in split_lines(text))
            gitlab = place in _GITLAB_PLACES and (on_gitlab or has_sections or place not in _GITHUB_PLACES)
            return CodeOwners(text, gitlab=gitlab)
    return None


def _read_github(lines: list[str]) -> _Section:
    section = _Section()
    for pattern, rest in map(_split_entry, lines):
        owners = rest.partition("#")[0].split()
        if not pattern.startswith("!") and all(_OWNER.fullmatch(owner) for owner in owners):
            section.entries.append((pattern, owners))
    return section


def _read_gitlab(lines: list[str]) -> list[_Section]:
    sections = {"": (section := _Section())}
    defaults: list[str] = []
    for line in lines:
        if header := _SECTION.fullmatch(line):
            section = sections.setdefault(header[1].casefold(), _Section())
            defaults = _owners_in(header[2] or "")
            continue
        pattern, rest = _split_entry(line)
        if pattern.startswith("!"):
            section.exclusions.append(_at_any_depth(pattern[1:]))
        else:
            section.entries.append((_at_any_depth(pattern), _owners_in(rest) or defaults))
    return list(sections.values())


def _split_entry(line: str) -> tuple[str, str]:
    entry = _ENTRY.match(line)
    return (entry[1], entry[2]) if entry else (line, "")


def _owners_in(text: str) -> list[str]:
    return [word for word in text.split() if _OWNER.fullmatch(word)]


def _at_any_depth(pattern: str) -> str:
    return pattern if pattern.startswith("/") else f"**/{pattern}"
