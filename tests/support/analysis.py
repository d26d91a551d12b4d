"""Running one agent in the test's own process."""

import asyncio

from agents.evidence import Evidence
from arbitration.policy import Policy
from releaseguard.changes.git import git_change
from releaseguard.changes.patch import patch_change


def run_agent(agent, change, policy=None):
    return asyncio.run(agent.analyze(change, Evidence(change, Policy.model_validate(policy or {}))))


def on_repo(agent, repo, policy=None):
    with git_change(repo.path, "main", "HEAD") as change:
        return run_agent(agent, change, policy)


def on_patch(agent, repo, policy=None):
    """The same change, seen only as `git diff` prints it."""
    return run_agent(agent, patch_change(repo.git("diff", "main...HEAD"), "test"), policy)
