"""`analyzer record`."""

from pathlib import Path

import click

from arbitration.text import count, printable
from releaseguard.cli.change_options import read_settings


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--repo", type=Path, metavar="DIR", help="Where to run the command.  [default: the current folder]")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def record(repo: Path | None, command: tuple[str, ...]) -> None:
    """Run the project's test command, and store which tests ran which lines at HEAD.

    The exit status is the test run's. A run that does not finish leaves the previous map. Each folder and
    command keeps a map of its own.

    \b
    Example:
      analyzer record -- python -m pytest -n auto
      analyzer record -- python manage.py test --parallel
      analyzer record -- go test ./...
      analyzer record -- npx vitest run
    """
    from releaseguard.index.recording.record import record as run

    settings = read_settings()
    recording = run(repo or Path(), command, settings)
    if not recording.maps:
        click.echo(f"No map was stored, and any earlier one is kept. {printable(recording.problem)}", err=True)
        raise SystemExit(recording.status)
    for header in (test_map.header for test_map in recording.maps):
        tests = count(
            sum(context.kind == "test" for context in header.contexts),
            "test file" if header.by_function else "test function",
        )
        edits = f", with {count(len(header.uncommitted), 'uncommitted file')}" if header.uncommitted else ""
        always = f" {len(header.always):,} could not be traced in full, and will always run." if header.always else ""
        click.echo(f"Recorded {tests} at {header.commit[:10]}{edits}.{always}", err=True)
    if settings.postgres_url:
        from releaseguard.index.sharing.nightly import share_recording

        share_recording(repo or Path(), header.commit, settings)
    raise SystemExit(recording.status)
