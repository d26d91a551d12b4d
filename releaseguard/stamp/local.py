"""Judging a local change or a patch."""

from functools import partial

from arbitration.change import Change
from arbitration.stamp.judgement import judge
from releaseguard.pipeline import Pipeline
from releaseguard.settings import Environment, LoadedPolicy
from releaseguard.stamp.opinion import with_model
from releaseguard.stamp.outcome import Run
from releaseguard.stamp.prepare import case_for, with_analysis
from releaseguard.stamp.rules import load_rules


async def judge_local(
    run: Run, change: Change, given: LoadedPolicy | None, environment: Environment, *, dry_run: bool
) -> None:
    rules = load_rules(change, given)
    run.case = case_for(change, rules, forge=environment.forge, dry_run=dry_run)
    with Pipeline(environment) as pipeline:
        run.case = with_analysis(run.case, await pipeline.without_model().analyze(change, rules.loaded), rules)
        if judge(run.case).needs_model:
            run.case = await with_model(
                run.case, change, rules, environment, partial(pipeline.analyze, change, rules.loaded)
            )
