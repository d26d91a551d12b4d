"""Commands in comments."""

import re
from typing import NamedTuple

_COMMAND = re.compile(r"/releaseguard(?:[ \t]+(\S+))?(?:[ \t]+(\S+))?(?=\s|$)", re.IGNORECASE)


class Command(NamedTuple):
    verb: str
    argument: str


def read_command(comment: str) -> Command | None:
    """Only at the start of a comment, so that quoting one, or our own help, runs nothing."""
    match = _COMMAND.match(comment.lstrip())
    return Command((match[1] or "").lower().replace("-", ""), match[2] or "") if match else None
