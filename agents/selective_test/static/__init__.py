"""Level L1: naming conventions plus the reverse import graph, built on the spot."""

from agents.selective_test.static.selection import StaticSelection as StaticSelection
from agents.selective_test.static.selection import select_statically as select_statically
