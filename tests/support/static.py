"""Level L1 on a real repository."""

from agents.evidence import Evidence
from agents.selective_test.static import select_statically
from arbitration.policy import Policy
from releaseguard.changes.git import git_change


def select(repo, base=None, head=None):
    if base is not None:
        repo.propose(base, head)
    with git_change(repo.path, "main", "HEAD") as change:
        return select_statically(change, Evidence(change, Policy()))


def edit(files, *paths):
    """A blank line more in each file, which keeps its imports."""
    return {path: f"{files[path]}\n" for path in paths}


def needed(repo, files, path):
    """The tests that an edit to one file needs, when the rest can be skipped."""
    selection = select(repo, files, edit(files, path))
    assert selection.unbounded == []
    return list(selection.required)
