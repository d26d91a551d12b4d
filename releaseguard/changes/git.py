"""A change between two revisions of a repository, or from one to the working tree."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pygit2

from agents.evidence.trees import open_repository
from arbitration.change import Change, Revisions
from releaseguard.changes.revisions import default_branch, find_repository, merge_base, place_of, resolve
from releaseguard.changes.snapshot import Snapshot, snapshot_working_tree
from releaseguard.changes.tree_diff import diff_trees
from releaseguard.errors import InputError

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@contextmanager
def git_change(
    folder: Path, base: str | None = None, head: str | None = None, ignore: Collection[Path] = ()
) -> Iterator[Change]:
    """The change from the merge base. A working tree's files can be read only inside the `with` block."""
    repository = find_repository(folder)
    if head is None and repository.is_bare:
        raise InputError(f"{place_of(repository)} is a bare repository, with no working tree. Pass --head REV.")
    with ExitStack() as stack:
        snapshot_dir = None
        if head is None:
            snapshot_dir = stack.enter_context(TemporaryDirectory(prefix="releaseguard-"))
            repository = open_repository(repository.path, snapshot_dir)
        try:
            change = _read(repository, base, head, snapshot_dir, ignore)
        except (KeyError, OSError, pygit2.GitError) as error:
            raise InputError(
                f"Cannot read the change in {place_of(repository)}: {error}. "
                "Use a full clone, or pipe `git diff` into --diff -."
            ) from None
        yield change


def _read(
    repository: pygit2.Repository,
    base: str | None,
    head: str | None,
    snapshot_dir: str | None,
    ignore: Collection[Path],
) -> Change:
    if head is None and base is None and repository.head_is_unborn:
        base_name, target, tip, fork = "an empty repository", None, None, None
    else:
        tip = resolve(repository, "HEAD" if head is None else head, "--head")
        base_name = default_branch(repository) if base is None else base
        target = resolve(repository, base_name, "--base")
        fork = merge_base(repository, target, tip, f"{base_name} and {head or 'HEAD'}")

    snapshot = Snapshot(tip.tree) if tip and not snapshot_dir else snapshot_working_tree(repository, ignore)
    base_tree = fork.tree if fork else repository[_EMPTY_TREE].peel(pygit2.Tree)
    files = tuple(
        replace(file, untracked=file.path in snapshot.untracked, content=snapshot.unread.get(file.path, file.content))
        for file in diff_trees(repository, base_tree, snapshot.tree)
    )
    fork_id, tip_id, target_id = (str(commit.id) if commit else None for commit in (fork, tip, target))
    head_name = head or "working tree"
    return Change(
        files,
        Revisions(
            repository.path, fork_id, tip_id, target_id, str(snapshot.tree.id), base_name, head_name, snapshot_dir
        ),
    )
