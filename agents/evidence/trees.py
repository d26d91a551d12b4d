"""Reading files from git trees. Nothing here touches the working tree or follows a link."""

from collections.abc import Collection, Iterator
from functools import cached_property

import pygit2
from pygit2.enums import DiffOption, FileMode, Option

from arbitration.change import Hunk
from arbitration.paths import name_of
from arbitration.text import NUL_ADVICE, decode, is_binary

MAX_FILE_BYTES = 32 * 1024 * 1024
_ABOVE_BUILT_IN_BACKENDS = 1000
_MAX_LISTINGS = 30_000
_MAX_KEPT_BYTES = 40 * 1024 * 1024
_FILE_MODES = (FileMode.BLOB, FileMode.BLOB_EXECUTABLE)

_Listing = tuple[tuple[str, "_Listing | None"], ...]
"""The wanted files of a folder (with None), and its folders that hold any."""
_listings: dict[tuple[bytes, tuple[str, ...]], _Listing] = {}
"""By the folder's id, which stands for its content in any repository."""


class _Contents(dict[tuple[str, bytes], bytes]):
    """The files last read, by repository and id. Several detectors, and the next change, search the same ones."""

    size = 0

    def keep(self, key: tuple[str, bytes], data: bytes) -> None:
        if self.size + len(data) > _MAX_KEPT_BYTES:
            self.clear()
            self.size = 0
        self[key] = data
        self.size += len(data)


_contents = _Contents()


def open_repository(git_dir: str, snapshot_dir: str | None = None) -> pygit2.Repository:
    """Open a repository. With `snapshot_dir`, new objects are written there and the repository is left as it is."""
    # CI containers often run as another user than the checkout's owner. Git refuses that because hooks and
    # config can run programs; libgit2 runs none.
    pygit2.option(Option.SET_OWNER_VALIDATION, False)
    # Hashing each object again costs more than reading it. `git diff` does not, and zlib's checksum still holds.
    pygit2.option(Option.ENABLE_STRICT_HASH_VERIFICATION, False)
    repository = pygit2.Repository(git_dir)
    if snapshot_dir:
        repository.odb.add_backend(pygit2.OdbBackendLoose(snapshot_dir, 1, False), _ABOVE_BUILT_IN_BACKENDS)
    return repository


def hunks_between(before: bytes, after: bytes) -> tuple[Hunk, ...]:
    # From bytes, not from the repository: a change must not be able to hide its lines with `.gitattributes`.
    patch = pygit2.Patch.create_from(before, after, flag=DiffOption.FORCE_TEXT)
    return tuple(
        Hunk(
            hunk.old_start,
            hunk.new_start,
            tuple(line.origin + line.content.rstrip("\r\n") for line in hunk.lines if line.origin in " +-"),
            hunk.header.split("@@", 2)[2].strip(),
        )
        for hunk in patch.hunks
    )


