"""Values that know where they were written, and how to follow a `$ref` within the repository."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import unquote

from agents.evidence.documents import Document, KeyPath
from agents.rollout_risk.openapi.recognise import ref_path
from agents.rollout_risk.rule import Hit

_ASSEMBLED = -1


class Files:
    """The files on one side of the change. `load` gives None for a file that is absent or does not parse."""

    def __init__(self, side: Literal["base", "head"], load: Callable[[str], Document | None]) -> None:
        self.side = side
        self.unresolved: set[str] = set()
        """Files with a `$ref` that could not be followed."""
        self._load = load
        self._documents: dict[str, Document | None] = {}
        self._targets: dict[tuple[str, str], Node | None] = {}
        self._assembled: list[Any] = []
        self._places: dict[tuple[str, KeyPath], KeyPath] = {}

    def document(self, path: str) -> Document | None:
        if path not in self._documents:
            self._documents[path] = self._load(path)
        return self._documents[path]

    def root(self, path: str) -> "Node":
        document = self.document(path)
        return Node(document.data if document else None, self, path, ())

    def assemble(self, value: Any, near: "Node", places: Mapping[KeyPath, KeyPath]) -> "Node":
        """A node for a value built from others, with the real place of each of its parts."""
        node = Node(value, self, near.file, (*near.path, _ASSEMBLED))
        # Identities stay unique only while their values are alive.
        self._assembled.append(value)
        self._places.update({(near.file, node.path + part): path for part, path in places.items()})
        return node

    def line_of(self, file: str, path: KeyPath) -> int:
        if _ASSEMBLED in path:
            end = path.index(_ASSEMBLED) + 3
            path = self._places.get((file, path[:end]), path[:end]) + path[end:]
        document = self.document(file)
        return document.line_of(path) if document else 1

    def target(self, source: str, ref: str) -> "Node | None":
        if (source, ref) not in self._targets:
            address, _, pointer = ref.partition("#")
            path = ref_path(source, address)
            self._targets[source, ref] = found = _find(self.root(path), unquote(pointer)) if path else None
            if found is None:
                self.unresolved.add(source)
        return self._targets[source, ref]


@dataclass(slots=True, eq=False)
class Node:
    """A value and its place. Indexing never fails: what is absent, or of the wrong type, has the value None."""

    value: Any
    files: Files
    file: str
    path: KeyPath
    holder: int = 0
    """The identity of the mapping or list that holds the value, which YAML aliases of it share."""

    def __getitem__(self, key: str | int) -> "Node":
        value = None
        if isinstance(self.value, dict):
            value = self.value.get(key)
        elif isinstance(self.value, list) and isinstance(key, int) and key < len(self.value):
            value = self.value[key]
        return Node(value, self.files, self.file, (*self.path, key), id(self.value))

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def __bool__(self) -> bool:
        return self.value is not None

    def members(self) -> dict[str, "Node"]:
        return {key: self[key] for key in self.value} if isinstance(self.value, dict) else {}

    def elements(self) -> list["Node"]:
        return [self[index] for index in range(len(self.value))] if isinstance(self.value, list) else []

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def identity(self) -> object:
        return id(self.value) if isinstance(self.value, dict) else (self.holder, self.path[-1:])

    @property
    def ref(self) -> str:
        return self["$ref"].text if "$ref" in self else ""

    @property
    def ref_file(self) -> str | None:
        """The file that this `$ref` points to; None unless it is a `$ref` to somewhere in the repository."""
        return ref_path(self.file, self.ref.partition("#")[0]) if self.ref else None

    def target(self) -> "Node | None":
        return self.files.target(self.file, self.ref)

    def resolved(self) -> "Node":
        """The end of a chain of `$ref`s. The result still has a `ref` if the chain is broken or circular."""
        node, seen = self, set()
        while node.ref and id(node.value) not in seen and (target := node.target()) is not None:
            seen.add(id(node.value))
            node = target
        return node

    def hit(self, title: str, key: str = "") -> Hit:
        return Hit(self.file, self.files.line_of(self.file, self.path), title, key or title, self.files.side)


def _find(root: Node, pointer: str) -> Node | None:
    if pointer and not pointer.startswith("/"):
        return next((node for node in _descendants(root) if node["$anchor"].text == pointer), None)
    node = root
    for escaped in pointer.split("/")[1:]:
        key = escaped.replace("~1", "/").replace("~0", "~")
        node = node[int(key) if isinstance(node.value, list) and key.isdecimal() else key]
    return node or None


def _descendants(node: Node) -> Iterator[Node]:
    yield node
    for child in (*node.members().values(), *node.elements()):
        yield from _descendants(child)


class DeepEquality:
    """Whether two values are equal, along with all that they refer to. Most of a large document is."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, object], bool] = {}

    def __call__(self, old: Node, new: Node) -> bool:
        start = old.identity, new.identity
        came_from: dict[tuple[object, object], Any] = {start: None}
        waiting = [(start, old, new)]
        for key, before, after in waiting:
            if self._known.get(key):
                continue
            targets = None if key in self._known or before.value != after.value else _targets(before, after)
            if targets is None:
                while key is not None:
                    self._known[key], key = False, came_from[key]
                return False
            for first, second in targets:
                if (next_key := (first.identity, second.identity)) not in came_from:
                    came_from[next_key] = key
                    waiting.append((next_key, first, second))
        self._known.update(dict.fromkeys(came_from, True))
        return True


def _targets(old: Node, new: Node) -> list[tuple[Node, Node]] | None:
    """What the `$ref`s in two equal values lead to; None if one leads somewhere on one side only."""
    pairs = []
    for ref in _refs_in(old.value):
        before, after = old.files.target(old.file, ref), new.files.target(new.file, ref)
        if before is not None and after is not None:
            pairs.append((before, after))
        elif before is not after:
            return None
    return pairs


def _refs_in(value: Any) -> set[str]:
    refs, waiting = set(), [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            if isinstance(ref := item.get("$ref"), str):
                refs.add(ref)
            waiting.extend(item.values())
        elif isinstance(item, list):
            waiting.extend(item)
    return refs
