"""Which files are migrations, and which belong to one sequence."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from agents.evidence import Evidence
from arbitration.change import FileChange
from arbitration.paths import extension_of, folder_of, is_code, is_test_name, name_of
from arbitration.text import with_line_feeds, words


class Framework(StrEnum):
    DJANGO = "Django"
    ALEMBIC = "Alembic"
    RAILS = "Rails"
    FLYWAY = "Flyway"
    PRISMA = "Prisma"
    SEQUELIZE = "Sequelize"
    KNEX = "Knex"
    TYPEORM = "TypeORM"
    KYSELY = "Kysely"
    LARAVEL = "Laravel"
    DOCTRINE = "Doctrine"
    EF_CORE = "EF Core"
    ECTO = "Ecto"
    LIQUIBASE = "Liquibase"
    SQL = "SQL"
    CODE = "code"
    """A program of no framework above, which is read for its SQL strings."""
    LIST = "list"
    """One program that holds all the migrations as SQL strings, and gains each new one."""
    UNKNOWN = "unknown"
    """Plainly a migration, in a form that nothing here reads."""
    SCRIPT = "script"
    """SQL with no place in a sequence, which may be run again and so may be edited."""


@dataclass(frozen=True, slots=True)
class Place:
    framework: Framework
    folder: str
    """Holds the whole sequence."""
    name: str
    """What the framework records once the migration has run."""
    number: str = ""
    """Set where the framework refuses two migrations with the same one."""
    runs_whole: bool = False
    """The tool has no down sections, so another tool's marker for one is only a comment."""

    @property
    def grows(self) -> bool:
        """Whether new migrations are added to the same file."""
        return self.framework in (Framework.LIQUIBASE, Framework.LIST)

    @property
    def is_in_sequence(self) -> bool:
        return self.framework not in (Framework.SCRIPT, Framework.LIST)


