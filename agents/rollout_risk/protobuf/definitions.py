"""The definitions on one side of the change, and what a type's name means there."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from agents.evidence.documents import ParseError
from agents.evidence.trees import Tree
from agents.rollout_risk.api_breaks import is_contract_path
from agents.rollout_risk.protobuf.model import Definition, ProtoFile, Side, qualified
from agents.rollout_risk.protobuf.reader import read_proto
from arbitration.paths import extension_of, name_of


class Definitions:
    """Files beyond the changed ones are parsed only when a name leads to them."""

    def __init__(self, tree: Tree, side: Side) -> None:
        self._tree = tree
        self._side = side
        self._files: dict[str, ProtoFile | None] = {}

    def read(self, path: str, text: str) -> ProtoFile:
        """Raises `ParseError`."""
        self._files[path] = None
        self._files[path] = file = read_proto(text, path, self._side)
        return file

    def resolve(self, name: str, user: Definition) -> Definition | None:
        """As protoc does, from the innermost scope outwards. None if the type is defined outside the repository."""
        candidates = possible_names(name, user)
        # Nothing imported can shadow a type that is nested in this file or shares its package.
        own = next((user.file.definitions[each] for each in candidates if each in user.file.definitions), None)
        if own is not None and own.kind in ("message", "enum"):
            return own
        imported = list(self._imported(user.file))
        return next(
            (file.definitions[each] for each in candidates for file in imported if each in file.definitions), None
        )

    def find(self, definition: Definition) -> Definition | None:
        """A definition of the same name anywhere in the repository."""
        outermost = re.compile(rf"\b(message|enum|service)\s+{re.escape(definition.name.partition('.')[0])}\b")
        for path, text in self._texts.items():
            file = self._load(path) if definition.file.package in text and outermost.search(text) else None
            if file and (found := file.definitions.get(definition.full_name)):
                return found
        return None

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self._tree.paths:
            if extension_of(path) == "proto":
                paths.setdefault(name_of(path), []).append(path)
        return paths

    @cached_property
    def _texts(self) -> dict[str, str]:
        paths = (path for paths in self._paths_by_name.values() for path in paths if is_contract_path(path))
        return {path: self._tree.text(path) or "" for path in paths}

    def _imported(self, file: ProtoFile) -> Iterator[ProtoFile]:
        names = [*file.imports, *file.public_imports]
        for name in names:
            # The include roots are not known, so the nearest file whose path ends in the import stands for it.
            paths = [path for path in self._paths_by_name.get(name_of(name), ()) if f"/{path}".endswith(f"/{name}")]
            if paths and (found := self._load(max(paths, key=lambda path: closeness(path, file.path)))):
                yield found
                names.extend(each for each in found.public_imports if each not in names)

    def _load(self, path: str) -> ProtoFile | None:
        if path not in self._files:
            try:
                self.read(path, self._tree.text(path) or "")
            except ParseError:
                # Its types are then compared by name, as those from outside the repository are.
                return None
        return self._files[path]


def possible_names(name: str, user: Definition) -> list[str]:
    if name.startswith("."):
        return [name[1:]]
    scopes = user.full_name.split(".")
    return [qualified(".".join(scopes[:length]), name) for length in range(len(scopes), -1, -1)]


def closeness(path: str, other: str) -> int:
    """How many leading folders two paths share."""
    return len(PurePosixPath(posixpath.commonpath([path, other])).parts)
