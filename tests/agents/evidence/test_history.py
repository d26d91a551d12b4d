import shutil
from itertools import islice

import pytest

from agents.evidence import Evidence
from agents.evidence.history import History, HistoryUnavailable, Person, messages, queries, store, warm
from arbitration.policy import Policy
from releaseguard.changes.git import git_change
from tests.support.repo import Repo

BODY = "".join(f"line {number}\n" for number in range(20))


def evidence_at(repo, base="HEAD", head=None, folder=None):
    store.store_for.cache_clear()
    with git_change(repo.path, base, head or base) as change:
        return Evidence(change, Policy(), folder)


def history_at(repo, base="HEAD", head=None, folder=None):
    return History.of(evidence_at(repo, base, head, folder))


def subjects(history, path, days=365):
    return [commit.subject for commit in history.file_commits([path], days)[path]]


def named(repo, base="HEAD"):
    return {sha: outcome for _, found in history_at(repo, base).outcomes() for sha, outcome in found.items()}


def lose(repo, revision):
    sha = repo.sha(revision)
    (repo.path / ".git/objects" / sha[:2] / sha[2:]).unlink()


def merge(repo, branch, commits, message="Merge"):
    repo.git("checkout", "-q", "-b", branch)
    shas = [repo.commit(files, subject) for files, subject in commits]
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", message, branch)
    return shas


def test_days_count_back_from_the_base_and_a_wrong_clock_hides_nothing(repo):
    for number, day in enumerate(["2020-01-01", "2021-05-01", "1990-01-01", "2021-06-01"]):
        base = repo.commit({"a.py": str(number)}, day, date=f"{day}T00:00:00Z")
    repo.commit({"a.py": "x"}, "future", date="2021-06-02T00:00:00Z")
    assert subjects(history_at(repo, base), "a.py") == ["2021-06-01", "2021-05-01"]
    assert subjects(history_at(repo, base), "a.py", 30) == ["2021-06-01"]


def test_a_file_is_followed_through_an_edited_rename_but_not_into_its_old_names_reuse(repo):
    repo.commit({"old.py": BODY}, "create")
    repo.commit({"old.py": None, "new é.py": BODY + "more\n"}, "move")
    repo.commit({"old.py": "unrelated"}, "reuse")
    assert subjects(history_at(repo), "new é.py") == ["move", "create"]


def test_a_merge_brings_its_commits_once_and_dates_them_by_their_arrival(repo):
    repo.commit({"a.py": "0"}, "root", date="2020-01-01T00:00:00Z")
    repo.git("checkout", "-q", "-b", "side")
    repo.commit({"a.py": "1"}, "slow review", date="2020-01-02T00:00:00Z")
    repo.git("checkout", "-q", "main")
    repo.commit({"b.py": "0"}, "meanwhile")
    repo.git("checkout", "-q", "side")
    repo.git("merge", "-q", "-m", "catch up", "main")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    assert [commit.subject for commit in history_at(repo).window(30).commits] == ["slow review", "meanwhile"]


