"""Times `analyzer backtest` on a clone from an empty index, at each count of changes."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.processes import ANALYZER, measure


@click.command(help=__doc__)
@click.argument("clone", type=Path)
@click.option("--last", "counts", multiple=True, default=(300, 3000), show_default=True, help="A count. Repeatable.")
def main(clone: Path, counts: tuple[int, ...]) -> None:
    for count in counts:
        with TemporaryDirectory() as index:
            run = measure([ANALYZER, "backtest", f"--repo={clone}", f"--last={count}", "--format=json"], index, 0.25)
        changes = len(json.loads(run.output)["changes"])
        click.echo(
            f"{changes:6} changes: {changes / run.wall_sec:5.1f} a second, "
            f"{1000 * run.cpu_sec / changes:5.1f} ms of CPU each, peak {run.heap_mb:.0f} MB"
        )


if __name__ == "__main__":
    main()
