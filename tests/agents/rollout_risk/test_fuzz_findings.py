"""Damaged and oversized inputs that once gave a crash, a stall or a wrong reading."""

from agents.rollout_risk.migrations.operations import POSTGRES
from agents.rollout_risk.migrations.readers import python_source, read
from agents.rollout_risk.migrations.recognise import place_of


def migration_of(path, text):
    return read(text, place_of(path, text), POSTGRES)


def test_a_drop_that_names_no_column_does_not_hide_the_next_statement():
    migration = migration_of("migrations/1_a.sql", "ALTER TABLE a DROP COLUMN;\nDROP TABLE b;\n")
    assert [gap.line for gap in migration.syntax_errors] == [1]
    assert [operation.table for operation in migration.operations] == ["b"]


def test_no_break_spaces_separate_keywords():
    clean = "CREATE INDEX i ON users (a);\n"
    pasted, typed = (migration_of("migrations/1_a.sql", text) for text in (clean.replace(" ", "\u00a0"), clean))
    assert pasted.operations == typed.operations != []


def test_helpers_without_arguments_count_towards_the_limit_on_steps(monkeypatch):
    monkeypatch.setattr(python_source, "_MAX_STEPS", 1000)
    helpers = "".join(f"def f{n + 1}():\n    f{n}()\n    f{n}()\n" for n in range(12))
    migration = migration_of("versions/1_a.py", f"down_revision = None\n{helpers}def upgrade():\n    f12()\n")
    assert ["too far to follow" in gap.reason for gap in migration.unread] == [True]
