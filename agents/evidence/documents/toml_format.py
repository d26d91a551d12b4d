"""TOML, through the standard library, which keeps no positions: lines come from a scan of headers and keys."""

import re
import tomllib

from agents.evidence.documents.model import Document, KeyPath, ParseError
from arbitration.text import split_lines

_PART = r"""[\w-]+|"[^"]*"|'[^']*'"""
_DOTTED = rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*"
_HEADER = re.compile(rf"\s*(\[\[?)\s*({_DOTTED})\s*\]\]?\s*(#|$)")
_KEY = re.compile(rf"\s*({_DOTTED})\s*=")


def parse(text: str) -> list[Document]:
    try:
        data = tomllib.loads(text)
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        problem = re.split(r""" \(|['"]""", str(error))[0].strip().lower()
        raise ParseError(f"not valid TOML ({problem})", int(place[1]) if place else text.count("\n") or 1) from None
    return [Document(data, lambda: _find_lines(text))]


def _find_lines(text: str) -> dict[KeyPath, int]:
    lines: dict[KeyPath, int] = {}
    last_index: dict[KeyPath, int] = {}
    table: KeyPath = ()
    for number, line in enumerate(split_lines(text), 1):
        if header := _HEADER.match(line):
            table = ()
            for part in _parts(header[2]):
                table = (*table, last_index[table], part) if table in last_index else (*table, part)
            if header[1] == "[[":
                last_index[table] = last_index.get(table, -1) + 1
                table = (*table, last_index[table])
            path = table
        elif key := _KEY.match(line):
            path = (*table, *_parts(key[1]))
        else:
            continue
        for length in range(1, len(path) + 1):
            lines.setdefault(path[:length], number)
    return lines


def _parts(dotted: str) -> list[str]:
    return [part.strip("\"'") for part in re.findall(_PART, dotted)]
