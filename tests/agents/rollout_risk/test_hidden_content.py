import pytest

from agents.rollout_risk.agent import RolloutRiskAgent
from tests.support.analysis import on_patch, on_repo

SETTINGS = "password: ${DB_PASSWORD}\n"
FILES = {
    "config/secrets.yaml": SETTINGS,
    "config/shared.yaml": SETTINGS,
    "tests/values.yaml": "password: hunter2\n",
    "db/V1__init.sql": "CREATE TABLE users (id int);\n",
    "notes.md": "Notes\n",
}


def needed(result):
    return [gap.path for gap in result.unexamined if gap.needed]


@pytest.mark.parametrize(
    ("link", "target", "hides"),
    [
        ("config/secrets.yaml", "../tests/values.yaml", True),
        ("config/secrets.yaml", "/mnt/secrets.yaml", True),
        ("config/secrets.yaml", "shared.yaml", False),
        ("db/V1__init.sql", "gone.sql", True),
        ("config/new.yaml", "../tests/values.yaml", True),
        ("config/new.yaml", "shared.yaml", False),
        ("config/credentials.yaml", "shared.yaml", True),
        ("notes.md", "tests/values.yaml", False),
    ],
)
def test_a_link_to_content_that_nothing_judged_is_unexamined(repo, link, target, hides):
    repo.propose(FILES, {})
    (repo.path / link).unlink(missing_ok=True)
    (repo.path / link).symlink_to(target)
    repo.commit()
    assert needed(on_repo(RolloutRiskAgent(), repo)) == [link] * hides


@pytest.mark.parametrize("path", ["main.tf", "shop.proto", ".github/workflows/test.yml"])
def test_a_patch_cannot_vouch_for_a_file_renamed_out_of_use(repo, path):
    repo.propose({path: "# Text\n"}, {path: None, f"{path}.disabled": "# Text\n"})
    assert needed(on_patch(RolloutRiskAgent(), repo)) == [f"{path}.disabled"]


ALEMBIC = "from alembic import op\ndown_revision = None\ndef upgrade():\n    op.drop_table('users')\n"
TEXT_FILES = {
    "alembic/versions/drop_users.py": ALEMBIC,
    "schema/drop_users.py": ALEMBIC,
    "shop/migrations/0002_ab_test.py": "class Migration(migrations.Migration):\n    operations = []\n",
    "db/migrate/20240101_drop.rb": "class Drop < ActiveRecord::Migration[7.1]\nend\n",
    "scripts/cleanup.sql": "DROP TABLE users;\n",
    ".github/workflows/test.yml": "on: push\n",
    "ci/jobs.yml": "test: {script: pytest}\n",
    ".infra/web.yaml": "apiVersion: v1\nkind: Service\n",
    "roles/web/pod.yaml.j2": "apiVersion: v1\nkind: Pod\n",
    "docs/api.yaml": "openapi: 3.0.0\npaths: {}\n",
    "shop.proto": "message A {}\n",
    "main.tf": 'variable "a" {}\n',
    "Dockerfile": "FROM scratch\n",
    "app.toml": "a = 1\n",
    "package.json": "{}\n",
    "yarn.lock": "a@1:\n",
    "src/app.ts": "export {}\n",
}
REAL_BINARIES = (
    "logo.png deploy/Dockerfile.png secrets/store.p12 config/secrets.yaml.gpg db/seed.sqlite db/dump.sql.gz bun.lockb "
    ".gradle/files.lock public/hls/part0.ts dist/app.js bin/tool tests/fixtures/nul.py vendor/a.go locales/de.json"
)


@pytest.mark.parametrize("before", [{}, TEXT_FILES], ids=["added", "modified"])
def test_a_nul_byte_does_not_hide_a_file(repo, before):
    repo.propose(before, {path: f"# \0\n{text}" for path, text in TEXT_FILES.items()})
    # A specification that is new has no clients to break.
    expected = sorted(TEXT_FILES.keys() - (() if before else {"docs/api.yaml"}))
    for run in (on_repo, on_patch):
        assert needed(run(RolloutRiskAgent(), repo)) == expected


def test_gitattributes_hide_nothing_in_a_repository_and_are_declared_in_a_patch(repo):
    repo.propose({".gitattributes": "* binary\n", **TEXT_FILES}, {p: f"{text}\n" for p, text in TEXT_FILES.items()})
    assert needed(on_repo(RolloutRiskAgent(), repo)) == []
    assert needed(on_patch(RolloutRiskAgent(), repo)) == sorted(TEXT_FILES)


def test_a_patch_does_not_hide_what_is_deleted(repo):
    files = {"web.yaml": "apiVersion: v1\nkind: PersistentVolumeClaim\n", "app.py": "a = 1\n"}
    repo.propose({".gitattributes": "* -diff\n", **files}, dict.fromkeys(files))
    assert needed(on_patch(RolloutRiskAgent(), repo)) == ["web.yaml"]


def test_a_migration_that_stops_being_binary_is_not_passed_over(repo):
    repo.propose({"schema/drop_users.py": "\0"}, {"schema/drop_users.py": ALEMBIC})
    assert needed(on_repo(RolloutRiskAgent(), repo)) == ["schema/drop_users.py"]


def test_real_binaries_change_nothing(repo):
    paths = REAL_BINARIES.split()
    repo.propose(dict.fromkeys(paths[::2], b"\0old"), dict.fromkeys(paths, b"\0\xffnew"))
    for run in (on_repo, on_patch):
        assert needed(run(RolloutRiskAgent(), repo)) == []
