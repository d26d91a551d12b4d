import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.evidence.index import Cache, Index, default_folder

CACHE = Cache("things", 1, "CREATE TABLE IF NOT EXISTS things (name TEXT)")


def add(connection):
    connection.execute("INSERT INTO things VALUES ('x')")
    return connection.execute("SELECT count(*) FROM things").fetchone()[0]


def test_concurrent_writers_lose_nothing_and_versions_are_apart(tmp_path):
    index = Index(tmp_path / "index")
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: index.use(CACHE, add), range(40))) == list(range(1, 41))
    assert index.use(Cache("things", 2, CACHE.schema), add) == 1


def test_a_corrupt_cache_is_rebuilt_with_a_warning(tmp_path, caplog):
    (tmp_path / "things-v1.sqlite").write_bytes(b"rubbish" * 999)
    assert [Index(tmp_path).use(CACHE, add) for _ in range(2)] == [1, 2]
    assert "corrupt" in caplog.text


def test_an_unwritable_folder_falls_back_to_memory(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert Index(tmp_path / "file" / "index").use(CACHE, add) == 1
    assert "RG_INDEX" in caplog.text


def test_a_mistake_in_a_query_is_not_taken_for_corruption(tmp_path):
    with pytest.raises(sqlite3.OperationalError):
        Index(tmp_path).use(CACHE, lambda connection: connection.execute("SELECT nothing"))


def test_worktrees_share_a_folder(repo, tmp_path):
    repo.commit()
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    assert default_folder(str(repo.path / ".git/worktrees/linked")) == repo.path / ".git/releaseguard"
