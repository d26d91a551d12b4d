"""History as plain data. Each record follows from its commit's id alone, so a cached one is never stale."""

import re
from typing import NamedTuple

SECONDS_PER_DAY = 86_400

_BOT = re.compile(
    r"\[bot\]|(^|[\W_])(ro)?bot($|[\W_])|dependabot|renovate|github-actions|^copilot\b"
    r"|^(zuul|jenkins|bors|weblate|transifex|mergify|pre-commit-ci|semantic-release|github actions?)\b",
    re.IGNORECASE,
)


class Person(NamedTuple):
    name: str
    email: str

    @property
    def is_bot(self) -> bool:
        return _BOT.search(f"{self.name} {self.email.partition('@')[0]}") is not None

    def is_same_as(self, other: "Person") -> bool:
        return any(mine and mine.casefold() == theirs.casefold() for mine, theirs in zip(self, other, strict=True))


class Commit(NamedTuple):
    """A commit that is not a merge."""

    sha: str
    author: Person
    """As written in the commit; `History.identify` applies the mailmap."""
    co_authors: tuple[Person, ...]
    time: int
    """When it reached the branch. Rebasing and long reviews make the author's own date misleading."""
    subject: str
    paths: frozenset[str]
    arrivals: tuple[str, ...]
    """Files added while others were deleted: the only ones that can be renames."""
    is_fix: bool
    is_revert: bool
    aliases: tuple[str, ...]
    """What else later messages may call it, such as its request's number."""
    blames: tuple[str, ...]
    """The ids and aliases that its message names as the cause of a bug."""
    reverts: tuple[str, ...]


class Landing(NamedTuple):
    """One step along a branch's first parents: a commit, or a merge with the commits that it brought."""

    sha: str
    parent: str | None
    time: int
    aliases: tuple[str, ...]
    commits: tuple[Commit, ...]
    """Newest first."""
