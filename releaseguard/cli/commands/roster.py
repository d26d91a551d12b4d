"""`analyzer roster`."""

from pathlib import Path

import click

from releaseguard.cli.change_options import config_option, read_settings, repo_option
from releaseguard.system.errors import InputError


@click.command()
@repo_option
@click.option("--base", metavar="REV", help="The branch whose policy is read.  [default: the default branch]")
@config_option
def roster(repo: Path | None, base: str | None, config: Path | None) -> None:
    """List the authors whose requests `analyzer stamp` approves in roster mode, one a line.

    \b
    Example:
      analyzer roster --base origin/main
    """
    from arbitration.text import printable
    from releaseguard.changes.git import git_change
    from releaseguard.forges.base_policy import with_bases
    from releaseguard.settings.policy import policy_for
    from releaseguard.stamp.policy import load_rules

    settings = read_settings(config)
    if settings.config and not (repo or base or settings.base_policy or settings.config.extends):
        policy = settings.config.stamp
    else:
        with git_change(repo or Path(), base, base or "HEAD") as change:
            rules = load_rules(change, with_bases(settings, policy_for(settings, change), repo))
        if rules.effective.problem:
            raise InputError(f"The roster is not in use until the policy is fixed. {rules.effective.problem}")
        policy = rules.policy

    if policy.mode != "roster":
        click.echo("Stamp is in policy mode, so no roster applies. `stamp: {mode: roster}` turns it on.", err=True)
    elif not policy.roster:
        click.echo("The roster is empty, so every request is declined. Add logins to `stamp.roster`.", err=True)
    else:
        click.echo("\n".join(map(printable, policy.roster)))
