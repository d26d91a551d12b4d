"""`analyzer config`."""

from dataclasses import replace
from pathlib import Path

import click

from releaseguard.cli.change_options import branch_policy, config_option, format_option, read_settings, repo_option
from releaseguard.system.errors import InputError


@click.command()
@repo_option
@click.option("--base", metavar="REV", help="The branch whose policy is read.  [default: the default branch]")
@config_option
@format_option("text", "json", help="YAML with comments, or JSON.")
@click.option("--no-defaults", is_flag=True, help="Leave out the values that nothing sets or locks.")
def config(repo: Path | None, base: str | None, config: Path | None, output_format: str, no_defaults: bool) -> None:
    """Print the effective policy, with where each value came from.

    The exit status is 2 if a policy cannot be used. What is printed then stands in for it.

    \b
    Examples:
      analyzer config --no-defaults
      analyzer config --config .releaseguard.yml
    """
    from agents.evidence import Evidence
    from agents.evidence.stamp_policy import STAMP_POLICY_PATHS
    from arbitration.policy import POLICY_PATHS
    from arbitration.text import printable
    from releaseguard.render.json_report import to_json
    from releaseguard.settings.sources import DEFAULT, as_yaml, values_of
    from releaseguard.stamp.policy import load_rules

    settings = read_settings(config)
    change, loaded = branch_policy(settings, repo, base)
    effective, target = load_rules(change, loaded).effective, Evidence(change, loaded.policy).target
    effective = replace(effective, policy=loaded.policy.model_copy(update={"stamp": effective.policy.stamp}))
    own, stamp = (next(filter(target.__contains__, paths), paths[0]) for paths in (POLICY_PATHS, STAMP_POLICY_PATHS))
    values = values_of(settings, effective, str(config or own), stamp)
    shown = [each for each in values if not no_defaults or each.source != DEFAULT or each.locked_by]
    if output_format == "json":
        entries = [
            {"key": ".".join(v.key), "value": v.value, "source": v.source, "locked_by": v.locked_by} for v in shown
        ]
        bases = [layer.name for layer in effective.bases]
        report = {"bases": bases, "values": entries, "ignored": effective.ignored, "problem": effective.problem}
        click.echo(to_json(report).encode(), nl=False)
    else:
        notes = [f"# {printable(sentence)}" for sentence in effective.ignored]
        click.echo("\n".join((*notes, *as_yaml(shown))) or "# Nothing is set, so the defaults apply.")
    if effective.problem:
        raise InputError(f"Every change gets at least REVIEW until the policy is fixed. {effective.problem}")
