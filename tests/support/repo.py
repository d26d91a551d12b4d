"""Real repositories, made by the git program."""

import os
import subprocess
from pathlib import Path


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def init(cls, path):
        path.mkdir(parents=True)
        repo = cls(path)
        repo.git("init", "-q", "-b", "main", "--template=")
        return repo

    def git(self, *arguments, env=None, check=True):
        done = subprocess.run(
            ["git", *map(str, arguments)], cwd=self.path, capture_output=True, env=os.environ | (env or {})
        )
        assert not check or done.returncode == 0, done.stderr.decode()
        return done.stdout

    def sha(self, revision="HEAD"):
        return self.git("rev-parse", revision).decode().strip()

    def write(self, files):
        """Text, bytes, or None to delete."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files=None, message="change", author="Test Author <author@example.invalid>", date=None):
        self.write(files or {})
        self.git("add", "-A")
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date} if date else {}
        self.git("commit", "-q", "--allow-empty", "-m", message, f"--author={author}", env=dates)
        return self.sha()

    def propose(self, base, head):
        """Commit `base` to main, then `head` to a branch named feature, which stays checked out."""
        self.commit(base)
        self.git("checkout", "-q", "-b", "feature")
        self.commit(head)
        return self
