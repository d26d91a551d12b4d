"""Judging a local change or a patch."""

from dataclasses import replace

from arbitration.change import Change
from arbitration.stamp.judgement import judge
from releaseguard.pipeline import Pipeline
from releaseguard.settings import Environment, LoadedPolicy
from releaseguard.stamp.outcome import Run
from releaseguard.stamp.prepare import case_for, with_analysis
from releaseguard.stamp.rules import load_rules


async def judge_local(
    run: Run, change: Change, given: LoadedPolicy | None, environment: Environment, *, dry_run: bool
) -> None:
    rules = load_rules(change, given)
    run.case = case_for(change, rules, forge=environment.forge, dry_run=dry_run)
    with Pipeline(replace(environment, api_key=None)) as pipeline:
        run.case = with_analysis(run.case, await pipeline.analyze(change, rules.loaded), rules)
    if judge(run.case).needs_model:
        run.case = replace(run.case, failure="The model was not asked. Add --dry-run to run the gates alone.")
