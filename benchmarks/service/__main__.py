"""Does the service lose, double or delay anything when a worker dies and the database restarts, and how fast is it?

It needs PostgreSQL's `initdb` on PATH. Everything runs on loopback.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.service.faults import run_faults
from benchmarks.service.throughput import run_throughput
from tests.support.command import clean_environment
from tests.support.postgres import running_postgres


@click.command(help=__doc__)
@click.option("--deliveries", default=1000, show_default=True, help="For the run with faults; 0 leaves it out.")
@click.option("--requests", type=click.IntRange(1), default=50, show_default=True, help="That they are about.")
@click.option("--rate", default=10.0, show_default=True, help="Deliveries a second.")
@click.option(
    "--backlog", default=60, show_default=True, help="Requests for each run of throughput; 0 leaves them out."
)
def main(deliveries: int, requests: int, rate: float, backlog: int) -> None:
    if 0 < deliveries < 5 * requests:
        raise click.UsageError("Each request needs five deliveries or more.")
    faults: list[str] = []
    with TemporaryDirectory() as name, running_postgres(durable=True) as postgres:
        folder, environment = Path(name), clean_environment(name)
        os.environ.clear()
        os.environ.update(environment)
        click.echo(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} at the start")
        if deliveries:
            faults = run_faults(folder / "faults", postgres, deliveries, requests, rate)
        for workers in (1, 2) if backlog else ():
            run_throughput(folder / f"throughput-{workers}", postgres, workers, backlog)
    if faults:
        raise click.ClickException(f"Found: {', '.join(faults)}.")


if __name__ == "__main__":
    main()
