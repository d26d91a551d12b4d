"""One pass over a change: what detectors read from, and where they declare what they could not read."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from agents.evidence import Evidence
from agents.evidence.documents import Document, Format, ParseError, parse_all
from arbitration.change import Change, Content, FileChange
from arbitration.findings import Unexamined
from arbitration.paths import is_production

RENAMED_AWAY = "It was renamed out of use, and a patch does not show what it held."


@dataclass(frozen=True, slots=True)
class Parsed:
    """One side of a file. With neither documents nor an error, its whole text was not available."""

    documents: list[Document] | None = None
    error: ParseError | None = None


class Scan:
    def __init__(self, change: Change, evidence: Evidence, known_rules: Collection[str]) -> None:
        self.change = change
        self.evidence = evidence
        self.known_rules = known_rules
        self.unexamined: list[Unexamined] = []
        self._parsed: dict[tuple[str, Format], tuple[Parsed, Parsed]] = {}

    def production_files(self) -> Iterator[FileChange]:
        """Changed regular files, leaving out fixtures, examples, docs and generated code."""
        for file in self.change.files:
            if file.content not in (Content.SYMLINK, Content.SUBMODULE) and is_production(file.path):
                yield file

    def parse(self, file: FileChange, format: Format) -> tuple[Parsed, Parsed]:
        """The file before and after, parsed once however many detectors ask."""
        if (file.path, format) not in self._parsed:
            old, new = self.evidence.old_text(file), self.evidence.new_text(file)
            self._parsed[file.path, format] = _parse(old, format), _parse(new, format)
        return self._parsed[file.path, format]

    def could_not_read(self, path: str, reason: str) -> None:
        """A detector needed this file and has no answer for it. The verdict will be at least REVIEW."""
        self.unexamined.append(Unexamined(path, reason, needed=True))

    def disclose(self, path: str, reason: str) -> None:
        """A deliberate bound, shown in the report without changing the verdict."""
        self.unexamined.append(Unexamined(path, reason, needed=False))


def _parse(text: str | None, format: Format) -> Parsed:
    if text is None:
        return Parsed()
    try:
        return Parsed(parse_all(text, format))
    except ParseError as error:
        return Parsed(error=error)
