"""`analyzer stamp`."""

import os
from pathlib import Path

import click

from releaseguard.cli.change_options import change_options, config_option, open_change


@click.command()
@change_options
@config_option
@click.option("--dry-run", is_flag=True, help="Run the gates only: no model, and nothing is written to a forge.")
@click.option("--output-json", type=Path, metavar="FILE", help="Write the evidence bundle here.")
@click.option("-v", "--verbose", is_flag=True, help="Also show each file, its owners, and the assurance.")
def stamp(
    repo: Path | None,
    base: str | None,
    head: str | None,
    diff: str | None,
    pr: str | None,
    config: Path | None,
    dry_run: bool,
    output_json: Path | None,
    verbose: bool,
) -> None:
    """Say whether a bot may approve a change: APPROVE, REFUSE or ESCALATE.

    \b
    Examples:
      analyzer stamp --dry-run
      git diff | analyzer stamp --diff - --dry-run --output-json bundle.json
    """
    import asyncio

    from arbitration.stamp.judgement import StampVerdict, judge
    from releaseguard.render.terminal import make_console
    from releaseguard.settings import Environment, policy_from_file
    from releaseguard.stamp.local import judge_local
    from releaseguard.stamp.outcome import recorded_run
    from releaseguard.stamp.terminal import print_stamp

    if pr is not None:
        raise click.UsageError("stamp takes a local change or a patch. Leave out --pr.")
    with recorded_run(output_json) as run:
        environment = Environment.read(os.environ)
        given = policy_from_file(config) if config else None
        ours = [*environment.own_paths, *([output_json.resolve()] if output_json else [])]
        with open_change(repo, base, head, diff, ours) as change:
            asyncio.run(judge_local(run, change, given, environment, dry_run=dry_run))

    print_stamp(make_console(), run.case, verbose=verbose)
    if judge(run.case).verdict is StampVerdict.ERROR:
        raise SystemExit(3)