SQL_EXTENSIONS = ("sql", "pgsql", "psql")
_JAVASCRIPT = ("js", "mjs", "cjs", "ts", "mts", "cts")
_DATA = ("xml", "yaml", "yml", "json")
_OTHER_LANGUAGES = (
    "cql",
    "cypher",
    "edgeql",
    "surql",
    "fizz",
    "ddl",
    "hcl",
    "j2",
    "tmpl",
    "erb",
    "coffee",
    "vb",
    "edn",
)
_PROGRAMS = "py rb php cs fs ex exs go java kt kts scala groovy rs swift dart clj erl lua pl sh"
EXTENSIONS = frozenset({*SQL_EXTENSIONS, *_JAVASCRIPT, *_DATA, *_OTHER_LANGUAGES, *_PROGRAMS.split()})
_MIGRATION_WORDS = frozenset({"migration", "migrations", "migrate"})
_FOLDER_WORDS = _MIGRATION_WORDS | {"flyway", "alembic", "evolutions", "changelog", "drizzle"}
_DJANGO = re.compile(r"^class\s+Migration\s*\(", re.MULTILINE)
_ALEMBIC = re.compile(r"^down_revision\b|^from alembic import .*\bop\b(?s:.*)^def upgrade", re.MULTILINE)
_RAILS = re.compile(r"^[ \t]*class\s+[\w:]+\s*<\s*[\w:]*Migration\b", re.MULTILINE)
_FLYWAY = re.compile(r"V(\d[\d._]*?)(__.*)?\.\w+")
_NUMBERED = re.compile(r"v?(\d+)", re.IGNORECASE)
_DOWN = re.compile(
    r"(^|/)(U\d[\d._]*__[^/]*|([^/]*\.)?(down|undo|rollback)(\.[^/]*)?"
    r"|(down|downgrades?|revert|rollbacks?|undo)/[^/]*)\.\w+$"
)
_ENDS_AS_DOWN = re.compile(r"(\D*(\d+).*)[_-](?:down|undo|rollback)\.\w*sql")
_UP_MARK = re.compile(r"^--\s*(\+goose up|\+migrate up|migrate:up)", re.IGNORECASE | re.MULTILINE)
# sqlc and its kin keep the application's queries in SQL files, and nothing runs those at rollout.
_NAMED_QUERY = re.compile(r"^-- name: \w+ :\w+", re.MULTILINE)
_CHANGES_SCHEMA = re.compile(
    r"\b(alter\s+table|drop\s+(table|schema|database)|rename\s+table|create\s+(unique\s+)?index)\b|^[ \t]*truncate\b",
    re.IGNORECASE | re.MULTILINE,
)
_VERSIONED = re.compile(r"(v|m|version|migration)?[_-]?\d+([_.-]|$|T\d|(?<=\d{8}))", re.IGNORECASE)
# A counter or a time. `v1_types`, `404` and `16-0-0-rename` are numbered in other ways.
_COUNTED = re.compile(r"[a-z]*[_-]?(0\d\d|\d{4})|\d+[_-]+[a-z]|v[\d._]+__", re.IGNORECASE)
_HAS_STEPS = re.compile(
    r"\b(up|upgrade|migrate)\s*[(=:]|\b(tx|db|conn|connection|cursor|sql|xorm|gorm|table)\b", re.IGNORECASE
)
_REWRITES_SOURCE = re.compile(r"@(angular-devkit|nx|nrwl)/|\bjscodeshift\b")
_MIGRATION_CLASS = re.compile(r"\b(class|struct) \w+\s*(:|extends)\s*[\w.\\]*Migration\b(?s:.*)\b([uU]p|prepare)\s*\(")
_SNAPSHOT = re.compile(r"\.(designer\.\w+|d\.[mc]?ts)$|snapshot\.(json|cs)$|(^|/)meta/[^/]*$", re.IGNORECASE)
_UP = re.compile(r"\bup\b[\"']?\s*([:=(,}]|do\b)", re.IGNORECASE)
_DEFINES_UP = re.compile(r"\b(function|async|const|void|exports\.)\s*up\b|^\s*up\s*[:(]", re.IGNORECASE | re.MULTILINE)
_DOWN_WORDS = frozenset({"down", "downgrade", "rollback", "revert", "undo", "backward", "backwards", "reverse"})
_STEPS_KEY = re.compile(r"^\W{0,8}(up|operations|changes)[\"']?\s*:", re.MULTILINE)
# What runs migrations, or is their base class, speaks of `up` and `down` too.
_RUNNER = re.compile(
    r"\.(up|latest|migrateToLatest|runMigrations)\(|->up\(|\babstract class\b"
    r"|\bclass \w*(Migrator|Runner)\b|\bnew (Umzug|Migrator)\b"
)
# Each framework's languages, and what shows it.
_BUILDERS = (
    (Framework.TYPEORM, _JAVASCRIPT, r"\bMigrationInterface\b|\b[qQ]ueryRunner\b"),
    (Framework.SEQUELIZE, _JAVASCRIPT, r"\b[qQ]ueryInterface\b|\b[sS]equelize\b"),
    (Framework.KYSELY, _JAVASCRIPT, r"\b[kK]ysely\b"),
    (Framework.KNEX, _JAVASCRIPT, r"\b[kK]nex\b|\.schema\s*\.\w+(Table|Column)|\.schema\s*\.(table|raw)\b"),
    (Framework.DOCTRINE, ("php",), r"Doctrine\\(DBAL|Migrations)|\bup\(Schema\b|->addSql\("),
    (Framework.LARAVEL, ("php",), r"Illuminate\\Database|\b(Schema|DB)::"),
    (Framework.EF_CORE, ("cs",), r"\bUp\s*\(\s*MigrationBuilder\b"),
    (Framework.ECTO, ("exs", "ex"), r"(?m)^\s*use\s+[\w.]*\.Migration\s*$"),
)
_DECLARES_ITSELF = re.compile(r"class \w+ implements MigrationInterface\b|override void Up\s*\(\s*MigrationBuilder\b")
_LIQUIBASE = re.compile(
    r"<(\w+:)?databaseChangeLog\b|^\W{0,12}databaseChangeLog[\"']?\s*:|^--\s*liquibase formatted sql", re.MULTILINE
)
_SQL_STRING = re.compile(
    r"[\"'`]\s*(create\s+table\s+(if\s+not\s+exists\s+)?[\w\"`.]+\s*\(|alter\s+table\s+[\w\"`.\\]+\s+(add|drop|alter|rename)"
    r"|drop\s+table\s+(if\s+exists\s+)?(?!if\b)\w+\s*[;\"'`])",
    re.IGNORECASE,
)


