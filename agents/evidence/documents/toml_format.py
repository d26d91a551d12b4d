"""TOML, through the standard library, which keeps no positions: lines come from a scan of headers and keys."""

import re
import tomllib
from collections.abc import Iterable
from itertools import chain

from agents.evidence.documents.model import Document, KeyPath, ParseError
from arbitration.text import split_lines

_PART = r"""[\w-]+|"[^"]*"|'[^']*'"""
_DOTTED = rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*"
_HEADER = re.compile(rf"\s*(\[\[?)\s*({_DOTTED})\s*\]\]?\s*(#|$)")
_KEY = re.compile(rf"\s*({_DOTTED})\s*=")
_ARRAY_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'[^']*+'|#.*|[\[\]{},]""")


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
    numbered = enumerate(split_lines(text), 1)
    for number, line in numbered:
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
            if (value := line[key.end() :].lstrip()).startswith("["):
                items = _item_lines(chain([(number, value)], numbered))
                lines.update({(*path, index): at for index, at in items.items()})
        else:
            continue
        for length in range(1, len(path) + 1):
            lines.setdefault(path[:length], number)
    return lines


def _item_lines(numbered: Iterable[tuple[int, str]]) -> dict[int, int]:
    """Read to the end of an array, noting where each of its strings, arrays and tables begins."""
    items: dict[int, int] = {}
    depth = index = 0
    for number, line in numbered:
        for token in _ARRAY_TOKEN.findall(line):
            if depth == 1 and token == ",":
                index += 1
            elif depth == 1 and token[0] not in "#]":
                items.setdefault(index, number)
            depth += (token in ("[", "{")) - (token in ("]", "}"))
        if depth <= 0:
            break
    return items


def _parts(dotted: str) -> list[str]:
    return [part.strip("\"'") for part in re.findall(_PART, dotted)]
