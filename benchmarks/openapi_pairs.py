"""Scores the rollout agent on labelled pairs of OpenAPI documents, each committed as a change to one file."""

import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

import click
import pygit2
from pygit2.enums import FileMode

from agents.evidence import Evidence
from agents.evidence.trees import Tree
from agents.rollout_risk.agent import RolloutRiskAgent
from agents.rollout_risk.openapi.recognise import files_of
from arbitration.findings import AgentResult, Severity
from arbitration.paths import extension_of, folder_of
from arbitration.policy import Policy
from releaseguard.changes.git import git_change
from releaseguard.changes.revisions import find_repository


def judge(base: dict[str, str], head: dict[str, str]) -> AgentResult:
    """Run the agent on a repository of two commits that hold these files."""
    author = pygit2.Signature("Benchmark", "benchmark@example.invalid")
    with tempfile.TemporaryDirectory() as folder:
        repository = pygit2.init_repository(folder, bare=True)
        commits: list[pygit2.Oid] = []
        for files in (base, head):
            index = pygit2.Index()
            for path, text in files.items():
                index.add(pygit2.IndexEntry(path, repository.create_blob(text.encode()), FileMode.BLOB))
            commits.append(repository.create_commit("HEAD", author, author, "", index.write_tree(repository), commits))
        with git_change(Path(folder), str(commits[0]), str(commits[1])) as change:
            return asyncio.run(RolloutRiskAgent().analyze(change, Evidence(change, Policy())))


def as_api(tree: Tree, spec: str, extension: str) -> dict[str, str]:
    """The document under one name, with the files beneath its folder that it refers to."""
    folder = f"{folder_of(spec)}/"
    parts = {f"api/{p.removeprefix(folder)}": tree.text(p) for p in files_of(tree, spec) if p.startswith(folder)}
    del parts[f"api/{spec.removeprefix(folder)}"]
    parts[f"api/openapi.{extension}"] = tree.text(spec)
    return {path: text for path, text in parts.items() if text is not None}


@click.command(help=__doc__)
@click.argument("clone", type=Path)
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@click.option("--verbose", "-v", is_flag=True, help="Print every pair's findings.")
def main(clone: Path, labels: Path, verbose: bool) -> None:
    labelled = json.loads(labels.read_text(encoding="utf-8"))
    tree = Tree(find_repository(clone), labelled["commit"])
    totals: Counter[str] = Counter()
    flagged: Counter[str] = Counter()
    for pair in labelled["pairs"]:
        specs = pair["base"], pair["revision"]
        extension = "json" if {extension_of(spec) for spec in specs} == {"json"} else "yaml"
        result = judge(*(as_api(tree, spec, extension) for spec in specs))
        label = pair["level"] if pair["breaking"] else "safe"
        group = f"{label}, lifecycle" if pair["lifecycle_extensions"] else label
        high = any(finding.severity in (Severity.HIGH, Severity.CRITICAL) for finding in result.findings)
        totals[group] += 1
        flagged[group] += high
        if verbose or result.status != "ok" or (label, high) in (("error", False), ("safe", True)):
            click.echo(f"{group}: {specs[0]} -> {specs[1]} ({result.status})")
            for finding in result.findings:
                click.echo(f"    {finding.severity} {finding.rule}: {finding.title}")
    click.echo("\nPairs with a high or critical finding:")
    for group, total in sorted(totals.items()):
        click.echo(f"{group:20} {flagged[group]:3} of {total:3} ({flagged[group] / total:.1%})")


if __name__ == "__main__":
    main()
