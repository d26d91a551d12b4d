"""Judging many commits, each as `analyze` would have on the day that it landed."""

import asyncio
import gc
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from agents.evidence.trees import open_repository
from arbitration.decision import Decision
from arbitration.team_rules import Circumstances
from releaseguard.analysis.pipeline import Pipeline
from releaseguard.changes.git import commit_change
from releaseguard.forges.base_policy import BasePolicies
from releaseguard.measure.backtest.commits import PastCommit
from releaseguard.settings.model import EffectivePolicy, Settings
from releaseguard.settings.policy import policy_for
from releaseguard.system.cancellation import run_cancellably
from releaseguard.system.errors import InputError

OnDecision = Callable[[PastCommit, Decision, EffectivePolicy], None]
"""Also given the policy that the commit was judged under."""

_MAX_LANES = 4
_MIN_LANE_LENGTH = 100
"""Each lane begins by reading the history before its first change, which a short one does not repay."""
_REOPEN_EVERY = 25
"""libgit2 keeps the trees that it has read until the repository is freed, and a freed one cannot be used again."""


def judge_commits(
    git_dir: str,
    commits: Sequence[PastCommit],
    settings: Settings,
    on_decision: OnDecision,
) -> dict[str, str]:
    """Hand over each decision, in no fixed order, and return the commits that could not be read with the reasons.

    Without `--config`, each commit is judged under that of its first parent. The model is never called.
    Base policies are today's. For team rules, a commit landed at its own date on the branch that is checked out.
    """
    skipped: dict[str, str] = {}
    bases, head = BasePolicies(settings, Path(git_dir)), open_repository(git_dir).lookup_reference("HEAD")
    branch = head.target.removeprefix("refs/heads/") if isinstance(head.target, str) else None

    async def run_lane(pipeline: Pipeline, lane: Sequence[PastCommit]) -> None:
        repository = open_repository(git_dir)
        for position, commit in enumerate(lane, 1):
            if position % _REOPEN_EVERY == 0:
                repository.free()
                gc.collect(1)
                repository = open_repository(git_dir)
            try:
                change = commit_change(repository, commit.sha)
            except InputError as reason:
                skipped[commit.sha] = str(reason)
                continue
            loaded = await bases.beneath(policy_for(settings, change))
            then = Circumstances(commit.time, branch)
            on_decision(commit, await pipeline.analyze(change, loaded, circumstances=then), loaded)

    async def run_lanes(pipelines: Sequence[Pipeline]) -> None:
        asyncio.get_running_loop().set_exception_handler(_quiet_on_exit)
        await asyncio.gather(*map(run_lane, pipelines, lanes))

    lanes = _lanes(commits)
    with ExitStack() as stack:
        run_cancellably(
            run_lanes(
                [stack.enter_context(Pipeline(replace(settings.without_model(), postgres_url=None))) for _ in lanes]
            )
        )
    return skipped


def _quiet_on_exit(loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
    """Log a loop's errors, except the exit that a second Ctrl-C raises in some lane, which would show as unhandled."""
    if not isinstance(context.get("exception"), SystemExit | KeyboardInterrupt):
        loop.default_exception_handler(context)


def _lanes(commits: Sequence[PastCommit]) -> list[Sequence[PastCommit]]:
    """Split commits into unbroken runs, oldest first, so that a worker has just seen the past of its next change."""
    ordered = sorted(commits, key=lambda commit: commit.time, reverse=True)[::-1]  # Ties are listed newest first.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    number = max(min(cores, _MAX_LANES, len(ordered) // _MIN_LANE_LENGTH), 1)
    return [ordered[len(ordered) * lane // number : len(ordered) * (lane + 1) // number] for lane in range(number)]
