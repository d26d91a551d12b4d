"""`analyzer analyze`."""

import time
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from arbitration.verdict import FAILING
from releaseguard.cli.change_options import (
    change_options,
    config_option,
    format_option,
    named_request,
    read_settings,
    run_on_change,
    sarif_option,
    with_sarif,
)
from releaseguard.system.errors import InputError
from releaseguard.system.files import write_text

if TYPE_CHECKING:
    from arbitration.decision import Decision
    from arbitration.policy import FailOn
    from releaseguard.review.change import ChangeContext
    from releaseguard.review.context import RequestContext
    from releaseguard.review.publishing.outcome import ReviewOutcome


@click.command()
@change_options
@config_option
@sarif_option
@format_option("text", "markdown", "json", "sarif", "codequality", help="The report's format.")
@click.option(
    "--fail-on",
    type=click.Choice(list(FAILING), case_sensitive=False),
    help="Exit 1 on this verdict or a worse one.  [default: the policy's fail_on, else never]",
)
@click.option("--staged", is_flag=True, help="Judge what is staged for the next commit, against HEAD.")
@click.option("--post", is_flag=True, help="Write the comment, label and status to the request.")
@click.option("-v", "--verbose", is_flag=True, help="Unfold the details of the text report.")
def analyze(
    repo: Path | None,
    base: str | None,
    head: str | None,
    diff: str | None,
    pr: str | None,
    config: Path | None,
    sarif: tuple[Path, ...],
    output_format: str,
    fail_on: "FailOn | None",
    staged: bool,
    post: bool,
    verbose: bool,
) -> None:
    """Give a verdict on a change, with the signals behind it.

    \b
    Examples:
      analyzer analyze
      analyzer analyze --base main --head my-branch --format markdown
      git diff | analyzer analyze --diff - --fail-on hold
      analyzer analyze --pr https://github.com/OWNER/NAME/pull/7 --post
    """
    started = time.monotonic()
    from arbitration.policy import Policy
    from releaseguard.analysis.pipeline import out_of_time
    from releaseguard.review.local import LocalChange
    from releaseguard.system.deadline import OutOfTime

    if staged and (post or (base, head, diff, pr) != (None,) * 4):
        raise InputError("--staged names the whole change. Leave out --base, --head, --diff, --pr and --post.")
    try:
        settings = with_sarif(read_settings(config), sarif, repo)
    except OutOfTime as late:
        # Without its policy nothing may be posted, and nothing says that a REVIEW may pass.
        _deliver(out_of_time(str(late), Policy()), None, output_format, verbose, read_settings().report_path)
        raise
    local = LocalChange(repo, base, head, diff, staged, ignore=[path.resolve() for path in sarif])
    announce = partial(click.echo, err=True)
    if address := named_request(settings, local, pr, post):
        from releaseguard.cli.request_review import report_outcome
        from releaseguard.review.request import review_request

        async def review(context: "ChangeContext") -> "ReviewOutcome":
            return await review_request(cast("RequestContext", context), post=post, fail_on=fail_on)

        settings.effective(settings.config)  # A variable that does not fit is an error before anything is posted.
        outcome = run_on_change(review, settings, address, started, announce)
        try:
            _deliver(outcome.shown, outcome.as_json(), output_format, verbose, settings.report_path)
        finally:
            status = report_outcome(settings, address, outcome, post)
        raise SystemExit(status)

    async def decide(context: "ChangeContext") -> tuple["Decision", Policy]:
        from asyncio import get_running_loop

        opened = await context.open()
        if output_format == "text":  # Slow to import, and this process is idle once the agents have their jobs.
            get_running_loop().call_later(0.1, import_module, "releaseguard.render.terminal")
        return await opened.analyze(context.pipeline, started=started), opened.effective.policy

    try:
        decision, policy = run_on_change(decide, settings, local, started, announce)
    except OutOfTime as late:
        policy = local.policy_after_timeout(settings)
        decision = out_of_time(str(late), policy)
    _deliver(decision, None, output_format, verbose, settings.report_path)
    if decision.verdict in FAILING[fail_on or policy.fail_on]:
        raise SystemExit(1)


def _deliver(
    decision: "Decision", request: dict[str, object] | None, output_format: str, verbose: bool, report_path: Path | None
) -> None:
    from releaseguard.render.json_report import render_json

    if output_format == "json":
        click.echo(render_json(decision, request).encode(), nl=False)
    else:
        _print(decision, output_format, verbose)
    if report_path:
        write_text(report_path, render_json(decision, request), "RG_REPORT_PATH")


def _print(decision: "Decision", output_format: str, verbose: bool) -> None:
    if output_format == "text":
        from releaseguard.render.terminal import make_console, print_report

        print_report(make_console(), decision, verbose=verbose)
        return

    from releaseguard.render.code_quality import render_code_quality
    from releaseguard.render.markdown import render_markdown
    from releaseguard.render.sarif import render_sarif

    formats = {
        "markdown": render_markdown,
        "sarif": render_sarif,
        "codequality": render_code_quality,
    }
    click.echo(formats[output_format](decision).encode(), nl=False)  # UTF-8, whatever the console's code page.
