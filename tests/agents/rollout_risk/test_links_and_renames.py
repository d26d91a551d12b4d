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