def test_answers_do_not_depend_on_what_is_cached(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(queries, "MAX_COMMITS", 5)
    monkeypatch.setattr(store, "_BATCH", 2)
    monkeypatch.setattr(store, "_MAX_REMEMBERED", 3)
    repo.commit({"a.py": "0"})
    for number in range(3):
        merge(repo, f"b{number}", [({"a.py": f"{number}{part}"}, f"fix {number}{part}") for part in "xy"])
        repo.commit({"b.py": str(number)})
    for number, base in enumerate(["HEAD~3", "HEAD", "b1", "HEAD~5", "HEAD~1"]):
        cold = history_at(repo, base, folder=tmp_path / f"cold{number}").window(365)
        assert history_at(repo, base, folder=tmp_path / "shared").window(365) == cold
        assert 0 < len(cold.commits) <= 5


def test_rewritten_commits_vanish_from_a_warm_index(repo):
    repo.commit({"a.py": "0"}, "root")
    repo.commit({"a.py": "1"}, "dropped")
    warm(evidence_at(repo), lambda done, total: None)
    repo.git("commit", "-q", "--amend", "-m", "kept")
    assert subjects(history_at(repo), "a.py") == ["kept", "root"]


def test_a_warmed_index_needs_no_git_program(repo, monkeypatch):
    repo.commit({"a.py": "0"}, "root")
    steps = []
    warm(evidence_at(repo), lambda done, total: steps.append((done, total)))
    warm(evidence_at(repo), lambda done, total: pytest.fail("nothing is new"))
    assert steps[-1] == (1, 1)
    monkeypatch.setenv("PATH", "")
    assert subjects(history_at(repo), "a.py") == ["root"]
    shutil.rmtree(repo.path / ".git/releaseguard")
    with pytest.raises(HistoryUnavailable, match="not installed"):
        history_at(repo).window(1)


def test_missing_contents_are_not_needed_but_a_missing_tree_in_the_window_is_reported(repo):
    repo.commit({"a.py": "lost"}, date="2010-01-01T00:00:00Z")
    for number in range(12):
        repo.commit({"a.py": BODY + str(number)}, date="2011-01-01T00:00:00Z")
    repo.commit({"a.py": None, "b.py": BODY}, "move")
    lose(repo, "HEAD~1:a.py")
    lose(repo, "HEAD~13^{tree}")
    assert subjects(history_at(repo), "b.py") == ["move"]
    with pytest.raises(HistoryUnavailable, match="could not read"):
        history_at(repo).window(36_500)


def test_a_shallow_clone_has_no_history_even_with_a_full_index(repo, tmp_path):
    repo.commit({"a.py": "0"})
    repo.commit({"a.py": "1"})
    history_at(repo, folder=tmp_path / "index").window(365)
    repo.git("clone", "-q", "--depth=1", f"file://{repo.path}", tmp_path / "shallow")
    with pytest.raises(HistoryUnavailable, match="shallow"):
        history_at(Repo(tmp_path / "shallow"), folder=tmp_path / "index").window(365)


def test_warming_without_history_says_why(repo):
    repo.commit({"a.py": "0"})
    (repo.path / ".git/shallow").write_text(f"{repo.sha()}\n")
    with pytest.raises(HistoryUnavailable, match="--unshallow"):
        warm(evidence_at(repo), lambda done, total: pytest.fail("nothing can be added"))


def test_co_change_ignores_sweeps_deleted_partners_and_files_in_the_change(repo):
    for number in range(3):
        repo.commit(dict.fromkeys(["a.py", "b.py", "c.py", "gone.py"], str(number)))
    repo.commit({"a.py": "alone"})
    repo.commit({"gone.py": None})
    repo.commit(dict.fromkeys(["a.py", *(f"f{number}" for number in range(40))], "sweep"))
    pairs = history_at(repo).co_changes({"a.py", "c.py"}, 365)
    assert [(pair.path, pair.partner, pair.ratio) for pair in pairs] == [("c.py", "b.py", 1), ("a.py", "b.py", 0.75)]


def test_the_changes_authors_include_co_authors_under_the_targets_mailmap(repo):
    repo.commit({".mailmap": "Ada <ada@x.invalid> <old@x.invalid>\n"})
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({".mailmap": ""}, "work\n\nCo-authored-by: A. <old@x.invalid>", author="Bo <bo@x.invalid>")
    expected = {Person("Ada", "ada@x.invalid"), Person("Bo", "bo@x.invalid")}
    assert history_at(repo, "main", "feature").change_authors() == expected


def test_the_mailmap_is_read_as_git_reads_it(repo):
    lines = ["# A <a@x>", "Ada <A@X> # note", "<ada@x> <a@x>", "Bo <bo@x> Old Bo <b@x>", "<c@x> <>", "junk", "D <>"]
    repo.commit({".mailmap": "\r\n".join(lines)})
    history = history_at(repo)
    for person in (Person("a", "a@x"), Person("OLD bo", "b@x"), Person("Other", "b@x"), Person("C", "")):
        expected = repo.git("check-mailmap", "{} <{}>".format(*person)).decode().strip()
        assert "{} <{}>".format(*history.identify(person)) == expected


def test_causes_are_found_in_every_workflow_and_only_once_they_are_named(repo):
    repo.commit({"a.py": "0"})
    squashed = repo.commit({"a.py": "1"}, "Add a cache (#12)")
    bad, innocent = merge(repo, "one", [({"a.py": "2"}, "bad"), ({"a.py": "3"}, "innocent")])
    merged = repo.sha()
    rebased = [repo.commit({"a.py": n}, f"{n}\n\nPart-of: <https://x.invalid/p/-/merge_requests/7>") for n in "45"]
    namesake = repo.commit({"a.py": "6"}, "Tune the pool")
    rewritten = repo.commit({"a.py": "7"}, "Tune the pool")
    before = repo.sha()
    repo.commit({"a.py": "8"}, f"Repair\n\nFixes: {bad[:9]}\nThis was broken by #12. A regression from !7.")
    repo.commit({"a.py": "9"}, f'Revert "Tune the pool"\n\nThis reverts commit {"a" * 40}.')
    repo.commit({"tests/test_a.py": "0"}, f"Only tests\n\nFixes: {innocent}")
    found = named(repo)
    assert set(found) == {squashed, bad, merged, *rebased, rewritten} and namesake not in found
    assert found[rewritten].reverted and not found[bad].reverted
    assert named(repo, before) == {}


def test_a_fix_within_the_same_merge_blames_nothing(repo):
    repo.commit({"a.py": "0"})
    repo.git("checkout", "-q", "-b", "side")
    slip = repo.commit({"a.py": "1"})
    repo.commit({"a.py": "2"}, f"Oops\n\nFixes: {slip}")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    assert named(repo) == {}
    assert [len(landing.commits) for landing in islice(history_at(repo).landings(), 2)] == [2, 1]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('Fixes: abc1234 ("net: Add a\n pool.")', ['abc1234\n"net: Add a pool']),
        ("This fixes a regression introduced in commit abc1234.", ["abc1234"]),
        ("Regression in https://x.invalid/o/r/pull/5", ["#5"]),
        ("Commit abc1234 accidentally broke paging", ["abc1234"]),
        ("#31 introduced a subtle bug", ["#31"]),
        ("Fixes: #12", []),
        ("Fixes: 1234567", []),
        ("Follow-up to abc1234", []),
        ("Use the helper introduced in abc1234", []),
    ],
)
def test_wording_that_names_a_cause(message, expected):
    assert list(messages.blames(f"subject\n\n{message}")) == expected
