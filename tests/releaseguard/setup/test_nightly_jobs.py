"""The nightly examples, really run."""

import sys

import pytest

from tests.support.runners import ROOT, Runner

RECORD = f"{sys.executable} -m pytest -q"


@pytest.fixture
def runner(repo, tmp_path):
    repo.commit(
        {
            "shop.py": "def total():\n    return 1\n",
            "test_shop.py": "import shop\n\ndef test_total():\n    assert shop.total() == 1\n",
            ".github/workflows/nightly.yml": (ROOT / "deploy/ci/nightly.yml").read_text(),
            ".gitlab/releaseguard.yml": (ROOT / "deploy/ci/releaseguard.yaml").read_text(),
            ".gitlab-ci.yml": "include: .gitlab/releaseguard.yml\nnightly: {extends: .releaseguard-nightly}\n",
        }
    )
    return Runner(tmp_path, repo.path)


def test_actions_caches_a_test_map(runner, repo):
    done = runner.act("schedule", {}, {}, "--var", f"RG_TEST_COMMAND={RECORD}")
    assert done.returncode == 0, done.stdout
    assert list(runner.store.glob(f"cache/test-map-{repo.sha()}*"))


def test_gitlab_caches_a_test_map(runner, repo):
    done = runner.gitlab("nightly", {"CI_PIPELINE_SOURCE": "schedule", "RG_TEST_COMMAND": RECORD})
    assert done.returncode == 0, done.stdout
    assert list(repo.path.glob(f".gitlab-ci-local/cache/releaseguard-index/*/test-map-{repo.sha()}*")), done.stdout
