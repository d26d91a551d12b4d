"""The keys that one side of a specification's hunk shows."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agents.evidence.documents import Document, KeyPath
from agents.evidence.documents.fragments import read_fragment
from agents.rollout_risk.openapi.operations import template
from arbitration.change import Line

_JSON_STRING = re.compile(r'"[^"]*",?')
_PATH_KEY = re.compile(r"^(\s*)(/\S*):(?=\s|$)")


class Entry(NamedTuple):
    path: KeyPath
    value: Any
    line: int

    @property
    def key(self) -> str:
        return template(str(self.path[-1]))

    @property
    def parent(self) -> str:
        return str(self.path[-2]) if len(self.path) > 1 else ""


def entries_of(lines: Iterator[Line], heading: str) -> list[Entry]:
    # The fragment reader takes braces only in a quoted key, and paths are full of them.
    quoted = (line._replace(text=_PATH_KEY.sub(r'\1"\2":', line.text)) for line in _with_dashes(lines))
    document = read_fragment(quoted, heading)
    return list(_walk(document, document.data, ()))


def _with_dashes(lines: Iterator[Line]) -> Iterator[Line]:
    """Mark the items of JSON arrays as YAML does, so that their keys stay apart."""
    opens_item = False
    for line in lines:
        text = line.text.lstrip(" ")
        indent = len(line.text) - len(text)
        is_item = indent > 2 and (opens_item or _JSON_STRING.fullmatch(text))
        yield line._replace(text=f"{' ' * (indent - 2)}- {text}") if is_item else line
        opens_item = text == "{"


def _walk(document: Document, value: Any, path: KeyPath) -> Iterator[Entry]:
    for key, child in value.items() if isinstance(value, dict) else ():
        yield Entry((*path, key), child, document.line_of((*path, key)))
        yield from _walk(document, child, (*path, key))
