import shutil

import pytest

from tests.support.command import clean_environment
from tests.support.repo import Repo
from tests.support.shop import SHOP, record


@pytest.fixture(scope="session")
def recorded_shop(tmp_path_factory):
    environment = clean_environment(tmp_path_factory.mktemp("home"))
    repo = Repo.init(tmp_path_factory.mktemp("shop") / "repo")
    repo.write(SHOP)
    repo.git("add", "-A", env=environment)
    repo.git("commit", "-qm", "shop", env=environment)
    done = record(repo, env=environment)
    assert done.returncode == 0, done.stdout
    return repo


@pytest.fixture
def shop(recorded_shop, tmp_path):
    """The shop, with a map of its only commit."""
    ignore = shutil.ignore_patterns("__pycache__")
    return Repo(shutil.copytree(recorded_shop.path, tmp_path / "shop", ignore=ignore))
