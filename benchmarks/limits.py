"""Gives the whole command an input past each limit, under a memory cap, and reports how it was refused."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pygit2
from pygit2.enums import FileMode

_CAP_BYTES = 512 * 2**20
_MIB = 2**20
_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
_PIPELINE = "".join(f".a{n + 1}: {{s: [!reference [.a{n}, s], !reference [.a{n}, s]]}}\n" for n in range(40))
_HELPERS = "".join(f"def f{n + 1}():\n    f{n}()\n    f{n}()\n" for n in range(40))


def _spec(kind: str) -> str:
    choices = {"allOf": [{"oneOf": [{"required": [f"a{n}"]}, {"type": kind}]} for n in range(40)]}
    answer = {"description": "", "content": {"application/json": {"schema": choices}}}
    return json.dumps({"openapi": "3.0.0", "paths": {"/a": {"get": {"responses": {"200": answer}}}}})


# A name, then the file's path with its text before and after, or a flag with the text of the file that it names.
_CASES: dict[str, Callable[[], tuple[str, str | None, str]]] = {
    "file size": lambda: ("config/a.yaml", None, "a: b\n" * (7 * _MIB)),
    "patch size": lambda: ("--diff", None, "+\n" * (33 * _MIB)),
    "policy size": lambda: ("--config", None, "matrix:\n" + "- a\n" * (7 * _MIB)),
    "policy aliases": lambda: ("--config", None, _ALIASES),
    "diff.json nesting": lambda: ("--diff", None, "[{" + '"a": [{' * 500_000),
    "YAML nesting": lambda: ("config/a.yaml", None, "a: " + "[" * _MIB),
    "YAML aliases": lambda: ("config/a.yaml", None, _ALIASES),
    "JSON nesting": lambda: ("config/a.json", None, "[" * _MIB),
    "TOML nesting": lambda: ("config/a.toml", None, "a = " + "[" * _MIB),
    "Terraform size": lambda: ("main.tf", None, 'variable "a" {}\n' * 70_000),
    "protobuf size": lambda: ("a.proto", "message A {}\n", "message A {}\n" * 100_000),
    "protobuf words": lambda: ("a.proto", "message A {}\n", ";" * 900_000),
    "protobuf name": lambda: ("a.proto", "message A {}\n", f"package {'a.' * 5000}b; message A {{}}\n"),
    "protobuf nesting": lambda: ("a.proto", "message A {}\n", "message A {" * 20_000),
    "protobuf hunks": lambda: (
        "--diff",
        None,
        "--- a/a.proto\n+++ b/a.proto\n@@ -1,0 +1,99999 @@\n" + "+a=1\n" * 99_999,
    ),
    "migration size": lambda: ("migrations/1_a.sql", None, "SELECT 1234567890123456789012345678901;\n" * 110_000),
    "migration steps": lambda: (
        "alembic/versions/1_a.py",
        None,
        f"from alembic import op\ndown_revision = None\ndef f0():\n    pass\n{_HELPERS}def upgrade():\n    f40()\n",
    ),
    "GitLab script items": lambda: (
        ".gitlab-ci.yml",
        None,
        f".a0: {{s: x}}\n{_PIPELINE}a:\n script: !reference [.a40, s]",
    ),
    "OpenAPI alternatives": lambda: ("openapi.json", _spec("object"), _spec("string")),
}


def _arguments(folder: Path, path: str, before: str | None, after: str) -> list[str]:
    repository = pygit2.init_repository(folder / "repository", bare=True)
    author = pygit2.Signature("Limits", "limits@example.invalid")
    parents: list[pygit2.Oid] = []
    for branch, text in (("base", before), ("head", after)):
        index = pygit2.Index()
        if text is not None and not path.startswith("--"):
            index.add(pygit2.IndexEntry(path, repository.create_blob(text.encode()), FileMode.BLOB))
        tree = index.write_tree(repository)
        parents = [repository.create_commit(f"refs/heads/{branch}", author, author, branch, tree, parents)]
    change = [] if path == "--diff" else ["--repo", repository.path, "--base", "base", "--head", "head"]
    if not path.startswith("--"):
        return change
    (folder / "input").write_text(after)
    return [*change, path, str(folder / "input")]


def _measure(name: str, folder: Path) -> None:
    command = [sys.executable, "-m", "releaseguard", "analyze", "--format=json", *_arguments(folder, *_CASES[name]())]
    with (folder / "output").open("w+") as output:
        process = subprocess.Popen(
            command,
            env={"PATH": os.environ["PATH"], "HOME": str(folder)},
            stdout=output,
            stderr=output,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES)),
        )
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        answer = output.read().strip()
    if status == 0:
        report = json.loads(answer)
        reasons = [gap["reason"] for gap in report["unexamined"] if gap["needed"]]
        answer = f"{report['decision']}: {reasons[0] if reasons else report['rationale']}"
    print(f"{name:22}{usage.ru_utime + usage.ru_stime:5.1f} s of CPU{usage.ru_maxrss >> 10:5} MB  {answer}", flush=True)


def main() -> None:
    for name in sys.argv[1:] or _CASES:
        with TemporaryDirectory() as folder:
            _measure(name, Path(folder))


if __name__ == "__main__":
    main()
