"""Here the forges, and so `host` and `stand_in`, know about reviews."""

import os

import pytest

from arbitration.stamp.judgement import judge
from releaseguard.forges.locate import locate_request
from releaseguard.forges.settings import ForgeSettings
from releaseguard.stamping.opinion import stamp_environment
from releaseguard.stamping.requests import stamp_request
from tests.support.forges.approvals import ReviewingGitea, ReviewingGitHub, ReviewingGitLab
from tests.support.forges.client import QUICK
from tests.support.model_server import ModelServer

# Each agent costs a process.
_LEAN = {f"RG_AGENT_{name}_ENABLED": "false" for name in ("SELECTIVE_TEST", "OWNERSHIP", "ROLLOUT_RISK", "AI_REVIEWER")}
_LEAN |= {"REVIEW_RISK_ASSESSMENT_ENABLED": "false"}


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


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def stamp(model):
    """Runs the whole flow in this process, and gives the verdict."""

    async def run(host, number, *, user="bot", env=None, post=True, **options):
        variables = dict(os.environ) | host.env(user) | model.env | _LEAN | (env or {})
        settings = ForgeSettings.read(variables)
        project, _ = locate_request(settings, host.url(number))
        environment = stamp_environment(variables)
        run.last = await stamp_request(project, number, settings, environment, post=post, limits=QUICK, **options)
        return judge(run.last.case).verdict

    return run
