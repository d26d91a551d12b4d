"""Chunks and vectors in the index. Both are keyed by content, so branches share them and none goes stale."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from agents.ai_reviewer.retrieval.chunks import Document, digest, terms
from agents.ai_reviewer.retrieval.embeddings import Embedder
from agents.evidence.index import Cache, Index

Progress = Callable[[int, int], None]
Item = TypeVar("Item")

KNOWLEDGE = Cache(
    "knowledge",
    1,
    """CREATE TABLE IF NOT EXISTS documents (key TEXT PRIMARY KEY, chunks TEXT);
    CREATE TABLE IF NOT EXISTS chunks (digest TEXT PRIMARY KEY, text TEXT, terms TEXT);
    CREATE TABLE IF NOT EXISTS vectors (model TEXT, digest TEXT, vector BLOB, PRIMARY KEY (model, digest));""",
)
_BATCH = 25


class Entry(NamedTuple):
    digest: str
    source: str
    lines: str
    text: str
    terms: str


def quietly(done: int, total: int) -> None:
    pass


def entries_of(index: Index, documents: Sequence[Document], progress: Progress = quietly) -> list[Entry]:
    """The documents' chunks, reading only what is new. Text that occurs twice is given once, at its first place."""

    def work(db: sqlite3.Connection) -> list[Entry]:
        new = {document.key: document for document in documents if _places(db, document) is None}
        for batch in _batches(db, list(new.values()), progress):
            read = {document.key: document.read() for document in batch}
            rows = [(digest(c.text), c.text, " ".join(terms(c.text))) for chunks in read.values() for c in chunks]
            places = [(key, json.dumps([(digest(c.text), c.lines) for c in chunks])) for key, chunks in read.items()]
            db.executemany("INSERT OR IGNORE INTO chunks VALUES (?, ?, ?)", rows)
            db.executemany("INSERT OR IGNORE INTO documents VALUES (?, ?)", places)
        found: dict[str, Entry] = {}
        for document in documents:
            for name, lines in _places(db, document) or ():
                text, words = db.execute("SELECT text, terms FROM chunks WHERE digest = ?", (name,)).fetchone()
                found.setdefault(name, Entry(name, document.source, lines, text, words))
        return list(found.values())

    return index.use(KNOWLEDGE, work)


def vectors_of(
    index: Index, entries: Sequence[Entry], embedder: Embedder, limit: int | None = None, progress: Progress = quietly
) -> dict[str, bytes]:
    """Each entry's vector by its digest. No more than `limit` new ones are computed, so some may be absent."""

    def work(db: sqlite3.Connection) -> dict[str, bytes]:
        select = "SELECT digest, vector FROM vectors WHERE model = ? AND digest = ?"
        found = dict(row for entry in entries for row in db.execute(select, (embedder.name, entry.digest)))
        for batch in _batches(db, [entry for entry in entries if entry.digest not in found][:limit], progress):
            made = {entry.digest: embedder.embed(entry.text) for entry in batch}
            rows = [(embedder.name, *row) for row in made.items()]
            db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
            found |= made
        return found

    return index.use(KNOWLEDGE, work)


def _places(db: sqlite3.Connection, document: Document) -> list[list[str]] | None:
    row = db.execute("SELECT chunks FROM documents WHERE key = ?", (document.key,)).fetchone()
    return json.loads(row[0]) if row else None


def _batches(db: sqlite3.Connection, items: Sequence[Item], progress: Progress) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), _BATCH):
        yield items[start : start + _BATCH]
        db.commit()
        progress(min(start + _BATCH, len(items)), len(items))
