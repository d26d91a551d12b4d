"""INI and Java properties. Keys before the first section sit at the top level."""

import configparser
import re
from typing import Any

from agents.evidence.documents.model import Document, KeyPath, ParseError, without_long_gaps
from arbitration.text import split_lines

_TOP = "\0top"
_SECTION = re.compile(r"\s*\[(.+)\]")
_KEY = re.compile(r"[^=:]*")


class _CaseKeepingParser(configparser.RawConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def parse(text: str) -> list[Document]:
    parser = _CaseKeepingParser(
        strict=False, default_section="\0default", comment_prefixes=("#", ";", "!"), inline_comment_prefixes=("#", ";")
    )
    lines = (_as_assignment(line) for line in split_lines(without_long_gaps(text)))
    try:
        parser.read_string(f"[{_TOP}]\n" + "\n".join(lines))
    except configparser.ParsingError as error:
        raise ParseError("not valid INI (expected `key = value` or `[section]`)", error.errors[0][0] - 1) from None
    sections: dict[str, Any] = {name: dict(parser.items(name)) for name in parser.sections()}
    return [Document(sections.pop(_TOP) | sections, lambda: _find_lines(text))]


def _as_assignment(line: str) -> str:
    """Give a bare flag, such as MySQL's `skip-networking`, the empty value that configparser needs."""
    return f"{line.rstrip()}=" if re.fullmatch(r"[\w.-]+\s*", line) else line


def _find_lines(text: str) -> dict[KeyPath, int]:
    lines: dict[KeyPath, int] = {}
    section: KeyPath = ()
    for number, line in enumerate(split_lines(text), 1):
        if header := _SECTION.match(line):
            section = (header[1],)
            lines.setdefault(section, number)
        elif key := _KEY.match(line):
            lines[(*section, key[0].strip())] = number
    return lines
