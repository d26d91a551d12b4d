"""Finding the repository, the two ends of a change, and their merge base."""

from pathlib import Path

import pygit2

from agents.evidence.trees import open_repository
from releaseguard.errors import InputError

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
_DEEPEN = (
    "Run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, "
    "or set `fetch-depth: 0` on GitHub Actions or `GIT_DEPTH: 0` on GitLab"
)


def find_repository(folder: Path) -> pygit2.Repository:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give --repo the path of a git repository.")
    try:
        git_dir = pygit2.discover_repository(str(folder.resolve()), True)
        if git_dir is None:
            raise InputError(
                f"{folder.resolve()} is not in a git repository. Run this in one, or pass --repo DIR or --diff FILE."
            )
        return open_repository(git_dir)
    except (pygit2.GitError, OSError, ValueError) as error:
        raise InputError(
            f"Cannot open the repository at {folder.resolve()}: {error}. Use a fresh clone, or pass --diff FILE."
        ) from None


def place_of(repository: pygit2.Repository) -> str:
    return str(Path(repository.workdir or repository.path))


def resolve(repository: pygit2.Repository, revision: str, flag: str) -> pygit2.Commit:
    try:
        return repository.revparse_single(revision).peel(pygit2.Commit)
    except (KeyError, ValueError, pygit2.GitError):
        pass
    if ".." in revision:
        fix = "Give one revision to --base and one to --head, not a range."
    elif f"origin/{revision}" in list(repository.branches.remote):
        fix = f"Did you mean origin/{revision}?"
    elif repository.is_shallow:
        fix = f"The clone is shallow. {_DEEPEN}."
    else:
        fix = "Check the spelling, or `git fetch` it first."
    raise InputError(f"{flag} {revision!r} is not a commit in {place_of(repository)}. {fix}")


def default_branch(repository: pygit2.Repository) -> str:
    """The remote's branch comes before the local one, which may be stale or hold the change itself."""
    for name in ("refs/remotes/origin/HEAD", *(["HEAD"] if repository.is_bare else [])):
        reference = repository.references.get(name)
        target = reference.target if reference is not None else None
        if isinstance(target, str) and target in repository.references and _could_be_default(repository, target):
            return repository.references[target].shorthand
    configured = [repository.config["init.defaultBranch"]] if "init.defaultBranch" in repository.config else []
    for branch in (*_USUAL_BRANCHES, *configured):
        for name in (f"refs/remotes/origin/{branch}", f"refs/heads/{branch}"):
            if name in repository.references:
                return repository.references[name].shorthand
    branches = list(repository.branches.local)
    if len(branches) == 1 and not len(repository.remotes):
        return branches[0]
    shallow = f" The clone is shallow, so fetch that branch and its history first. {_DEEPEN}." * repository.is_shallow
    raise InputError(
        f"Cannot tell which branch is the default in {place_of(repository)}. Name it with --base.{shallow}"
    )


def _could_be_default(repository: pygit2.Repository, reference: str) -> bool:
    """In a shallow clone of one feature branch, that branch poses as the default, which would make the diff empty."""
    return not repository.is_shallow or reference.rpartition("/")[2] in _USUAL_BRANCHES


def merge_base(repository: pygit2.Repository, target: pygit2.Commit, head: pygit2.Commit, names: str) -> pygit2.Commit:
    try:
        found = repository.merge_base(target.id, head.id)
    except (KeyError, pygit2.GitError):
        found = None
    if found is not None:
        return repository[found].peel(pygit2.Commit)
    if repository.is_shallow:
        raise InputError(f"{names} have no merge base in the shallow clone at {place_of(repository)}. {_DEEPEN}.")
    raise InputError(
        f"{names} have no merge base in {place_of(repository)}. Give --base a revision that shares history."
    )
