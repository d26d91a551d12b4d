"""Finds the functions of a Python file without parsing it, so that a parser can be given only those that matter.

A change edits a few functions of files that may have a thousand, and parsing takes thirty times as long as this search.
It follows strings and indentation but not brackets, so an odd line in brackets that is indented less than its function
ends it early. The text without that function then does not parse, and callers go back to the whole text.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_ESCAPE = r"\\\r?+[\s\S]"
_LONG_STRING = "|".join(rf"{q}{q}{q}(?:[^{q}\\]++|{_ESCAPE}|{q}(?!{q}{q}))*+{q}{q}{q}" for q in "\"'")
_SHORT_STRING = "|".join(rf"{q}(?:[^{q}\\\n]++|{_ESCAPE})*+{q}" for q in "\"'")
_NOT_CODE = rf"{_LONG_STRING}|{_SHORT_STRING}|#.*+|{_ESCAPE}"
_LINE = rf"(?:[^\n\"'#\\]++|{_NOT_CODE})*+"
_AFTER_OPENING = r"(?:(?<=[,(\[{]\n)|(?<=[,(\[{]\r\n))(?![ \t]*+(?:@|def |class ))"
_CONTINUES = rf"\n(?:(?=(?P=indent)[ \t]|[ \t]*+[\r\n#)\]}}])|{_AFTER_OPENING})"
_LAST_COLON = r":[ \t]*+(?:#.*+)?\r?(?=\n)"
_SIGNATURE = rf"(?:[^\n\"'#\\:]++|{_NOT_CODE}|(?!{_LAST_COLON}):|{_CONTINUES})*+(?:{_LAST_COLON})?"
_NEXT_DEFINITION = re.compile(
    rf"(?:(?![ \t]*+(?:@|def |async def |class )){_LINE}\n)*+"
    rf"(?P<indent>[ \t]*+)(?:@{_LINE}(?:{_CONTINUES}{_LINE})*+\n(?P=indent))*+"
    rf"(?:(?:async )?def +(?P<name>\w+){_SIGNATURE}(?P<body>(?:{_CONTINUES}{_LINE})*+)|(?P<class>class {_SIGNATURE}))?"
    rf"{_LINE}(?:\n|\Z)"
)
# An unclosed string takes the rest of its line, or of the text, so that no later quote starts the search again.
_CODE_THEN_PROSE = re.compile(
    rf"""((?:[^"'#]++|(?!"{{3}}|'{{3}})(?:{_SHORT_STRING}|["'](?:[^\\\n]++|{_ESCAPE})*+))*+)"""
    rf"(?:{_LONG_STRING}|#.*+|[\s\S]*+)"
)


class Function(NamedTuple):
    """A function or method that is not inside another function. Its places count characters."""

    name: str
    classes: tuple[str, ...]
    """The headings of the classes that were last opened with less indentation."""
    indent: str
    start: int
    """At its first decorator."""
    body: int
    """At the line break after its signature."""
    end: int


@lru_cache(maxsize=512)
def functions_in(text: str) -> tuple[Function, ...]:
    found, at = [], 0
    classes: dict[int, str] = {}
    while at < len(text) and (match := _NEXT_DEFINITION.match(text, at)):
        indent, at = match["indent"], match.end()
        classes = {depth: heading for depth, heading in classes.items() if depth < len(indent)}
        if match["name"]:
            found.append(
                Function(match["name"], (*classes.values(),), indent, match.end("indent"), *match.span("body"))
            )
        elif match["class"]:
            classes[len(indent)] = match["class"]
    return tuple(found)


@lru_cache(maxsize=16)
def unedited(text: str, other: str) -> tuple[Function, ...]:
    """Return the functions of a text that another version of it has too, unchanged and in the same class."""

    def spellings(source: str) -> list[tuple[tuple[str, ...], str]]:
        return [(each.classes, source[each.start : each.end].rstrip()) for each in functions_in(source)]

    ours, theirs = spellings(text), Counter(spellings(other))
    counts = Counter(ours)
    return tuple(each for each, key in zip(functions_in(text), ours, strict=True) if counts[key] == theirs[key])


def edited(text: str, other: str) -> set[Function]:
    return set(functions_in(text)).difference(unedited(text, other))


def abridged(text: str, *, emptied: Iterable[Function] = (), dropped: Iterable[Function] = ()) -> str:
    """Put `pass` in place of the bodies of some functions, and of others altogether. Every line keeps its number."""
    cuts = [(each.body + 1, each.end, f"{each.indent} pass") for each in emptied if each.body < each.end]
    cuts += [(each.start, each.end, "pass") for each in dropped]
    parts: list[str] = []
    at = 0
    for start, end, filler in sorted(cuts):
        parts += (text[at:start], filler, "\n" * text.count("\n", start, end))
        at = end
    return "".join((*parts, text[at:]))


def without_prose(text: str) -> str:
    """Leave out comments, docstrings and other strings in triple quotes."""
    return "".join(_CODE_THEN_PROSE.findall(text))
