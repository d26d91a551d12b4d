"""The syntax tree of a `.proto` file.

This uses proto-schema-parser's grammar directly, because its own tree has no lines and survives syntax errors.
"""

import re
from importlib import import_module
from typing import Any

from agents.evidence.documents import LimitError, ParseError

MAX_CHARACTERS = 1_000_000
"""Not counting comments and indentation."""

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/|(/\*.*)", re.DOTALL)
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
# Editions added three forms that the grammar lacks. Only the first bears on the wire.
_EDITION_FORMS = re.compile(
    rf"{_STRING}|\breserved(?P<names>\s+[A-Za-z_]\w*+(?:\s*,\s*\w+)*+\s*);"
    r"|\b(?P<visibility>export|local)(?=\s+(?:message|enum)\s+\w+\s*\{)|(?P<option>\bimport[ \t]+option\b)"
)


class _RaiseOnError:
    def syntaxError(self, recognizer: Any, token: Any, line: int, *details: Any) -> None:
        raise ParseError("not valid protobuf (a syntax error)", line)

    def __getattr__(self, name: str) -> Any:
        """The listener's other calls are notes on ambiguity."""
        return lambda *details: None


def syntax_tree(text: str) -> Any:
    """Raises `ParseError`, and `RecursionError` if the nesting is too deep."""
    # The grammar allows comments in only some of the places where protoc does.
    text = _COMMENT.sub(lambda match: match[1] or match[2] or " " + "\n" * match[0].count("\n"), text)
    text = _INDENT.sub("", text)
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"it has more than {MAX_CHARACTERS:,} characters of definitions")
    antlr, grammar = import_module("antlr4"), import_module("proto_schema_parser.parser")
    lexer = grammar.ProtobufLexer(antlr.InputStream(_EDITION_FORMS.sub(_in_older_syntax, text)))
    parser = grammar.ProtobufParser(antlr.CommonTokenStream(lexer))
    for recognizer in (lexer, parser):
        recognizer.removeErrorListeners()
        recognizer.addErrorListener(_RaiseOnError())
    return parser.file_()


def _in_older_syntax(match: re.Match[str]) -> str:
    if match["names"]:
        return "reserved" + re.sub(r"\w+", r'"\g<0>"', match["names"]) + ";"
    if match["option"]:
        return "import"
    return "" if match["visibility"] else match[0]
