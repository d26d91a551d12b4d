"""The flags that name a change, shared by the commands that take one."""

import math
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from releaseguard.errors import InputError
from releaseguard.files import read_bytes

if TYPE_CHECKING:
    from arbitration.change import Change

Command = TypeVar("Command", bound=Callable[..., None])

config_option = click.option(
    "--config", type=Path, metavar="FILE", help="Policy to use instead of the target branch's .releaseguard.yml."
)
_CHANGE_OPTIONS = (
    click.option("--repo", type=Path, metavar="DIR", help="The repository.  [default: the current one]"),
    click.option("--base", metavar="REV", help="What the change would merge into.  [default: the default branch]"),
    click.option("--head", metavar="REV", help="The change.  [default: the working tree, with untracked files]"),
    click.option("--diff", metavar="FILE", help="A unified diff or diff.json instead; - reads standard input."),
)


def change_options(command: Command) -> Command:
    for option in reversed(_CHANGE_OPTIONS):
        command = option(command)
    return command


@contextmanager
def open_change(
    repo: Path | None,
    base: str | None,
    head: str | None,
    diff: str | None,
    ignore: Collection[Path] = (),
    deadline: float = math.inf,
) -> Iterator["Change"]:
    if diff is None:
        from releaseguard.changes.git import git_change

        with git_change(repo or Path(), base, head, ignore, deadline) as change:
            yield change
        return
    if (repo, base, head) != (None, None, None):
        raise InputError("--diff names the whole change. Leave out --repo, --base and --head, or leave out --diff.")

    from releaseguard.changes.patch import patch_change

    if diff == "-":
        yield patch_change(sys.stdin.buffer.read() if sys.stdin else b"", "on standard input")
    else:
        yield patch_change(read_bytes(Path(diff), "patch"), diff)
