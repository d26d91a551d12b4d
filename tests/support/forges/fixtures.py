"""One fixture for each forge, `stand_in` for both stand-ins, and `host` for all three."""

import pytest

from tests.support.forges import gitea as real
from tests.support.forges.approvals import ReviewingGitea, ReviewingGitHub, ReviewingGitLab
from tests.support.programs import unavailable


@pytest.fixture
def github(tmp_path):
    with ReviewingGitHub(tmp_path / "github") as server:
        yield server


@pytest.fixture
def gitlab(tmp_path):
    with ReviewingGitLab(tmp_path / "gitlab") as server:
        yield server


@pytest.fixture(scope="session")
def gitea_server():
    if real.BINARY is None:
        unavailable("`gitea` is not on PATH, so no real forge is tested")
    with real.running_gitea() as server:
        yield server


@pytest.fixture
def gitea(gitea_server, tmp_path):
    return ReviewingGitea(gitea_server, tmp_path / "gitea")


@pytest.fixture(params=["github", "gitlab"])
def stand_in(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["github", "gitlab", "gitea"])
def host(request):
    return request.getfixturevalue(request.param)
