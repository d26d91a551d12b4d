from tests.support.forges.approval_fixtures import gitea, github, gitlab  # noqa: F401
