import os

import pytest

from arbitration.stamp.judgement import judge
from releaseguard.forges.locate import locate_request
from releaseguard.forges.settings import ForgeSettings
from releaseguard.stamp.live.requests import stamp_request
from releaseguard.stamp.opinion import stamp_environment
from tests.support.forges.client import QUICK
from tests.support.service import LEAN


@pytest.fixture
def stamp(model, no_workers):
    """Runs the whole flow in this process, and gives the verdict."""

    async def run(host, number, *, user="bot", env=None, post=True, **options):
        variables = dict(os.environ) | host.env(user) | host.local_git() | model.env | LEAN | (env or {})
        settings = ForgeSettings.read(variables)
        project, _ = locate_request(settings, host.url(number))
        environment = stamp_environment(variables)
        run.last = await stamp_request(project, number, settings, environment, post=post, limits=QUICK, **options)
        return judge(run.last.case).verdict

    return run
