"""Checks GitHub's pattern syntax against the assertions in a clone of hmarr/codeowners (testdata/patterns.json)."""

import json
from pathlib import Path

import click

from agents.evidence.trees import Tree
from agents.ownership.codeowners import read_github
from releaseguard.changes.revisions import find_repository

_CASES = "testdata/patterns.json"


@click.command(help=__doc__)
@click.argument("clone", type=Path)
def main(clone: Path) -> None:
    repository = find_repository(clone)
    text = Tree(repository, str(repository.head.target)).text(_CASES)
    if text is None:
        raise click.UsageError(f"{clone} has no {_CASES}. Give the path of a clone of hmarr/codeowners.")
    assertions = [(case["pattern"], *pair) for case in json.loads(text) for pair in case["paths"].items()]
    wrong = 0
    for pattern, path, expected in assertions:
        if bool(read_github(f"{pattern} @owner").owners_of(path)) != expected:
            wrong += 1
            click.echo(f"{pattern} should {'' if expected else 'not '}match {path}")
    click.echo(f"{len(assertions) - wrong} of {len(assertions)} assertions hold")
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
