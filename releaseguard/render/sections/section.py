"""One foldable part of a report."""

from collections.abc import Sequence
from dataclasses import dataclass

from releaseguard.render.headline import Point


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    gist: str
    """One line that stands for the section while it is folded."""
    points: Sequence[Point]
    """Complete without the gist, which a short report leaves out."""
    table: Sequence[Sequence[str]] = ()
    """Headings, then rows. It follows the points."""
