"""Whether the application still uses a table or column that a migration drops. Names are looked for as words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property

from agents.evidence.trees import Tree
from agents.rollout_risk.migrations.operations import Kind, Operation
from agents.rollout_risk.migrations.readers.sql_statements import has_placeholder
from agents.rollout_risk.migrations.recognise import place_of
from agents.rollout_risk.migrations.schema import Schema
from agents.rollout_risk.migrations.sequence import Sequence
from agents.rollout_risk.scan import Scan
from arbitration.paths import extension_of, is_code, is_test, name_of
from arbitration.paths.hints import may_be_deployed
from arbitration.text import with_line_feeds, words

_MAX_FILES = 20_000
_MAX_DROPS = 30
_NEARBY_LINES = 8
_NOT_THE_APPLICATION = re.compile(
    r"(?i)(^|/)((\w*migrat\w*|versions|drizzle)/|(schema\.rb|structure\.sql)$)|snapshot\.cs$"
)
_COMMENT_OR_IMPORT = re.compile(
    r"^[ \t]*(#|//|/?\*|--|from \S+ import |(import .*|\} )from ['\"]).*|(?<=:\n)[ \t]*\"\"\"(?s:.*?)\"\"\"",
    re.MULTILINE,
)
_IGNORED = re.compile(r"\bignored?_columns?\b[^\n(\[]*(?:[(\[][^)\]]*)?|@ignore\b")
_DECLARATION = re.compile(
    r"^[ \t]{0,4}(?:(?:export|default|public|final|abstract|data|pub|partial|sealed) )*"
    r"(?:class|model|struct|type|schema) .*"
    r"|^.*\b(?:pg|mysql|sqlite)Table\(\s*.*",
    re.MULTILINE,
)
_BEFORE_TABLE = re.compile(
    r"(?i)\b((from|join|into|update)\s+[\"`]?|\w*(table|from|into|knex|db|name)\W{1,4}[\"']|prisma\.)$"
)
_AFTER_MODEL = re.compile(r"(\.|::)(objects|query|where|find|create|filter|all)(?![a-z_])")
_IS_STORED = re.compile(r"(?i)model|entity|table|record\b|column|schema|\bdb\b|orm\b")
_OWNER = re.compile(r"\b(\w+)[\"`]?(\??\.\"?|->|\[\W)$")
# What stands before a field where it is declared.
_BEFORE_FIELD = re.compile(r"^\s*(?!\s|(return|def|if|for)\b)(@\w+(\(.*\))?\s+|[\w<>?\[\].]+\s+)*[$:]?$")
_NEXT_STATEMENT = re.compile(
    r";[ \t]*\n|\n[ \t]*\n|(?<![,(\[{])(?<!SET|AND|ERE)\n[ \t]*"
    r"((if|return|for|def|func|const|let|var|raise|throw|await)\b|[\w.$]+(, \w+)* :?= |[\w.]+\()"
)
_RAILS_MODEL = re.compile(r"^\s*class (\w+) < (?:ApplicationRecord|ActiveRecord::Base)", re.MULTILINE)


class _Sign(IntEnum):
    """What shows that code uses a name, the best first."""

    MODEL = auto()
    QUERY = auto()
    ALL_COLUMNS = auto()
    WORD = auto()
    """The name is there, but may mean something else."""


@dataclass(frozen=True, slots=True)
class Usage:
    place: str = ""
    """A `path:line` that uses it. Empty if the target branch had already stopped."""
    only_on_target: bool = False
    """The change removes that use, but the old version runs until the rollout ends."""
    is_certain: bool = False


def usage_of_drops(scan: Scan, sequence: Sequence, operations: list[Operation]) -> dict[Operation, Usage]:
    """Leaves out the drops of which the code says nothing, as when the application lives in another repository."""
    drops = [each for each in operations if each.kind in (Kind.DROP_COLUMN, Kind.DROP_TABLE)]
    drops = [each for each in drops if not has_placeholder(each.table + each.name)][:_MAX_DROPS]
    if not drops or scan.evidence.patch_only:
        return {}
    texts: dict[str, tuple[str, str]] = {}
    target, head = _Code(scan.evidence.target, texts), _Code(scan.evidence.head, texts)
    changed = {file.path for file in scan.change.files}
    schema, found = sequence.schema(), {}
    for drop in drops:
        table = _Name(drop.table, schema)
        column = _Name(drop.name) if drop.kind is Kind.DROP_COLUMN else None
        if column:
            others = (each for name in schema.names() if (each := schema.table(name)) is not schema.table(drop.table))
            column.is_shared = any(each and drop.name.lower() in each.columns for each in others)
        uses = list(target.uses(table, column))
        kept = [*(use for use in uses if use[1] not in changed), *head.uses(table, column, changed)]
        if kept or uses:
            (sign, path, line), is_removed = min(
                [*((use, False) for use in kept), *((use, True) for use in uses)], key=_best
            )
            found[drop] = Usage(f"{path}:{line}", only_on_target=is_removed, is_certain=sign is not _Sign.WORD)
        elif target.mentions(table) if column else _knows_the_others(target, schema, drop.table):
            found[drop] = Usage()
    return found


def _best(sign: tuple[tuple[int, str, int], bool]) -> tuple[int, bool]:
    (rank, _, _), is_removed = sign
    return rank, is_removed


def _knows_the_others(code: "_Code", schema: Schema, dropped: str) -> bool:
    others = [name for name in schema.names() if name != dropped.lower()][:10]
    return schema.table(dropped) is not None and 2 * sum(code.mentions(_Name(name, schema)) for name in others) > len(
        others
    )


class _Name:
    """A name in any case and with or without underscores. A table's also matches its model's."""

    def __init__(self, name: str, schema: Schema | None = None) -> None:
        self.given = name = name.rpartition(".")[2]
        self.is_shared = False
        """Other tables have a column of this name too."""
        spelled = {"".join(words(name)) or name.lower()}
        if schema:  # Django's `shop_order` is the model `Order`.
            table = schema.table(name)
            spelled |= {"".join(words(other)) for other in schema.names() if table and schema.table(other) is table}
            spelled |= {
                re.sub(end, to, each) for each in spelled for end, to in (("ies$", "y"), ("es$", ""), ("s$", ""))
            }
        elif name.endswith("_id"):
            spelled.add("".join(words(name)[:-1]))
        self.spellings = {each for each in spelled if each}
        either = "|".join("_?".join(map(re.escape, each)) for each in self.spellings)
        self.pattern = re.compile(rf"(?<![\w-])(?:{either})(?![\w-])", re.IGNORECASE)


class _Code:
    def __init__(self, tree: Tree, texts: dict[str, tuple[str, str]]) -> None:
        self._tree = tree
        self._texts = texts
        """By blob id: the text, and a form of it in which a name is quick to look for."""

    @cached_property
    def _paths(self) -> list[str]:
        programs = (path for path in self._tree.paths if is_code(path) or extension_of(path) == "prisma")
        paths = [path for path in programs if not _NOT_THE_APPLICATION.search(path)]
        return [] if len(paths) > _MAX_FILES else paths

    def _holding(self, names: list[_Name], among: set[str] | None = None) -> Iterator[tuple[str, str]]:
        """The application's files that may have all of these names, without their comments and imports."""
        for path in (path for path in self._paths if among is None or path in among):
            blob = self._tree.blob_ids[path]
            if blob not in self._texts:
                text = self._tree.text(path) or ""
                self._texts[blob] = text, text.lower().replace("_", "")
            text, normalized = self._texts[blob]
            if all(any(each in normalized for each in name.spellings) for name in names):
                is_dump = extension_of(path) == "sql" and re.search(r"(?i)create table", text)
                if may_be_deployed(path) and not (is_test(path) or is_dump or place_of(path, text)):
                    yield path, _COMMENT_OR_IMPORT.sub(_blank, with_line_feeds(text))

    def mentions(self, table: _Name) -> bool:
        return any(table.pattern.search(text) for _, text in self._holding([table]))

    def uses(
        self, table: _Name, column: _Name | None, among: set[str] | None = None
    ) -> Iterator[tuple[_Sign, str, int]]:
        """Each file's best sign of use, with the path and the line."""
        for path, text in self._holding([table, *([column] if column else [])], among):
            if best := min(
                _column_uses(path, text, table, column) if column else _table_uses(text, table), default=None
            ):
                yield best[0], path, best[1]
        for path, text in self._holding([table], among) if column else ():
            # Active Record selects every column that its model does not ignore.
            model = _RAILS_MODEL.search(text) if path.endswith(".rb") else None
            is_ignored = column and any(map(column.pattern.search, _IGNORED.findall(text)))
            if model and table.pattern.fullmatch(model[1]) and not is_ignored:
                yield _Sign.ALL_COLUMNS, path, _line(text, model.start(1))


