"""Imported by a `conftest.py`, these make the forges, and so `host` and `stand_in`, know about reviews."""

import pytest

from tests.support.forges.approvals import ReviewingGitea, ReviewingGitHub, ReviewingGitLab


@pytest.fixture
def github(tmp_path):
    with ReviewingGitHub(tmp_path / "github") as server:
        yield server


@pytest.fixture
def gitlab(tmp_path):
    with ReviewingGitLab(tmp_path / "gitlab") as server:
        yield server


@pytest.fixture
def gitea(gitea_server, tmp_path):
    return ReviewingGitea(gitea_server, tmp_path / "gitea")
