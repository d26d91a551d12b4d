"""Who committed what, from the git program: its walk is several times faster than libgit2's."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from arbitration.change import Revisions

_SECONDS_PER_DAY = 86_400
_MAX_COMMITS = 2000
_BOT = re.compile(r"\[bot\]|(^|[\W_])(ro)?bot($|[\W_])|dependabot|renovate|github-actions|^copilot\b", re.IGNORECASE)
# Nothing in the user's or the repository's config may run a program, fetch, or reshape the output.
_LOG = ("log", "--no-show-signature", "--no-renames", "--no-follow", "--no-merges", "--no-color", "--root", "-z")


class HistoryUnavailable(Exception):
    """The message says why, as a sentence."""


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    email: str

    @property
    def is_bot(self) -> bool:
        return _BOT.search(f"{self.name} {self.email.partition('@')[0]}") is not None

    def is_same_as(self, other: "Person") -> bool:
        return self.name.casefold() == other.name.casefold() or self.email.casefold() == other.email.casefold()


@dataclass(frozen=True, slots=True)
class Commit:
    author: Person
    time: int
    paths: tuple[str, ...]


class History:
    """Every answer is as of the change's base, so the same change always gets the same one."""

    def __init__(self, revisions: Revisions) -> None:
        self._revisions = revisions

    def recent_commits(self, paths: Sequence[str], days: int) -> list[Commit]:
        """Commits to these paths in the days before the base, newest first."""
        base = self._revisions.base
        if base is None:
            raise HistoryUnavailable("The repository has no commits yet.")
        if self._git("rev-parse", "--is-shallow-repository").strip() == "true":
            raise HistoryUnavailable("The clone is shallow; `git fetch --unshallow` brings its history.")
        if not paths:
            return []
        since = max(self._log("--max-count=1", "--no-max-parents", base)[0].time - days * _SECONDS_PER_DAY, 0)
        return self._log(f"--max-count={_MAX_COMMITS}", f"--max-age={since}", "--name-only", base, "--", *paths)

    def change_authors(self) -> set[Person]:
        revisions = self._revisions
        authors = {commit.author for commit in self._log(f"{revisions.base}..{revisions.head}")}
        if revisions.snapshot_dir:
            name, email = (self._git("config", "--default=", f"user.{key}").strip() for key in ("name", "email"))
            if name or email:
                mapped = self._git("check-mailmap", "--", f"{name} <{email}>").strip()
                name, _, email = mapped.removesuffix(">").rpartition("<")
                authors.add(Person(name.strip(), email))
        return authors

    def _log(self, *arguments: str) -> list[Commit]:
        # A path is never empty, so the empty field that opens each record cannot be mistaken for one.
        output = self._git(*_LOG, "--format=%x00%aN%x00%aE%x00%ct", *arguments)
        commits = []
        for match in re.finditer(r"\0([^\0]*)\0([^\0]*)\0(\d*)\0\n?((?:[^\0]+\0)*)", output):
            name, email, time, paths = match.groups()
            commits.append(Commit(Person(name, email), int(time or 0), tuple(paths.split("\0")[:-1])))
        return commits

    def _git(self, *arguments: str) -> str:
        return run_git(self._revisions.git_dir, "-c", f"mailmap.blob={self._revisions.target}:.mailmap", *arguments)


def run_git(git_dir: str, *arguments: str) -> str:
    """Run a read-only git command. It starts in the git directory, so the change's own `.mailmap` is not read."""
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_WORK_TREE", "GIT_INDEX_FILE")}
    command = ["git", f"--git-dir={git_dir}", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=git_dir,
            env=environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise HistoryUnavailable("The `git` program is not installed.") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise HistoryUnavailable(f"Git could not read the history ({reason}).")
    return done.stdout.decode(errors="surrogateescape")
