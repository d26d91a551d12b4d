"""JSON, with the comments and trailing commas that many tools accept."""

import json
import re

from agents.evidence.documents.model import Document, KeyPath, ParseError

_STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}},\n]|[^\s\[\]{{}},:\"]+")


def parse(text: str) -> list[Document]:
    try:
        try:
            data = json.loads(text)
        except json.JSONDecodeError:
            text = _TRAILING_COMMA.sub(_keep_strings, _COMMENT.sub(_keep_strings, text))
            data = json.loads(text)
    except json.JSONDecodeError as error:
        raise ParseError(f"not valid JSON ({error.msg[0].lower()}{error.msg[1:]})", error.lineno) from None
    except ValueError:
        raise ParseError("not valid JSON (a number is too long)") from None
    return [Document(data, lambda: _find_lines(text))]


def _keep_strings(match: re.Match[str]) -> str:
    return match[1] or "\n" * match[0].count("\n")


def _find_lines(text: str) -> dict[KeyPath, int]:
    """Walk text that is known to be valid JSON."""
    lines: dict[KeyPath, int] = {}
    path: list[str | int] = []
    line, starts_member = 1, False
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("]", "}"):
            path.pop()
            starts_member = False
        elif token == ",":
            starts_member = True
        else:
            if starts_member:
                path[-1] = path[-1] + 1 if isinstance(path[-1], int) else _key(token)
                lines[tuple(path)] = line
            starts_member = token in ("[", "{")
            if starts_member:
                path.append(-1 if token == "[" else "")
    return lines


def _key(token: str) -> str:
    return str(json.loads(token)) if "\\" in token else token[1:-1]
