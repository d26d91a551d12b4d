"""Symbolic links that stand where a detector would read a file. No detector follows one."""

import posixpath
from collections.abc import Iterable
from typing import Never

from agents.rollout_risk.config.recognise import may_be_config
from agents.rollout_risk.rule import Detector
from agents.rollout_risk.scan import Scan
from arbitration.change import Content, FileChange, FileStatus
from arbitration.paths import extension_of, folder_of, is_lockfile, is_manifest, is_production, is_secrets_path, name_of
from arbitration.text import words


def _declare_links(scan: Scan) -> Iterable[Never]:
    for file in scan.change.files:
        if file.content is Content.SYMLINK and file.status is not FileStatus.DELETED and _would_be_read(file.path):
            if _hides_a_change(scan, file):
                scan.could_not_read(file.path, "It is now a symbolic link to other content, which was not judged.")
            else:
                scan.disclose(file.path, "It is a symbolic link, which was not followed.")
    return ()


def _would_be_read(path: str) -> bool:
    return is_production(path) and (
        may_be_config(path)
        or is_secrets_path(path)
        or is_manifest(path)
        or is_lockfile(path)
        or extension_of(path) in ("proto", "sql", "tf", "tofu", "tfvars")
        or not {"dockerfile", "containerfile"}.isdisjoint(words(name_of(path)))
        or (extension_of(path) in ("py", "rb") and name_of(folder_of(path)) in ("migrations", "migrate", "versions"))
    )


def _hides_a_change(scan: Scan, file: FileChange) -> bool:
    address = next((line.text for line in file.added_lines()), None)
    if address is None:
        return False
    target = posixpath.normpath(posixpath.join(folder_of(file.path), address))
    if file.status is FileStatus.ADDED:
        # A production file is judged under its own name, unless only the link's name says that it holds secrets.
        return not is_production(target) or (is_secrets_path(file.path) and not is_secrets_path(target))
    old = scan.evidence.old_text(file)
    return old is None or old != scan.evidence.head.text(target)


DETECTOR: Detector[Never] = Detector("links", _declare_links, ())