def _blank(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _table_uses(text: str, table: _Name) -> Iterator[tuple[_Sign, int]]:
    for declared in _DECLARATION.finditer(text):
        if table.pattern.search(declared[0]):
            is_own = (
                table.pattern.search(re.split(r"\bextends\b|[:<=]|(?<!Table)\(", declared[0])[0])
                or "Table(" in declared[0]
            )
            yield _Sign.MODEL if is_own and _IS_STORED.search(text) else _Sign.WORD, _line(text, declared.start())
    for match in table.pattern.finditer(text):
        is_spelled_so = match[0][0].isupper() or match[0] == table.given
        if (is_spelled_so and len(words(match[0])) > 1) or _is_queried(text, match):
            yield _Sign.QUERY, _line(text, match.start())
            return


def _is_queried(text: str, table: re.Match[str]) -> bool:
    """Whether a name stands as a table's does in SQL or a query builder, and not as an everyday word."""
    before, after = text[max(table.start() - 20, 0) : table.start()], text[table.end() : table.end() + 12]
    return bool(_BEFORE_TABLE.search(before) or (table[0][0].isupper() and _AFTER_MODEL.match(after)))


def _column_uses(path: str, text: str, table: _Name, column: _Name) -> Iterator[tuple[_Sign, int]]:
    lines = _IGNORED.sub(lambda match: "\0" if match[0] == "@ignore" else _blank(match), text).split("\n")
    in_model = table.pattern.fullmatch(name_of(path).partition(".")[0]) is not None
    for index, line in enumerate(lines):
        if _DECLARATION.match(line) and not re.match(r"\s+class Meta\b", line):
            in_model = table.pattern.search(line) is not None
        for match in column.pattern.finditer(line) if "\0" not in line else ():
            above = "\n".join([*lines[max(index - _NEARBY_LINES, 0) : index], line[: match.start()]])
            below = "\n".join([line[match.end() :], *lines[index + 1 : index + _NEARBY_LINES]])
            # A word that stands before another, as `public` does in `public void`, is the language's or a sentence's.
            is_keyword = match[0] in ("public", "private", "type", "default") and re.match(r" \w", below)
            is_distinct = len(words(match[0])) > 1 and not column.is_shared
            if not is_keyword and (sign := _sign(above, below, table, in_model, is_distinct)):
                yield sign, index + 1


def _sign(above: str, below: str, table: _Name, in_model: bool, is_distinct: bool) -> _Sign | None:
    """What a column's name shows, given the text above and below it."""
    nearby, before = f"{above}_{below}", above.rpartition("\n")[2]
    owner = found[1] if (found := _OWNER.search(before)) else ""
    alias = owner and re.search(
        rf"(?i)\b(?:from|join)\s+\W?(?:\w+\.)?(\w+)(?:\W?\s+(?:as\s+)?{owner}\b(?!\.)|(?<=\b{owner})\b)", nearby
    )
    if owner and table.pattern.fullmatch(alias[1] if alias else owner):
        return _Sign.MODEL if in_model else _Sign.QUERY
    if alias:
        return None
    if in_model and _BEFORE_FIELD.search(before):
        return _Sign.MODEL
    if in_model and (is_distinct or owner in ("self", "this") or before.endswith(('"', "'", ":"))):
        return _Sign.WORD if re.match(r"[\"']:", below) else _Sign.QUERY  # A key of a result is no column.
    mentions = [each for each in table.pattern.finditer(nearby) if is_distinct or _is_queried(nearby, each)]
    for each in mentions:
        start, end = sorted((each.start(), len(above)))
        if is_distinct or not any(start <= cut.start() < end for cut in _NEXT_STATEMENT.finditer(nearby)):
            return _Sign.QUERY
    return _Sign.WORD if mentions or in_model else None
