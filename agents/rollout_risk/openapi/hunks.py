"""What the changed lines of a specification show when its whole text is not available."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agents.evidence.documents import Document, KeyPath
from agents.evidence.documents.fragments import read_fragment
from agents.rollout_risk.api_breaks import Found
from agents.rollout_risk.openapi import rules
from agents.rollout_risk.openapi.operations import METHODS, template
from agents.rollout_risk.openapi.recognise import has_spec_mark, is_named_as_spec
from agents.rollout_risk.rule import Hit
from arbitration.change import FileChange, Line
from arbitration.findings import Confidence
from arbitration.text import code

_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_SPEC_MARK = re.compile(r'operationId|#/components/|\b(responses|requestBody)"?:|\bin"?: "?(query|path|header)\b')
_SCHEMA_MARK = re.compile(rf"\btype: ({'|'.join(_TYPES)})\b|\b(schema|content):")
_PLACES = ("query", "header", "cookie")
_PATH_KEY = re.compile(r"^(\s*)(/\S*):(?=\s|$)")


class _Entry(NamedTuple):
    path: KeyPath
    value: Any
    line: int

    @property
    def key(self) -> str:
        return template(str(self.path[-1]))

    @property
    def parent(self) -> str:
        return str(self.path[-2]) if len(self.path) > 1 else ""


def hunks_look_like_spec(file: FileChange) -> bool:
    text = "\n".join(line.text for hunk in file.hunks for line in hunk.old_lines())
    if is_named_as_spec(file.path) or has_spec_mark(text) or _SPEC_MARK.search(text):
        return True
    return any(hunk.heading in ("paths:", "components:") for hunk in file.hunks) and bool(_SCHEMA_MARK.search(text))


def breaks_in_hunks(file: FileChange) -> Iterator[Found]:
    sides = [(_entries(h.old_lines(), h.heading), _entries(h.new_lines(), h.heading)) for h in file.hunks]
    deleted, added = ({line.number for line in lines} for lines in (file.removed_lines(), file.added_lines()))
    # What is written again anywhere may only have moved, or gone behind a `$ref`.
    rewritten = {entry.key for _, after in sides for entry in after if entry.line in added}
    for before, after in sides:
        now = {entry.path: entry for entry in after}
        gone: list[KeyPath] = []
        yield from _parameter_breaks(file, before, after, deleted, "$ref" in rewritten)
        for entry in before:
            if entry.line not in deleted or any(entry.path[: len(path)] == path for path in gone):
                continue
            if successor := now.get(entry.path):
                if entry.key == "type" and entry.value in _TYPES and successor.value in _TYPES:
                    yield from _retyped(file, entry, successor)
            elif entry.key in rewritten:
                gone.append(entry.path)
            elif found := _removal(file, entry, "$ref" in rewritten):
                gone.append(entry.path)
                yield found


def _removal(file: FileChange, entry: _Entry, ref_added: bool) -> Found | None:
    name = str(entry.path[-1])
    if name.startswith("/") and entry.parent in ("", "paths"):
        rule, title = rules.OPERATION_REMOVED, f"{code(name)} was removed"
    elif ref_added or not isinstance(entry.value, dict):
        return None
    elif name in METHODS and (entry.parent.startswith("/") or "responses" in entry.value):
        path = f" {entry.parent}" if entry.parent.startswith("/") else ""
        rule, title = rules.OPERATION_REMOVED, f"{code(name.upper() + path)} was removed"
    elif re.fullmatch(r"[23]\d\d", name) and (entry.parent == "responses" or "description" in entry.value):
        rule, title = rules.RESPONSE_REMOVED, f"Response {code(name)} was removed"
    elif re.fullmatch(r"\w+/[\w.+-]+", name) and (entry.parent == "content" or "schema" in entry.value):
        rule, title = rules.MEDIA_TYPE_REMOVED, f"A body can no longer be {code(name)}"
    elif entry.parent == "properties" or (entry.value.get("type") in _TYPES and name not in ("schema", "items")):
        # A hunk does not show which way a schema travels, or whether anything uses it.
        rule, title = rules.MAY_BREAK, f"{code(name)} was removed from a schema"
    else:
        return None
    return Found(rule.id, Hit(file.base_path, entry.line, title, title, "base", Confidence.MEDIUM))


def _parameters(entries: list[_Entry]) -> dict[str, _Entry]:
    described = (entry for entry in entries if isinstance(entry.value, dict) and entry.value.get("in") in _PLACES)
    return {str(entry.value["name"]): entry for entry in described if "name" in entry.value}


def _parameter_breaks(
    file: FileChange, before: list[_Entry], after: list[_Entry], deleted: set[int], ref_added: bool
) -> Iterator[Found]:
    """Only clients send parameters, so a hunk is enough to judge one."""
    old, new = _parameters(before), _parameters(after)
    written = {word for line in file.added_lines() for word in re.findall(r"[\w.\[\]-]+", line.text)}
    for name, entry in old.items():
        # In security schemes, `name` and `in` describe a key, and the entry is no list item.
        if isinstance(entry.path[-1], int) and entry.line in deleted and not (ref_added or name in {*new, *written}):
            title = f"Parameter {code(name)} was removed"
            yield Found(
                rules.INPUT_REMOVED.id, Hit(file.base_path, entry.line, title, title, "base", Confidence.MEDIUM)
            )
    added = {line.number for line in file.added_lines()}
    for name, entry in new.items():
        required = next((e for e in after if e.path == (*entry.path, "required") and e.value is True), None)
        if required and required.line in added and name in old and old[name].value.get("required") is not True:
            title = f"Parameter {code(name)} is now required"
            yield Found(rules.INPUT_REQUIRED.id, Hit(file.path, required.line, title, title, "head", Confidence.MEDIUM))


def _retyped(file: FileChange, old: _Entry, new: _Entry) -> Iterator[Found]:
    if old.value != new.value:
        title = f"{code(old.parent or 'type')} changed type from {code(old.value)} to {code(new.value)}"
        rule = rules.MAY_BREAK if {old.value, new.value} == {"integer", "number"} else rules.TYPE_CHANGED
        yield Found(rule.id, Hit(file.path, new.line, title, title, confidence=Confidence.MEDIUM))


def _entries(lines: Iterator[Line], heading: str) -> list[_Entry]:
    # The fragment reader takes braces only in a quoted key, and paths are full of them.
    quoted = (line._replace(text=_PATH_KEY.sub(r'\1"\2":', line.text)) for line in lines)
    document = read_fragment(quoted, heading)
    return list(_walk(document, document.data, ()))


def _walk(document: Document, value: Any, path: KeyPath) -> Iterator[_Entry]:
    for key, child in value.items() if isinstance(value, dict) else ():
        yield _Entry((*path, key), child, document.line_of((*path, key)))
        yield from _walk(document, child, (*path, key))
