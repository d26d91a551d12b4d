"""The reverse breadth-first search. The graph is built as it is walked, so only what a change reaches is ever read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby

import networkx as nx

from agents.selective_test.maps.model import members


@dataclass(unsafe_hash=True, slots=True)
class Node:
    """Something that the change affects."""

    key: tuple[object, ...]
    label: str = field(default="", compare=False)
    """Its name in a chain; empty for a step that is not worth showing."""
    affects: Callable[[], Iterable["Node"]] = field(default=tuple, compare=False)
    """Called only once the search gets here."""
    contexts: int = field(default=0, compare=False)
    """The recorded contexts that it reaches directly."""
    prefix: str | None = field(default=None, compare=False)
    """A test id, with all beneath it."""
    unbounded: str | None = field(default=None, compare=False)
    """Why it could affect any test."""
    dynamic: bool = field(default=False, compare=False)
    """Reached by a guess: a computed name, or a call that was never recorded."""


def everything(reason: str) -> Node:
    return Node(("everything", reason), unbounded=reason)


def tests_under(prefix: str) -> Node:
    return Node(("tests", prefix), prefix=prefix)


class Search:
    def __init__(self, seeds: Iterable[Node], from_context: Callable[[int], Iterable[Node]]) -> None:
        self._from_context = from_context
        self._root = Node(("change",), affects=lambda: seeds)
        self.graph: nx.DiGraph[Node] = nx.DiGraph()
        self.graph.add_node(self._root)
        self.contexts = 0
        self.first_reached: list[tuple[Node, int]] = []
        """Each node with the contexts that no nearer node reached."""
        pending = [self._root]
        for node in pending:
            pending += self._expand(node)
        self._parents = dict(nx.bfs_predecessors(self.graph, self._root))

    def _expand(self, node: Node) -> list[Node]:
        found = list(node.affects())
        if fresh := node.contexts & ~self.contexts:
            self.contexts |= fresh
            self.first_reached.append((node, fresh))
            found += [child for number in members(fresh) for child in self._from_context(number)]
        new = [child for child in dict.fromkeys(found) if child not in self.graph]
        self.graph.add_edges_from((node, child) for child in found)
        return new

    def chain(self, node: Node) -> tuple[str, ...]:
        labels = []
        while node in self._parents:
            labels.append(node.label)
            node = self._parents[node]
        return tuple(label for label, _ in groupby(filter(None, reversed(labels))))

    @property
    def dynamic_share(self) -> float:
        return sum(child.dynamic for _, child in self.graph.edges) / max(self.graph.number_of_edges(), 1)
