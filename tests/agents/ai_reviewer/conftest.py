import pytest

from agents.ai_reviewer.agent import AiReviewerAgent
from agents.ai_reviewer.options import ReviewerOptions
from tests.support.analysis import on_repo
from tests.support.model_server import KEY, ModelServer
from tests.support.quick_repo import repo as repo


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def change(repo):
    return repo.propose({"app.py": "import os\n"}, {"app.py": "import os\nos.system(name)\n"})


@pytest.fixture
def review(server):
    """Review a repository's branch in this process. Keywords are the reviewer's policy."""

    def review(repo, options=None, timeout_sec=180, **policy):
        agent = AiReviewerAgent(KEY, server.url, options or ReviewerOptions(), timeout_sec)
        return on_repo(agent, repo, {"ai_reviewer": policy})

    return review
