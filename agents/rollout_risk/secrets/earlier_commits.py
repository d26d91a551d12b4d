"""Credentials that are only in the change's earlier commits, or in a message. Pushing the branch publishes them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

import pygit2
from pygit2.enums import DeltaStatus, FileMode, SortMode

from agents.evidence import Evidence
from agents.evidence.credentials import in_urls, self_evident
from agents.evidence.trees import MAX_FILE_BYTES, Tree, hunks_between
from agents.rollout_risk.rule import Detector, Hit, rule
from agents.rollout_risk.scan import Scan
from agents.rollout_risk.secrets.judge import confidence_in
from agents.rollout_risk.secrets.leaks import Leak, credentials_in, leaks_by_file
from agents.rollout_risk.secrets.rules import DETECTOR as SECRETS
from arbitration.change import Change, Content, FileChange, FileStatus, Revisions, Step, paths_of, text_of_lines
from arbitration.findings import WHOLE_CHANGE, Confidence, Severity
from arbitration.paths import is_code
from arbitration.text import code, decode

MAX_COMMITS = 1000


@dataclass(frozen=True, slots=True)
class RemovedLeak:
    added_by: str
    """The name of a `Step`."""
    path: str
    line: int
    """In the file as that commit left it."""
    name: str
    confidence: Confidence
    value: str = field(repr=False)
    rule: str
    """The one that would report it, had it stayed."""
    in_message: bool = False


@rule(
    "secret-in-history",
    "secret",
    Severity.CRITICAL,
    reason="Removing a credential in a later commit does not take it back: whoever can fetch the branch can read it.",
    remedy="Rotate the credential. Then rewrite the branch without it, so that a merge does not keep it for good.",
)
def in_history(leak: RemovedLeak) -> Iterator[Hit]:
    where = f"in the message of {leak.added_by}" if leak.in_message else f"added in {leak.added_by} and removed later"
    title = f"Credential {code(leak.name)} {where}: rotate it"
    key = f"{leak.added_by} {leak.name}"
    values = frozenset({leak.value})
    yield Hit(leak.path, leak.line, title, key, confidence=leak.confidence, matched_values=values, stands_for=leak.rule)


def removed_leaks(scan: Scan) -> Iterator[RemovedLeak]:
    """Each secret added and later removed, at the commit that first adds it. Other rules report those that remain."""
    seen: set[str | tuple[str, str]] = set()
    remaining = cache(lambda: {(leak.value, leak.confidence) for leak in _secrets_in("", scan.change, scan)})
    touched: set[str] = set()
    removed: list[FileChange] = []
    for step, change, merged in _commits(scan) if scan.change.revisions else _patches(scan.change):
        touched |= paths_of(step.files)
        removed += step.files if scan.evidence.patch_only else ()
        for leak in _secrets_in(step.name, change, scan):
            if not remaining().isdisjoint({(leak.value, leak.confidence), (leak.value, Confidence.HIGH)}):
                continue
            older = _older(scan, touched, merged, removed)
            if seen.isdisjoint((leak.value, (leak.value, leak.path))) and not any(
                _holds(leak.value, text, path) for text, path in older
            ):
                yield leak
            # Where policy allows a value, it must not hide a later copy elsewhere.
            is_overridden = scan.evidence.policy.rollout_risk.override_for(leak.rule, leak.path)
            seen.add((leak.value, leak.path) if is_overridden else leak.value)


def leaks_in_messages(scan: Scan) -> Iterator[RemovedLeak]:
    """Each provider's token, key or URL's password in a commit's message, located at the change's first file."""
    repository, revisions = scan.evidence.repository, scan.change.revisions
    if not (repository and revisions and revisions.base and revisions.head and scan.change.files):
        return
    path = scan.change.files[0].path
    with suppress(KeyError, pygit2.GitError):  # `_commits` reports a clone that lacks some.
        for commit in _own_commits(repository, revisions):
            message = decode(commit.raw_message)
            for credential in (*self_evident(message), *in_urls(message)):
                if confidence_in(credential, "", message, in_fixture=False) is Confidence.HIGH:
                    leak = Leak(path, 1, credential, Confidence.HIGH)
                    yield replace(_removed(_name_of(commit), leak), in_message=True)


def _name_of(commit: pygit2.Commit) -> str:
    return f"commit {str(commit.id)[:10]}"


def _removed(step: str, leak: Leak) -> RemovedLeak:
    own = next(each.id for each in SECRETS.rules if any(each.check([leak])))
    return RemovedLeak(step, leak.path, leak.line, leak.credential.name, leak.confidence, leak.credential.value, own)


def _secrets_in(name: str, change: Change, whole: Scan) -> Iterator[RemovedLeak]:
    # A scan of its own, since a file that did not parse halfway through the work is no gap in the result.
    scan = Scan(change, Evidence(change, whole.evidence.policy), whole.rules)
    for leaks in leaks_by_file(scan):
        for leak in leaks:
            if leak.confidence is not Confidence.LOW:
                yield _removed(name, leak)
    if not all(is_code(file.path) for file in change.files):
        from agents.rollout_risk.config.changes import config_changes
        from agents.rollout_risk.config.rules import plaintext_secret
        from agents.rollout_risk.config.secret_values import plain_secrets

        for config in config_changes(scan):
            for setting, confidence in plain_secrets(config):
                path, line = config.file.path, setting.line()
                yield RemovedLeak(name, path, line, setting.name, confidence, setting.text, plaintext_secret.id)


def _older(scan: Scan, touched: set[str], merged: list[Tree], patches: list[FileChange]) -> Iterator[tuple[str, str]]:
    """Texts, with their paths, in which a value is not this change's doing."""
    for file in patches:
        yield text_of_lines(line for hunk in file.hunks for line in hunk.old_lines()), file.base_path
    for path in touched | paths_of(scan.change.files):
        for tree in (scan.evidence.base, *merged):
            yield tree.text(path) or tree.id_of(path) or "", path  # A key store's value is its id.


