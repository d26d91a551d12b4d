"""`analyzer analyze`."""

import math
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from releaseguard.cli.change_options import change_options, config_option, open_change
from releaseguard.files import write_text

if TYPE_CHECKING:
    from arbitration.decision import Decision

_FAILING_VERDICTS = {"hold": ("HOLD",), "review": ("HOLD", "REVIEW"), "never": ()}


@click.command()
@change_options
@config_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "markdown", "json", "sarif", "codequality"], case_sensitive=False),
    default="text",
    show_default=True,
    help="The report's format.",
)
@click.option(
    "--fail-on",
    type=click.Choice(list(_FAILING_VERDICTS), case_sensitive=False),
    help="Exit 1 on this verdict or a worse one.  [default: never]",
)
@click.option("-v", "--verbose", is_flag=True, help="Unfold the details of the text report.")
def analyze(
    repo: Path | None,
    base: str | None,
    head: str | None,
    diff: str | None,
    config: Path | None,
    output_format: str,
    fail_on: str | None,
    verbose: bool,
) -> None:
    """Give a verdict on a change, with the signals behind it.

    \b
    Examples:
      analyzer analyze
      analyzer analyze --base main --head my-branch --format markdown
      git diff | analyzer analyze --diff - --fail-on hold
    """
    started = time.monotonic()
    import asyncio

    from arbitration.policy import Policy
    from releaseguard.pipeline import Pipeline
    from releaseguard.render.json_report import render_json
    from releaseguard.settings import Environment, policy_from_file, policy_from_target

    environment = Environment.read(os.environ)
    given = policy_from_file(config) if config else None
    # The target branch's policy is not known yet, so only the variable can limit the reading of the change.
    deadline = math.inf
    if "ANALYZE_TIMEOUT_SEC" in environment.overrides:
        deadline = started + environment.applied_to(Policy()).timeouts.analyze_sec
    with (
        open_change(repo, base, head, diff, environment.own_paths, deadline) as change,
        Pipeline(environment) as pipeline,
    ):
        loaded = given or policy_from_target(change)
        reviewer = environment.applied_to(loaded.policy).ai_reviewer
        if environment.api_key and reviewer.enabled and change.files:
            click.echo("Sending the diff to the AI reviewer. RG_AGENT_AI_REVIEWER_ENABLED=false stops that.", err=True)
        decision = asyncio.run(pipeline.analyze(change, loaded, started))

    _print(decision, output_format, verbose)
    if environment.report_path:
        write_text(environment.report_path, render_json(decision), "RG_REPORT_PATH")
    if decision.verdict in _FAILING_VERDICTS[fail_on or loaded.policy.fail_on]:
        raise SystemExit(1)


def _print(decision: "Decision", output_format: str, verbose: bool) -> None:
    if output_format == "text":
        from releaseguard.render.terminal import make_console, print_report

        print_report(make_console(), decision, verbose=verbose)
        return

    from releaseguard.render.code_quality import render_code_quality
    from releaseguard.render.json_report import render_json
    from releaseguard.render.markdown import render_markdown
    from releaseguard.render.sarif import render_sarif

    formats = {
        "markdown": render_markdown,
        "json": render_json,
        "sarif": render_sarif,
        "codequality": render_code_quality,
    }
    click.echo(formats[output_format](decision).encode(), nl=False)  # UTF-8, whatever the console's code page.
