import json
import re

from agents.ownership.agent import OwnershipAgent
from releaseguard.changes.git import git_change
from tests.support.analysis import on_patch, on_repo, run_agent
from tests.support.repo import Repo

AGENT = OwnershipAgent()


def names(result):
    return sorted(person["name"] for person in result.metadata["suggested_reviewers"])


def test_github_owners_come_from_the_target_branch(repo):
    codeowners = "\ufeff* @all\r\n*.py @org/py # why\r\n/vendor/\r\nmy\\ dir/ @space\r\n*.md not-an-owner\r\n"
    repo.propose({}, {"a.py": "1", "vendor/b.py": "2", "my dir/c": "3", "d.md": "4", "CODEOWNERS": "* @me\n"})
    repo.git("checkout", "-q", "main")
    repo.commit({".github/CODEOWNERS": codeowners})
    repo.git("checkout", "-q", "feature")
    assert on_repo(AGENT, repo).metadata["owners"] == {
        "CODEOWNERS": ["@all"],
        "a.py": ["@org/py"],
        "d.md": ["@all"],
        "my dir/c": ["@space"],
        "vendor/b.py": [],
    }


def test_gitlab_sections_add_up(repo):
    codeowners = "[A] @a\n*.py\n!gen.py\n\n^[B][2]\n*.py @b\nlib/x.rb @deep\n"
    repo.propose({".gitlab/CODEOWNERS": codeowners}, {"a.py": "1", "gen.py": "2", "s/lib/x.rb": "3"})
    assert on_repo(AGENT, repo).metadata["owners"] == {"a.py": ["@a", "@b"], "gen.py": ["@b"], "s/lib/x.rb": ["@deep"]}


def test_recent_authors_leave_out_the_author_bots_the_past_and_other_files(repo):
    repo.commit({"src/a.py": "0", ".mailmap": "Ada <ada@x.invalid> <old@x.invalid>\n"}, date="2020-01-01T00:00:00Z",
                author="Long Ago <ago@x.invalid>")  # fmt: skip
    people = ["Ada <ada@x.invalid>", "A. <old@x.invalid>", "Bo <bo@x.invalid>", "renovate[bot] <r@x.invalid>"]
    for number, author in enumerate([*people, "Test Author <other@x.invalid>"], 1):
        repo.commit({"src/a.py": str(number)}, author=author, date=f"2022-01-0{number}T00:00:00Z")
    repo.commit({"b.py": "x"}, author="Elsewhere <e@x.invalid>", date="2022-02-01T00:00:00Z")
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({"src/a.py": "new", ".mailmap": "Forged <bo@x.invalid>\n"})

    with git_change(repo.path, "main", "HEAD") as change:
        result = run_agent(AGENT, change)
    assert names(result) == ["Ada", "Bo"]
    assert "2 commits to `src/a.py`" in json.dumps(result.metadata)
    assert not re.search(r"score|rank|kind|x\.invalid", json.dumps(result.metadata))
    assert on_repo(AGENT, repo).metadata == result.metadata


def test_no_history_is_skipped_not_failed(repo, tmp_path):
    repo.commit({"a.py": "0"})
    repo.propose({"a.py": "1"}, {"a.py": "2"})
    assert on_patch(AGENT, repo).status == "skipped"
    repo.git("clone", "-q", "--depth=1", "-b", "main", f"file://{repo.path}", tmp_path / "shallow")
    shallow = Repo(tmp_path / "shallow")
    shallow.git("checkout", "-q", "-b", "work")
    shallow.commit({"a.py": "3"})
    result = on_repo(AGENT, shallow)
    assert result.status == "skipped" and "shallow" in result.summary
