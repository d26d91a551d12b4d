"""What the changed lines of a specification show when its whole text is not available."""

import re
from collections.abc import Iterator

from agents.evidence.documents import KeyPath
from agents.rollout_risk.api_breaks import Found
from agents.rollout_risk.openapi import rules
from agents.rollout_risk.openapi.hunk_entries import Entry, entries_of
from agents.rollout_risk.openapi.hunk_inputs import Inputs
from agents.rollout_risk.openapi.operations import METHODS
from agents.rollout_risk.openapi.recognise import has_spec_mark, is_named_as_spec
from agents.rollout_risk.rule import Hit
from arbitration.change import FileChange, text_of_lines
from arbitration.findings import Confidence
from arbitration.text import code

_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_SPEC_MARK = re.compile(r'operationId|#/components/|\b(responses|requestBody)"?:|\bin"?: "?(query|path|header)\b')
_SCHEMA_MARK = re.compile(rf"\btype: ({'|'.join(_TYPES)})\b|\b(schema|content):")
_OPERATION_FIELDS = {"responses", "operationId", "requestBody"}


def hunks_look_like_spec(file: FileChange) -> bool:
    text = text_of_lines(line for hunk in file.hunks for line in hunk.old_lines())
    if is_named_as_spec(file.path) or has_spec_mark(text) or _SPEC_MARK.search(text):
        return True
    return any(hunk.heading in ("paths:", "components:") for hunk in file.hunks) and bool(_SCHEMA_MARK.search(text))


def breaks_in_hunks(file: FileChange) -> Iterator[Found]:
    sides = [(entries_of(h.old_lines(), h.heading), entries_of(h.new_lines(), h.heading)) for h in file.hunks]
    deleted, added = ({line.number for line in lines} for lines in (file.removed_lines(), file.added_lines()))
    # What is written again anywhere may only have moved, or gone behind a `$ref`.
    rewritten = {entry.key for _, after in sides for entry in after if entry.line in added}
    inputs = Inputs(file)
    for before, after in sides:
        now = {entry.path: entry for entry in after}
        gone: list[KeyPath] = []
        yield from inputs.breaks(before, after, "$ref" in rewritten)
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


def _removal(file: FileChange, entry: Entry, ref_added: bool) -> Found | None:
    name = str(entry.path[-1])
    if name.startswith("/") and entry.parent in ("", "paths"):
        rule, title = rules.OPERATION_REMOVED, f"{code(name)} was removed"
    elif ref_added or isinstance(entry.path[-1], int) or not isinstance(entry.value, dict):
        return None
    elif name in METHODS and (entry.parent.startswith("/") or _OPERATION_FIELDS & entry.value.keys()):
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


def _retyped(file: FileChange, old: Entry, new: Entry) -> Iterator[Found]:
    if old.value != new.value:
        title = f"{code(old.parent or 'type')} changed type from {code(old.value)} to {code(new.value)}"
        rule = rules.MAY_BREAK if {old.value, new.value} == {"integer", "number"} else rules.TYPE_CHANGED
        yield Found(rule.id, Hit(file.path, new.line, title, title, confidence=Confidence.MEDIUM))
