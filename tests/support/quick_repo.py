"""A repository whose first two commits are written in this process. The git program needs eight runs for them."""

import pygit2
import pytest

from tests.support.repo import Repo

_AUTHOR = pygit2.Signature("Test Author", "author@example.invalid")
_COMMITTER = pygit2.Signature("Test Committer", "committer@example.invalid")


class QuickRepo(Repo):
    @classmethod
    def init(cls, path):
        pygit2.init_repository(path, initial_head="main")
        return cls(path)

    def propose(self, base, head):
        repository = pygit2.Repository(self.path)
        is_untouched = repository.head_is_unborn and len(list(self.path.iterdir())) == 1
        if not is_untouched or any(name.endswith((".gitignore", ".gitattributes")) for name in (*base, *head)):
            return super().propose(base, head)
        index, parents = repository.index, []
        for branch, files in (("main", base), ("feature", head)):
            self.write(files)
            for name, content in files.items():
                (index.remove if content is None else index.add)(name)
            tree = index.write_tree()
            parents = [repository.create_commit(f"refs/heads/{branch}", _AUTHOR, _COMMITTER, "change\n", tree, parents)]
        index.write()
        repository.set_head("refs/heads/feature")
        return self


@pytest.fixture
def repo(tmp_path):
    return QuickRepo.init(tmp_path / "repo")
