"""In Python 3.11, a capturing group in a possessive repeat makes `re` raise SystemError or give a wrong span."""

import ast
import re
import warnings
from contextlib import suppress
from pathlib import Path
from re import _parser

import pytest

ROOT = Path(__file__).parents[1]
POSSESSIVE_GROUP = re.compile(r"\)(?:[*+?]|\{[\d,]+\})\+")


def captures_in_possessive(parsed, is_inside=False):
    if isinstance(parsed, tuple) and parsed:
        if parsed[0] is _parser.SUBPATTERN and parsed[1][0] is not None and is_inside:
            return True
        is_inside |= parsed[0] is _parser.POSSESSIVE_REPEAT
    parts = parsed if isinstance(parsed, tuple | list | _parser.SubPattern) else ()
    return any(captures_in_possessive(part, is_inside) for part in parts)


def faulty_patterns(source):
    """A field of an f-string stands for the module's constant of that name, or else for a letter."""
    module = ast.parse(source)
    constants = {ast.unparse(node.targets[0]): node.value for node in module.body if isinstance(node, ast.Assign)}

    def spelled(node):
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            return node.value if isinstance(node.value, str) else node.value.decode("latin-1")
        if isinstance(node, ast.FormattedValue):
            return spelled(constants.get(ast.unparse(node.value)))
        return "".join(map(spelled, node.values)) if isinstance(node, ast.JoinedStr) else "x"

    for node in ast.walk(module):
        if isinstance(node, ast.Constant | ast.JoinedStr) and POSSESSIVE_GROUP.search(pattern := spelled(node)):
            with suppress(re.error), warnings.catch_warnings(action="ignore"):
                if captures_in_possessive(_parser.parse(pattern)):
                    yield node.lineno


@pytest.mark.parametrize(("pattern", "lines"), [("(a|b)*+", [2]), ("(?:{PART}c)++", [2]), ("(?:a|b)*+(c)", [])])
def test_the_search_tells_them_apart(pattern, lines):
    assert set(faulty_patterns(f'PART = "(a)"\nPATTERN = rf"{pattern}"')) == set(lines)


def test_no_pattern_captures_inside_a_possessive_repeat():
    paths = (path for package in ("agents", "arbitration", "releaseguard") for path in (ROOT / package).rglob("*.py"))
    sources = ((path.relative_to(ROOT), path.read_text("utf-8")) for path in paths)
    found = {
        f"{path}:{line}" for path, text in sources if POSSESSIVE_GROUP.search(text) for line in faulty_patterns(text)
    }
    assert not found, "Write (?:...) there, or (?>(...)*) if the group is needed: " + " ".join(sorted(found))
