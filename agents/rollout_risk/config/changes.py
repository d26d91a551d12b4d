"""Each changed config file, as its settings before and after."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agents.evidence.documents import Document, Format, LimitError, ParseError, format_of
from agents.evidence.documents.fragments import read_fragment
from agents.rollout_risk.config.recognise import is_named_as_config, is_specification, may_be_config
from agents.rollout_risk.config.settings import ANONYMOUS_ITEM, Key, Setting, flatten
from agents.rollout_risk.scan import Parsed, Scan
from arbitration.change import Content, FileChange, FileStatus
from arbitration.paths import extension_of

_TEMPLATE_SYNTAX = re.compile(r"\{\{|\{%|<%|%\{")


@dataclass(frozen=True)
class ConfigChange:
    file: FileChange
    before: list[Setting]
    after: list[Setting]
    whole: bool = True
    """False when only the hunks were read, so that a key's parents may be unknown."""
    broken_by: ParseError | None = None
    """Set if the file parsed before the change and does not now."""

    @cached_property
    def introduced(self) -> list[Setting]:
        """Settings that are new or have a new value."""
        known = {(self._identity(setting.key), setting.text) for setting in self.before}
        return [setting for setting in self.after if (self._identity(setting.key), setting.text) not in known]

    def existed(self, setting: Setting) -> bool:
        return self._identity(setting.key) in self._keys_before

    def removed_keys(self) -> dict[Key, int]:
        """The outermost keys that are gone, each with the line that it had."""
        kept = {setting.key[:length] for setting in self.after for length in range(1, len(setting.key) + 1)}
        removed: dict[Key, int] = {}
        for setting in self.before:
            prefixes = (setting.key[:length] for length in range(1, len(setting.key) + 1))
            gone = next((prefix for prefix in prefixes if prefix not in kept), None)
            if gone and gone[-1] != ANONYMOUS_ITEM:
                removed.setdefault(gone, setting.line(len(gone)))
        if self.whole:
            return removed
        deleted = {line.number for line in self.file.removed_lines()}
        added = {line.number for line in self.file.added_lines()}
        moved = {part for s in self.after for depth, part in enumerate(s.key, 1) if s.line(depth) in added}
        return {key: line for key, line in removed.items() if line in deleted and key[-1] not in moved}

    @cached_property
    def _keys_before(self) -> set[Key]:
        return {self._identity(setting.key) for setting in self.before}

    def _identity(self, key: Key) -> Key:
        # A key that moved between hunks may have lost sight of its parents.
        return key if self.whole else key[-1:]


def config_changes(scan: Scan) -> Iterator[ConfigChange]:
    for file in scan.production_files():
        format = format_of(file.path)
        if format is None or not may_be_config(file.path):
            continue
        if file.content is not Content.TEXT and file.status is not FileStatus.DELETED:
            _report_unread(scan, file, "It is a config file, but its text could not be read.")
        if (file.hunks or file.old_path) and (change := _compare(scan, file, format)):
            yield change


def _compare(scan: Scan, file: FileChange, format: Format) -> ConfigChange | None:
    old, new = scan.parse(file, format)
    if any(is_specification(document) for side in (old, new) for document in side.documents or ()):
        return None
    # A file that only now becomes config, such as a sample renamed into place, introduces all that it holds.
    before = old.documents if may_be_config(file.base_path) else []
    if before is not None and new.documents is not None:
        return ConfigChange(file, flatten(before), flatten(new.documents))

    broken_by = _account_for_errors(scan, file, old, new)
    old_fragments = [read_fragment(hunk.old_lines(), hunk.heading) for hunk in file.hunks]
    new_fragments = [read_fragment(hunk.new_lines(), hunk.heading) for hunk in file.hunks]
    return ConfigChange(file, _flatten_keyed(old_fragments), _flatten_keyed(new_fragments), False, broken_by)


def _flatten_keyed(fragments: list[Document]) -> list[Setting]:
    return [setting for setting in flatten(fragments) if setting.key]


def _account_for_errors(scan: Scan, file: FileChange, old: Parsed, new: Parsed) -> ParseError | None:
    """Say why the file is read line by line. Returns the error if this change caused it."""
    if new.error is None:
        if old.error:
            scan.disclose(file.path, "It did not parse before this change, so only its changed lines were compared.")
    elif isinstance(new.error, LimitError):
        scan.could_not_read(file.path, f"It is past a limit ({new.error}).")
    elif _is_free_form(scan, file, old):
        scan.disclose(file.path, "It is a template or has its own syntax, so only its changed lines were compared.")
    elif old.documents:
        return new.error
    else:
        _report_unread(scan, file, f"It does not parse ({new.error}).")
    return None


def _is_free_form(scan: Scan, file: FileChange, old: Parsed) -> bool:
    if extension_of(file.path) in ("conf", "cfg", "properties"):
        return True
    # Template marks that were there while the file still parsed do not explain why it no longer does.
    text = "\n".join(line.text for line in file.added_lines()) if old.documents else scan.evidence.new_text(file)
    return _TEMPLATE_SYNTAX.search(text or "") is not None


def _report_unread(scan: Scan, file: FileChange, reason: str) -> None:
    (scan.could_not_read if is_named_as_config(file.path) else scan.disclose)(file.path, reason)
