"""Reading a source that is a plain folder on this machine."""

import os
from collections.abc import Iterator
from pathlib import Path

from arbitration.text import decode, is_binary


def files_under(root: Path) -> Iterator[Path]:
    """In a fixed order, without hidden folders or links that lead out."""
    if root.is_file():
        yield root
        return
    os.scandir(root).close()  # A walk would pass over a missing folder in silence.
    real_root = root.resolve()
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        files = (Path(folder, name) for name in sorted(names))
        yield from (file for file in files if file.is_file() and _is_no_outside_link(file, real_root))


def _is_no_outside_link(file: Path, root: Path) -> bool:
    """A mounted ConfigMap is all links, into a folder beside them whose name begins with two dots."""
    return not file.is_symlink() or any(up.parent == root and up.name[:2] == ".." for up in file.resolve().parents)


def read_text(file: Path, max_bytes: int) -> str | None:
    """None if it is too large, binary or unreadable."""
    try:
        data = file.read_bytes() if file.stat().st_size <= max_bytes else None
    except OSError:
        return None
    return None if data is None or is_binary(data) else decode(data)