def is_down_name(name: str) -> bool:
    """Whether a function, key or constant is for the way back, as `down`, `downAddUsers` and `ROLLBACK_SQL` are."""
    named = words(name)
    is_forward = named[:1] in (["up"], ["upgrade"]) or named[-1:] == ["up"]
    return not is_forward and not _DOWN_WORDS.isdisjoint((*named[:1], *named[-1:]))


def is_likely_migration(path: str) -> bool:
    """Whether the path alone suggests a migration, for a file whose text is unknown or broken."""
    name = name_of(path)
    if extension_of(path) not in ("py", "rb"):
        return extension_of(path) in EXTENSIONS and place_of(path, "") is not None
    in_folder = name_of(folder_of(path)) in ("migrations", "migrate", "post_migrate", "versions")
    return in_folder and re.match(r"\d|[0-9a-f]{12}_", name) is not None


def may_migrate(file: FileChange, evidence: Evidence) -> bool:
    """Whether the file may be a migration. False only if neither side of it can be one."""
    for path, read in ((file.path, evidence.new_text), (file.base_path, evidence.old_text)):
        if extension_of(path) in EXTENSIONS:
            text = read(file)
            if is_likely_migration(path) or (place_of(path, text) if text else may_hide_migration(path, text)):
                return True
    return False


def may_hide_migration(path: str, text: str | None) -> bool:
    return text is None and (extension_of(path) in (*SQL_EXTENSIONS, "py", "rb") or is_migrations_file(path))


def is_migrations_file(path: str) -> bool:
    """Whether the name suggests a changelog or a list of migrations, for a file whose text is unknown."""
    if extension_of(path) in _DATA:
        return "db/changelog" in path or "liquibase" in path
    return words(name_of(path))[:-1] == ["migrations"]


def place_of(path: str, text: str) -> Place | None:
    extension, folder, text = extension_of(path), folder_of(path), with_line_feeds(text)
    stem = name_of(path).rpartition(".")[0]
    if extension == "py":
        # Every changed module comes here, and looking for a word is many times quicker than these patterns.
        is_django = "Migration" in text and ("django" in text or is_likely_migration(path)) and _DJANGO.search(text)
        if is_django and not stem.startswith(("_", "~")):
            return Place(Framework.DJANGO, folder, stem)
        if ("down_revision" in text or "alembic" in text) and _ALEMBIC.search(text):
            return Place(Framework.ALEMBIC, re.sub(r"((^|/)versions)/.*", r"\1", folder), stem)
    elif extension == "rb":
        if (number := re.match(r"\d+", stem)) and (
            _RAILS.search(text) or (is_likely_migration(path) and "Sequel." not in text)
        ):
            return Place(Framework.RAILS, folder, number[0], number[0])
    elif extension in (*SQL_EXTENSIONS, *_DATA) and _is_liquibase(text):
        return Place(Framework.LIQUIBASE, folder, stem)
    elif extension in SQL_EXTENSIONS:
        return _sql_place(path, stem, text) if not _DOWN.search(path) or _says_it_runs(path, text) else None
    return _program_place(path, stem, text) if extension in EXTENSIONS else None


def _is_liquibase(text: str) -> bool:
    return ("databaseChangeLog" in text or "liquibase" in text) and _LIQUIBASE.search(text) is not None