def _holds(value: str, text: str, path: str) -> bool:
    return value in text or any(credential.value == value for credential in credentials_in(text, path))


def _patches(change: Change) -> Iterator[tuple[Step, Change, list[Tree]]]:
    return ((step, Change(step.files), []) for step in change.steps)


def _commits(scan: Scan) -> Iterator[tuple[Step, Change, list[Tree]]]:
    """The change's commits, oldest first, each with its diff and the trees that it merges in."""
    repository, revisions = scan.evidence.repository, scan.change.revisions
    if repository is None or revisions is None or not revisions.base or revisions.head in (None, revisions.base):
        return
    try:
        commits = _own_commits(repository, revisions)
        if len(commits) > MAX_COMMITS:
            scan.could_not_read(WHOLE_CHANGE, f"Only the last {MAX_COMMITS:,} commits were searched for secrets.")
        for commit in reversed(commits[:MAX_COMMITS]):
            if str(commit.tree_id) == revisions.head_tree:
                continue
            if not commit.parent_ids and repository.is_shallow:
                raise KeyError(commit.id)
            first = str(commit.parent_ids[0]) if commit.parent_ids else None
            parent, merged = Tree(repository, first), [Tree(repository, str(sha)) for sha in commit.parent_ids[1:]]
            files = tuple(_versions_since_replaced(scan, commit, parent, merged))
            at = replace(revisions, base=first, head=str(commit.id), head_tree=str(commit.tree_id))
            yield Step(_name_of(commit), files), Change(files, at), merged
    except (KeyError, pygit2.GitError):
        scan.could_not_read(WHOLE_CHANGE, "The clone lacks some of the commits, which were not searched for secrets.")


def _own_commits(repository: pygit2.Repository, revisions: Revisions) -> list[pygit2.Commit]:
    """The change's own commits, newest first, and one more than the limit if there are more."""
    walker = repository.walk(revisions.head, SortMode.TOPOLOGICAL)
    walker.hide(str(revisions.base))
    # After merges both ways, the merge base does not cover all of the target. Once merged, the target covers all.
    target, head = revisions.target, str(revisions.head)
    if target and target != revisions.base and str(repository.merge_base(target, head)) == revisions.base:
        walker.hide(target)
    return list(islice(walker, MAX_COMMITS + 1))


def _versions_since_replaced(
    scan: Scan, commit: pygit2.Commit, parent: Tree, merged: Iterable[Tree]
) -> Iterator[FileChange]:
    """What the commit wrote, leaving out files that the end of the change, its start or a merged branch has too."""
    own = Tree(scan.evidence.repository, str(commit.id))
    elsewhere = (scan.evidence.head, scan.evidence.base, *merged)
    before = [parent_commit.tree for parent_commit in commit.parents[:1]]
    diff = before[0].diff_to_tree(commit.tree) if before else commit.tree.diff_to_tree(swap=True)
    for delta in diff.deltas:
        path, blob = delta.new_file.path, str(delta.new_file.id)
        is_file = delta.new_file.mode in (FileMode.BLOB, FileMode.BLOB_EXECUTABLE)
        if not is_file or any(tree.id_of(path) == blob for tree in elsewhere):
            continue
        status = FileStatus.ADDED if delta.status == DeltaStatus.ADDED else FileStatus.MODIFIED
        if (text := own.text(path)) is not None:
            yield FileChange(path, status, hunks=hunks_between((parent.text(path) or "").encode(), text.encode()))
        elif (size := own.size(path)) is not None and size <= MAX_FILE_BYTES:
            yield FileChange(path, status, content=Content.BINARY)
        else:
            scan.could_not_read(path, f"An earlier version was not searched for secrets: {own.why_no_text(path)}.")


DETECTOR = Detector(
    "secrets in earlier commits", lambda scan: (*removed_leaks(scan), *leaks_in_messages(scan)), (in_history,)
)
