"""Splitting a sentence into prose and the names that backticks mark."""

import re
from collections.abc import Iterator

from arbitration.text import printable


def spans(text: str) -> Iterator[tuple[str, bool]]:
    """Each run of text, with whether it is a name. No run holds a control character."""
    for index, run in enumerate(re.split(r"`([^`]+)`", printable(text))):
        if run:
            yield run, index % 2 == 1
