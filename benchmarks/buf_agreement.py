"""Compares the protobuf rules with `buf breaking` (WIRE_JSON, and removed services and RPCs) on buf's own test data."""

import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import click

from agents.evidence.trees import Tree
from arbitration.findings import Severity
from benchmarks.openapi_pairs import judge
from releaseguard.changes.revisions import find_repository

DATA = "private/bufpkg/bufcheck/testdata/breaking"
CONFIG = json.dumps({"version": "v1", "breaking": {"use": ["WIRE_JSON", "PACKAGE_SERVICE_NO_DELETE", "RPC_NO_DELETE"]}})


def protos(tree: Tree, folder: str) -> dict[str, str]:
    paths = (path for path in tree.paths if path.startswith(f"{folder}/") and path.endswith(".proto"))
    return {path.removeprefix(f"{folder}/"): tree.text(path) or "" for path in paths}


def ask_buf(buf: str, base: dict[str, str], head: dict[str, str]) -> list[dict[str, str]] | None:
    """None if buf cannot compile the two versions."""
    with tempfile.TemporaryDirectory() as folder:
        for side, files in (("base", base), ("head", head)):
            for name, text in files.items():
                path = Path(folder, side, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
        command = [buf, "breaking", "head", "--against", "base", "--config", CONFIG, "--error-format", "json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    annotations = [json.loads(line) for line in done.stdout.splitlines()]
    return None if done.returncode not in (0, 100) or any(a["type"] == "COMPILE" for a in annotations) else annotations


@click.command(help=__doc__)
@click.argument("clone", type=Path)
@click.option("--buf", default="buf", show_default=True, help="The buf program.")
def main(clone: Path, buf: str) -> None:
    repository = find_repository(clone)
    tree = Tree(repository, str(repository.head.target))
    names = sorted({path.split("/")[6] for path in tree.paths if path.startswith(f"{DATA}/current/")})
    outcomes: Counter[str] = Counter()
    for name in names:
        versions = [protos(tree, f"{DATA}/{side}/{name}") for side in ("previous", "current")]
        for direction, (base, head) in (("forwards", versions), ("backwards", versions[::-1])):
            annotations = ask_buf(buf, base, head)
            if annotations is None:
                outcomes["buf cannot compile"] += 1
                continue
            result = judge(base, head)
            severities = {finding.severity for finding in result.findings}
            ours = "high" if Severity.HIGH in severities else "medium" if severities else "nothing"
            outcome = f"buf: {'breaking' if annotations else 'clean'}, ours: {ours}"
            outcomes[outcome if result.status == "ok" else f"{outcome} ({result.status})"] += 1
            if bool(annotations) != (ours == "high") or result.status != "ok":
                checks = sorted({each["type"] for each in annotations})
                titles = [each.title for each in result.findings if each.severity is Severity.HIGH]
                click.echo(f"{name} {direction}: {outcome} {checks or titles[:3]} {result.unexamined[:1] or ''}")
    for outcome, number in sorted(outcomes.items()):
        click.echo(f"{number:4} {outcome}")


if __name__ == "__main__":
    main()