def _program_place(path: str, stem: str, text: str) -> Place | None:
    extension, folder = extension_of(path), folder_of(path)
    if "migrat" not in path.lower() and not stem[:1].isdigit() and "Migration" not in text:
        return None
    if _SNAPSHOT.search(path) or _DOWN.search(path) or stem.startswith(("_", ".")):
        return None
    if stem in ("migration", "up", "index") and _VERSIONED.match(name_of(folder)) and name_of(folder)[0].isdigit():
        folder, stem = folder_of(folder), name_of(folder)
    in_folder = any(words(name)[-1:] and words(name)[-1] in _MIGRATION_WORDS for name in folder.split("/")[-3:])
    is_versioned = _VERSIONED.match(stem) is not None
    is_test = is_test_name(path) and not (is_versioned and extension in ("php", "cs", "exs"))
    if is_test or "template" in words(stem)[-1:] * (not is_versioned):
        return None
    if (
        (in_folder or re.search(r"\d{4}[_\d]{4}", stem)) and (extension.startswith("ex") or _UP.search(text))
    ) or _DECLARES_ITSELF.search(text):
        shown = (name for name, languages, sign in _BUILDERS if extension in languages and re.search(sign, text))
        if (framework := next(shown, None)) and (
            is_versioned or (_DEFINES_UP.search(text) and not _RUNNER.search(text))
        ):
            number = stem.partition("_")[0] if framework is Framework.ECTO and is_versioned else ""
            return Place(framework, folder, number or stem, number)
    if in_folder and is_versioned:
        if extension in _DATA:
            says_so = stem.endswith(".up") or name_of(path).startswith("up.") or _STEPS_KEY.search(text)
            return Place(Framework.UNKNOWN, folder, stem) if says_so else None
        if not is_code(path):
            return Place(Framework.UNKNOWN, folder, stem)
        is_plain = (_COUNTED.match(stem) or _HAS_STEPS.search(text)) and not _REWRITES_SOURCE.search(text)
        return Place(Framework.CODE, folder, stem) if is_plain else None
    if in_folder and is_code(path) and _MIGRATION_CLASS.search(text) and not _RUNNER.search(text):
        return Place(Framework.CODE, folder, stem)
    is_named = in_folder or not _MIGRATION_WORDS.isdisjoint(words(stem))
    return Place(Framework.LIST, folder, stem) if is_named and is_code(path) and _SQL_STRING.search(text) else None


def undoes_another(path: str, text: str, neighbours: Iterable[str]) -> bool:
    """Whether it is a down file: `2_orders_down.sql` beside `2_orders_up.sql`, not a lone `2_remove_drill_down.sql`."""
    down = _ENDS_AS_DOWN.fullmatch(name_of(path))
    if not down or _says_it_runs(path, text):
        return False
    up = re.compile(rf"{re.escape(down[1])}([._-]up)?\.\w+|\D*{down[2]}(\D.*)?[._-]up\.\w+")
    only_number = re.compile(rf"{down[2]}\D.*" if down[1] == down[2] else "(?!)")
    others = (name_of(other) for other in neighbours if other != path)
    return any(up.fullmatch(name) or only_number.fullmatch(name) for name in others)


def _says_it_runs(path: str, text: str) -> bool:
    name = name_of(path)
    return bool(_FLYWAY.fullmatch(name) or _UP_MARK.search(text)) or name.rpartition(".")[0].endswith(".up")


def _sql_place(path: str, stem: str, text: str) -> Place | None:
    folder = folder_of(path)
    if flyway := _FLYWAY.fullmatch(name_of(path)):
        version = ".".join(part.lstrip("0") or "0" for part in re.findall(r"\d+", flyway[1]))
        return Place(Framework.FLYWAY, folder, stem, re.sub(r"(\.0)+$", "", version), runs_whole=True)
    if stem in ("migration", "up") and _NUMBERED.match(name_of(folder)):
        framework = Framework.PRISMA if stem == "migration" else Framework.SQL
        return Place(framework, folder_of(folder), name_of(folder), runs_whole=True)
    in_folder = not _FOLDER_WORDS.isdisjoint(words(folder)) or "--> statement-breakpoint" in text
    by_tool = stem.endswith(".up") or _UP_MARK.search(text) is not None
    if (numbered := _NUMBERED.match(stem)) and (in_folder or by_tool):
        # Without a tool to refuse them, only short counters are meant to be unique: dates repeat.
        is_counter = len(numbered[1]) < 6 and re.match(r"\d+[_-][A-Za-z]", stem)
        number = numbered[1].lstrip("0") or "0"
        unique = number if by_tool or is_counter else ""
        return Place(Framework.SQL, folder, number if by_tool else stem, unique, runs_whole=stem.endswith(".up"))
    changes_schema = _CHANGES_SCHEMA.search(text) and not _NAMED_QUERY.search(text)
    if in_folder or by_tool or stem.startswith("R__") or changes_schema:
        return Place(Framework.SCRIPT, folder, stem)
    return None