class Tree:
    """The regular files of a commit or tree; empty when there is none."""

    def __init__(self, repository: pygit2.Repository | None, object_id: str | None) -> None:
        self._repository = repository
        self._git_dir = repository.path if repository is not None else ""
        self._root = repository[object_id].peel(pygit2.Tree) if repository is not None and object_id else None
        self._folders: dict[str, pygit2.Object | None] = {"": self._root}

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(self.blob_ids)

    @cached_property
    def blob_ids(self) -> dict[str, str]:
        """The id of each path's content."""
        return _walk(self._root, "", {}) if self._root is not None else {}

    def paths_ending(self, suffixes: tuple[str, ...]) -> list[str]:
        """Suffixes are lower case and match any case. A reused worker reads only folders that it has not seen."""
        if len(_listings) > _MAX_LISTINGS:
            _listings.clear()
        return list(_flatten(_listing(self._root, suffixes), "")) if self._root is not None else []

    def __contains__(self, path: str) -> bool:
        return isinstance(self._entry(path), pygit2.Blob)

    def files_in(self, folder: str) -> list[str]:
        """The paths directly inside a folder; the root is the empty string."""
        tree = self._entry(folder) if folder else self._root
        if not isinstance(tree, pygit2.Tree):
            return []
        return [f"{folder}/{entry.name}" if folder else str(entry.name) for entry in tree if _is_file(entry)]

    def id_of(self, path: str) -> str | None:
        entry = self._entry(path)
        return None if entry is None else str(entry.id)

    def names_in(self, folder: str) -> list[str]:
        """The names of all that is directly inside a folder, links and folders too."""
        tree = self._entry(folder) if folder else self._root
        return [str(entry.name) for entry in tree] if isinstance(tree, pygit2.Tree) else []

    def is_link_or_submodule(self, path: str) -> bool:
        entry = self._entry(path)
        return entry is not None and entry.filemode in (FileMode.LINK, FileMode.COMMIT)

    def size(self, path: str) -> int | None:
        """None if there is no such file, or a partial clone lacks its content."""
        entry = self._entry(path)
        if entry is None or self._repository is None or not _is_file(entry):
            return None
        try:
            return self._repository.odb.read_header(entry.id)[1]
        except KeyError:
            return None

    def content(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes | None:
        """None if the file is absent or has over `limit` bytes."""
        entry = self._entry(path)
        if not isinstance(entry, pygit2.Blob) or not _is_file(entry):
            return None
        key = (self._git_dir, entry.id.raw)
        if (data := _contents.get(key)) is None:
            if (size := self.size(path)) is None or size > limit:
                return None
            _contents.keep(key, data := entry.data)
        return data if len(data) <= limit else None

    def text(self, path: str) -> str | None:
        """None if the file is absent, binary or over `MAX_FILE_BYTES`."""
        data = self.content(path)
        return None if data is None or is_binary(data) else decode(data)

    def why_no_text(self, path: str) -> str:
        """For a path of which `text` gave None, as a clause."""
        if (size := self.size(path)) is None:
            return "it is not a regular file, or this clone has not fetched it"
        return f"it is over {MAX_FILE_BYTES >> 20} MiB" if size > MAX_FILE_BYTES else NUL_ADVICE

    def namesakes(self, folder: str, names: Collection[str]) -> list[str]:
        """The files in a folder that have one of these lower-case names, in any case."""
        return [path for path in self.files_in(folder) if name_of(path).lower() in names]

    def _entry(self, path: str) -> pygit2.Object | None:
        # Asked for a whole path, libgit2 would parse each large folder on it again.
        folder, _, name = path.rpartition("/")
        try:
            if folder not in self._folders:
                self._folders[folder] = self._root[folder] if self._root is not None else None
            tree = self._folders[folder]
            return tree[name] if isinstance(tree, pygit2.Tree) and not path.startswith("/") else None
        except (KeyError, ValueError):
            return None


def _is_file(entry: pygit2.Object) -> bool:
    return entry.filemode in _FILE_MODES


def _walk(tree: pygit2.Tree, prefix: str, found: dict[str, str]) -> dict[str, str]:
    for entry in tree:
        if isinstance(entry, pygit2.Tree):
            _walk(entry, f"{prefix}{entry.name}/", found)
        elif _is_file(entry):
            found[f"{prefix}{entry.name}"] = str(entry.id)
    return found


def _listing(tree: pygit2.Tree, suffixes: tuple[str, ...]) -> _Listing:
    key = (tree.id.raw, suffixes)
    if key not in _listings:
        found: list[tuple[str, _Listing | None]] = []
        for entry in tree:
            if isinstance(entry, pygit2.Tree):
                if inner := _listing(entry, suffixes):
                    found.append((str(entry.name), inner))
            elif str(entry.name).lower().endswith(suffixes) and _is_file(entry):
                found.append((str(entry.name), None))
        _listings[key] = tuple(found)
    return _listings[key]


def _flatten(listing: _Listing, prefix: str) -> Iterator[str]:
    for name, inner in listing:
        yield from _flatten(inner, f"{prefix}{name}/") if inner else (f"{prefix}{name}",)
