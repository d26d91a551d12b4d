"""Runs the real pipeline, without the model, over a clone's latest commits: does it break, and how noisy is it?"""

import asyncio
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
from pygit2.enums import SortMode

from arbitration.decision import Decision
from arbitration.verdict import Verdict
from releaseguard.changes.git import git_change
from releaseguard.changes.revisions import find_repository
from releaseguard.pipeline import Pipeline
from releaseguard.render.json_report import render_json
from releaseguard.render.markdown import render_markdown
from releaseguard.settings import Environment, policy_from_target


def latest_commits(clone: Path, last: int) -> list[str]:
    """Along first parents, so a merge stands for its whole request."""
    repository = find_repository(clone)
    walker = repository.walk(repository.head.target, SortMode.NONE)
    walker.simplify_first_parent()
    return [str(commit.id) for commit in itertools.islice(walker, last) if commit.parent_ids]


def judge(clone: Path, shas: list[str], environment: Environment) -> Iterator[tuple[str, Decision, float]]:
    with Pipeline(environment) as pipeline:
        for sha in shas:
            started = time.perf_counter()
            with git_change(clone, f"{sha}^", sha) as change:
                decision = asyncio.run(pipeline.analyze(change, policy_from_target(change)))
            yield sha, decision, time.perf_counter() - started


@click.command(help=__doc__)
@click.argument("clone", type=Path)
@click.option("--last", default=100, show_default=True, help="How many commits.")
@click.option("--rollout-only", is_flag=True, help="Skip the test and ownership agents.")
@click.option("--reports", type=Path, help="Write each commit's Markdown and JSON report into this folder.")
def main(clone: Path, last: int, rollout_only: bool, reports: Path | None) -> None:
    switched_off = ("RG_AGENT_SELECTIVE_TEST_ENABLED", "RG_AGENT_OWNERSHIP_ENABLED") if rollout_only else ()
    environment = Environment(dict.fromkeys(switched_off, "false"))
    verdicts: Counter[str] = Counter()
    rules: Counter[str] = Counter()
    crashes, seconds = 0, []
    for sha, decision, elapsed in judge(clone, latest_commits(clone, last), environment):
        seconds.append(elapsed)
        verdicts[decision.verdict] += 1
        rules.update({f"{finding.severity} {finding.rule}" for finding in decision.findings()})
        crashes += any(gap.needed and gap.path == "*" for gap in decision.unexamined)
        rendered = {"md": render_markdown(decision), "json": render_json(decision)}
        if decision.verdict is not Verdict.PROCEED:
            click.echo(f"{decision.verdict:6} {sha[:10]} {decision.rationale}")
        if reports:
            reports.mkdir(parents=True, exist_ok=True)
            for extension, text in rendered.items():
                (reports / f"{decision.verdict}-{sha[:10]}.{extension}").write_text(text, encoding="utf-8")

    total = len(seconds)
    click.echo(f"\n{total} commits, {crashes} with a crash or timeout, median {statistics.median(seconds):.3f} s each")
    click.echo(", ".join(f"{verdict} {verdicts[verdict]} ({verdicts[verdict] / total:.1%})" for verdict in Verdict))
    for rule, commits in rules.most_common():
        click.echo(f"{commits:5} commits: {rule}")


if __name__ == "__main__":
    main()
