"""Test maps, to and from the shelf."""

import os
from collections.abc import Sequence
from pathlib import Path

from agents.selective_test.maps.model import UnusableMap
from agents.selective_test.maps.store import VERSION, map_path, open_map, prune
from releaseguard.errors import ServiceError
from releaseguard.sharing.shelf import Item, Shelf

_KINDS = {"L3": f"test-map-L3-v{VERSION}", "L2": f"test-map-L2-v{VERSION}"}
"""Best first, as selection ranks them."""


def fetch_map(shelf: Shelf, shared: Sequence[Item], folder: Path, nearest_first: Sequence[str]) -> None:
    """Downloads the best map, unless the index has one as good."""
    for level, kind in _KINDS.items():
        items = {item.commit: item for item in shared if item.kind == kind}
        for commit in nearest_first:
            if (path := map_path(folder, commit, level)).exists():
                return
            if commit in items:
                _install(shelf.get(items[commit]), path, commit)
                return


def publish_maps(shelf: Shelf, folder: Path, line: Sequence[str]) -> bool:
    """Those of `line[0]`. False if it has none."""
    paths = {kind: path for level, kind in _KINDS.items() if (path := map_path(folder, line[0], level)).exists()}
    for kind, path in paths.items():
        try:
            with open_map(path) as test_map:
                edited = bool(test_map.header.uncommitted)
        except UnusableMap as problem:
            raise ServiceError(f"{path} {problem}. Record it again.") from None
        # A job may generate code before its tests; on a person's machine, it is their unfinished work.
        if edited and os.environ.get("CI", "").strip().lower() in ("", "false", "0"):
            raise ServiceError("The test map holds uncommitted code. Commit that, and record again.")
        shelf.put(kind, line, path.read_bytes())
    return bool(paths)


def _install(data: bytes, path: Path, commit: str) -> None:
    """Checked first, since an unreadable map in the index would raise a REVIEW on every change."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"test-map-{os.urandom(8).hex()}.draft")
    try:
        draft.write_bytes(data)
        with open_map(draft) as test_map:
            if test_map.header.commit != commit:
                raise UnusableMap("is of another commit")
        draft.replace(path)
    except UnusableMap as problem:
        raise ServiceError(f"The shared test map of {commit[:10]} {problem}. Record it again.") from None
    finally:
        draft.unlink(missing_ok=True)
    prune(path.parent)
