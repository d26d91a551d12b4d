"""Times a first `analyzer analyze` on made-up repositories, with ten times the files, the lines and the history."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click

from benchmarks.speed import analyze


class Size(NamedTuple):
    files: int = 20
    lines: int = 20
    commits: int = 20


def _file(number: int, size: Size, edition: int) -> tuple[str, str]:
    """Modules that import each other, tests and settings. An edition changes every tenth line."""
    values = [(line, edition if line % 10 == 0 else 0) for line in range(size.lines)]
    if number % 10 == 9:
        return f"config/service{number}.yaml", "".join(f"key{line}: {value}\n" for line, value in values)
    path = f"tests/test_m{number - 1}.py" if number % 10 == 8 else f"app/m{number}.py"
    return path, f"import app.m{max(number - 1, 0)}\n" + "".join(f"v{line} = {value}\n" for line, value in values)


def _history(size: Size) -> Iterator[str]:
    """For `git fast-import`. The first and last commits touch every file."""
    for edition in range(size.commits + 1):
        person = f"Author {edition % 7} <a{edition % 7}@example.invalid> {1_700_000_000 + edition * 600} +0000"
        yield f"commit refs/heads/main\ncommitter {person}\ndata 4\nEdit\n"
        for number in range(size.files) if edition in (0, size.commits) else [edition % size.files]:
            path, text = _file(number, size, edition)
            yield f"M 100644 inline {path}\ndata {len(text)}\n{text}\n"


def _time(size: Size) -> float:
    with TemporaryDirectory() as clone, TemporaryDirectory() as index:
        subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", clone], check=True)
        subprocess.run(
            ["git", "-C", clone, "fast-import", "--quiet"], input="".join(_history(size)).encode(), check=True
        )
        return analyze(Path(clone), "main", index).wall_sec


@click.command(help=__doc__)
def main() -> None:
    for dimension, smaller in (("files", 500), ("lines", 1000), ("commits", 2000)):
        small, large = (_time(Size(**{dimension: count})) for count in (smaller, smaller * 10))
        click.echo(
            f"{smaller:,} {dimension}: {small:.1f} s; {smaller * 10:,}: {large:.1f} s, {large / small:.1f} times"
        )


if __name__ == "__main__":
    main()
