"""Sets of field numbers, which a `reserved` range can make huge."""

from bisect import bisect_right
from collections.abc import Iterable


class Numbers:
    def __init__(self, ranges: Iterable[range]) -> None:
        self._edges: list[int] = []
        """Where each unbroken run starts and stops, by turns."""
        for each in sorted(filter(None, ranges), key=lambda numbers: numbers.start):
            if self._edges and each.start <= self._edges[-1]:
                self._edges[-1] = max(self._edges[-1], each.stop)
            else:
                self._edges += (each.start, each.stop)

    def __contains__(self, number: int) -> bool:
        return bisect_right(self._edges, number) % 2 == 1

    def first_missing(self, numbers: range) -> int | None:
        first = numbers.start
        missing = self._edges[bisect_right(self._edges, first)] if first in self else first
        return missing if missing in numbers else None
