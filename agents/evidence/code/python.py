"""What one Python file imports, or names in a way that may import it."""

import ast
import re
from collections.abc import Iterator
from typing import TypedDict

from agents.evidence.code.facts import FactKind
from agents.evidence.code.python_functions import abridged, functions_in
from agents.evidence.code.syntax import parse_python
from agents.evidence.documents import ParseError
from arbitration.text import decode

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_SIMPLE = frozenset({ast.Expr, ast.Assign, ast.Return, ast.Assert, ast.Raise, ast.AugAssign, ast.Pass})
_IMPORT_STATEMENT = re.compile(
    r"\b(?:from[ \t]+[\w.]+[ \t]+)?import[ \t]*(?:\((?:#.*+|[^()#])*+\)|(?:\\\r?\n|[\w., \t*])+)"
)
_NEXT_DEFINITION = re.compile(r"\n\r?\n[ \t]*+(?:@|def |class |async def )")
_STATEMENT_BREAK = re.compile(r"[;:\r]")
_LONGEST_FROM = 1000
# Visiting every expression would cost as much again as parsing, so strings are found in the text.
_DOTTED_STRING = re.compile(r"""['"]([A-Za-z_]\w*+(?:\.\w++)++)['":]""")
_MODULE_PREFIX = re.compile(r"""['"]([A-Za-z_]\w*+(?:\.\w++)*+)\.(?:\w*+[{%]|['"]\s*+\+)""")
_LOADED_BY_NAME = re.compile(r"""(?:import_module|__import__|importorskip|run_module)\(\s*+['"]([\w.]+)['"]""")
_LOADS_NEIGHBOURS = re.compile(
    r"""(?:iter_modules|walk_packages)\(|import_module\(\s*+(?:f?['"](?:\.['"{%]|\{__)|__name__|__package__)"""
)
_PROCESS_MODULES = ("subprocess", "runpy", "pexpect", "sh", "plumbum")
_MAIN_GUARD = re.compile(r"""__name__ *== *['"]__main__""")


class PythonFacts(TypedDict):
    imports: list[str]
    """Dotted names, with leading dots if relative. `from a import b` gives `a.b`, be `b` a module or not."""
    mentions: list[str]
    """Strings that may name a module, as in `mock.patch` or a settings file. `a.*` stands for any module in `a`."""
    plugins: list[str]
    django_apps: list[str]
    has_doctests: bool
    edits_path: bool
    is_script: bool
    starts_processes: bool


def _extract(data: bytes) -> PythonFacts:
    text = decode(data)
    imports: set[str] = set()
    lists: dict[str, list[str]] = {"pytest_plugins": [], "INSTALLED_APPS": []}
    with_lists = any(name in text for name in lists)
    for statement in _statements(_parse(text, whole=with_lists), with_lists):
        if isinstance(statement, ast.Import):
            imports.update(alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            parent = "." * statement.level + (f"{statement.module}." if statement.module else "")
            imports.update(parent + alias.name for alias in statement.names)
        elif with_lists:
            _read_lists(statement, lists)
    mentions = {*_DOTTED_STRING.findall(text), *(f"{name}.*" for name in _MODULE_PREFIX.findall(text))}
    if any(word in text for word in ("import_module", "__import__", "importorskip", "run_module", "pkgutil")):
        imports.update(_LOADED_BY_NAME.findall(text))
        if _LOADS_NEIGHBOURS.search(text):
            mentions.add(".*")
    return PythonFacts(
        imports=sorted(imports),
        mentions=sorted(mentions),
        plugins=lists["pytest_plugins"],
        django_apps=lists["INSTALLED_APPS"],
        has_doctests=">>> " in text,
        edits_path="sys.path" in text,
        is_script=_MAIN_GUARD.search(text) is not None,
        starts_processes=any(name.partition(".")[0] in _PROCESS_MODULES for name in imports),
    )


def _parse(text: str, whole: bool) -> list[ast.stmt]:
    """Parse a file's statements; if it is broken or for a newer Python than ours, only its imports, one at a time."""
    for source in dict.fromkeys((text if whole else _without_plain_functions(_through_last_import(text)), text)):
        if (statements := _try_parse(source)) is not None:
            return statements
    return [statement for source in _IMPORT_STATEMENT.findall(text) for statement in _try_parse(source) or ()]


def _without_plain_functions(text: str) -> str:
    """Leave out the functions that import nothing. A late import would otherwise have all above it parsed."""
    return abridged(
        text, dropped=(each for each in functions_in(text) if text.find("import", each.start, each.end) < 0)
    )


def _through_last_import(text: str) -> str:
    """Cut off the bulk of a file, below its imports. A cut inside a string or block does not parse, so is harmless."""
    end = len(text)
    while (end := text.rfind("import", 0, end)) > 0:
        if not text[end + 6 : end + 7].isalpha() and _may_begin_import(text, end):
            break
    definition = _NEXT_DEFINITION.search(text, max(end, 0))
    return text[: definition.start() + 1] if definition else text


def _may_begin_import(text: str, at: int) -> bool:
    """Whether the word at this place could be the keyword, as opposed to prose or part of a name."""
    line = text.rfind("\n", 0, at) + 1
    if text.endswith(("\\\n", "\\\r\n"), 0, line):
        return True
    before = _STATEMENT_BREAK.split(text[max(line, at - _LONGEST_FROM) : at])[-1].strip()
    return not before or before.startswith("from") or at - line > _LONGEST_FROM


def _try_parse(text: str) -> list[ast.stmt] | None:
    try:
        return parse_python(text).body
    except ParseError:
        return None


def _statements(body: list[ast.stmt], with_simple: bool) -> Iterator[ast.AST]:
    pending: list[ast.AST] = list(body)
    while pending:
        node = pending.pop()
        if type(node) in _SIMPLE and not with_simple:
            continue
        if hasattr(node, "body") or isinstance(node, ast.Match):
            for block in _BLOCKS:
                pending += getattr(node, block, ())
        else:
            yield node


def _read_lists(statement: ast.AST, lists: dict[str, list[str]]) -> None:
    """Add the statement's strings to each of `lists` that it names, however the list is built."""
    nodes = list(ast.walk(statement))
    for variable in lists.keys() & {node.id for node in nodes if isinstance(node, ast.Name)}:
        strings = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
        lists[variable] += [name.strip() for string in strings for name in string.split(",")]


PYTHON_FACTS = FactKind("python-imports", 4, _extract)
