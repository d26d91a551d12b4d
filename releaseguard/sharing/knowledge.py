"""Retrieval chunks and their vectors, to and from the shelf. They are keyed by content, so copies simply merge."""

import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from agents.ai_reviewer.retrieval.store import KNOWLEDGE
from agents.evidence.index import Index
from releaseguard.errors import ServiceError
from releaseguard.sharing.shelf import Item, Shelf

_KIND = f"{KNOWLEDGE.name}-v{KNOWLEDGE.version}"
_TABLES = {"documents": "?, ?", "chunks": "?, ?, ?", "vectors": "?, ?, ?"}


def fetch_knowledge(shelf: Shelf, shared: Sequence[Item], index: Index) -> None:
    """`shared` is newest first."""
    if item := next((item for item in shared if item.kind == _KIND), None):
        index.use(KNOWLEDGE, partial(_merge, shelf, item))


def publish_knowledge(shelf: Shelf, index: Index, line: Sequence[str]) -> bool:
    """False if there is none."""
    if data := index.use(KNOWLEDGE, _export):
        shelf.put(_KIND, line, data)
    return bool(data)


def _merge(shelf: Shelf, item: Item, local: sqlite3.Connection) -> None:
    # Noted in the same file, so that a rebuilt cache fetches again.
    local.execute("CREATE TABLE IF NOT EXISTS fetched (digest TEXT PRIMARY KEY)")
    if local.execute("SELECT 1 FROM fetched WHERE digest = ?", (item.digest,)).fetchone():
        return
    with closing(sqlite3.connect(":memory:")) as theirs:
        try:
            theirs.deserialize(zlib.decompress(shelf.get(item)))
            rows = {table: theirs.execute(f"SELECT * FROM {table}").fetchall() for table in _TABLES}
        except (zlib.error, sqlite3.Error):
            raise ServiceError(f"The shared chunks of {item.commit[:10]} are damaged. Publish them again.") from None
    for table, marks in _TABLES.items():
        local.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", rows[table])
    local.execute("INSERT OR IGNORE INTO fetched VALUES (?)", (item.digest,))


def _export(local: sqlite3.Connection) -> bytes | None:
    return zlib.compress(local.serialize()) if local.execute("SELECT 1 FROM chunks LIMIT 1").fetchone() else None
