"""Test maps, to and from the shelf."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from agents.selective_test.maps.model import UnusableMap
from agents.selective_test.maps.store import VERSION, map_path, open_map, prune
from releaseguard.errors import ServiceError
from releaseguard.variables import in_ci

if TYPE_CHECKING:
    from releaseguard.sharing.shelf import Shelf

_log = logging.getLogger(__name__)
_KINDS = {"L3": f"test-map-L3-v{VERSION}", "L2": f"test-map-L2-v{VERSION}"}
"""Best first, as selection ranks them."""


def fetch_map(shelf: "Shelf", folder: Path, nearest_first: Sequence[str]) -> bool:
    """Downloads the best map that is whole, unless the index has one as good. False if there is none."""
    damage = None
    for level, kind in _KINDS.items():
        items = {item.commit: item for item in shelf.listed(kind, nearest_first)}
        for commit in nearest_first:
            path = map_path(folder, commit, level)
            if commit in items and not path.exists():
                try:
                    _install(shelf.get(items[commit]), path, commit)
                except ServiceError as error:
                    damage = damage or error
            if path.exists():
                if damage:
                    _log.warning("%s The map of %s is used instead.", damage, commit[:10])
                return True
    if damage:
        raise damage
    return False


def publish_maps(shelf: "Shelf", folder: Path, line: Sequence[str]) -> bool:
    """Those of `line[0]`. False if it has none."""
    paths = {kind: path for level, kind in _KINDS.items() if (path := map_path(folder, line[0], level)).exists()}
    for kind, path in paths.items():
        try:
            with open_map(path) as test_map:
                edited = bool(test_map.header.uncommitted)
        except UnusableMap as problem:
            raise ServiceError(f"{path} {problem}. Record it again.") from None
        # A job may generate code before its tests; on a person's machine, it is their unfinished work.
        if edited and not in_ci(os.environ):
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
