"""One tree's files, with the searches that JavaScript and Go share."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from agents.evidence import Evidence
from agents.evidence.code.sources import folders_above, join
from agents.evidence.code.words import files_mentioning, searched_content
from agents.evidence.trees import Tree
from arbitration.paths.globs import matches


class Files:
    def __init__(self, evidence: Evidence, tree: Tree) -> None:
        self.evidence, self.tree = evidence, tree

    @cached_property
    def edited(self) -> set[str]:
        """The paths at which the tree differs from the merge base."""
        return {path for path, _ in self.tree.blob_ids.items() ^ self.evidence.base.blob_ids.items()}

    def blob_ids(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: blob for path in paths if (blob := self.tree.id_of(path))}

    def content(self, path: str) -> bytes:
        return searched_content(self.tree, path)

    def mentioning(self, words: Collection[str], paths: Iterable[str]) -> list[str]:
        return files_mentioning(self.tree, words, paths)

    def ignore_patterns(self, path: str) -> Iterator[tuple[str, str]]:
        """Each pattern of a `.gitignore` above the path, with the path as seen from there. The nearest comes last."""
        for folder in reversed(list(folders_above(path))):
            for line in (self.tree.text(join(folder, ".gitignore")) or "").splitlines():
                if (pattern := line.strip()) and not pattern.startswith("#"):
                    yield pattern, path[len(folder) :].lstrip("/")

    def may_be_made(self, paths: Iterable[str]) -> bool:
        """Whether a checkout can have such a file though git does not: it is ignored, or in a submodule or a link."""
        for path in paths:
            places = (place for place in (path, *folders_above(path)) if place and self.tree.id_of(place))
            nearest = next(places, "")
            if path.startswith("..") or (nearest and self.tree.is_link_or_submodule(nearest)):
                return True
            is_ignored = False
            for pattern, inside in self.ignore_patterns(path):
                if matches(re.sub(r"/\*$", "/**", pattern.lstrip("!")), inside):
                    is_ignored = not pattern.startswith("!")
            if is_ignored:
                return True
        return False
