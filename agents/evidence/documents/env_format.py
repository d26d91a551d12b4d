"""`.env` files. Variables in values are left unexpanded."""

import io

from dotenv.parser import parse_stream

from agents.evidence.documents.model import Document, KeyPath, ParseError, without_long_gaps


def parse(text: str) -> list[Document]:
    data: dict[str, str | None] = {}
    lines: dict[KeyPath, int] = {}
    for binding in parse_stream(io.StringIO(without_long_gaps(text))):
        # A binding starts at the blank lines above it.
        source = binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if binding.error:
            raise ParseError("not a valid .env line (expected `KEY=value`)", line)
        if binding.key:
            data[binding.key] = binding.value
            lines[(binding.key,)] = line
    return [Document(data, lambda: lines)]
