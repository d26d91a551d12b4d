"""Recall of retrieval on a project whose commits name what they repair, as `Fixes: SHA` does.

A query is a commit that blames an earlier fix, and the answer is that fix. Of the message, only the subject is used,
without ids and quotations. Reverts are left out, since they repeat their answer.
"""

import argparse
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from agents.ai_reviewer.retrieval.embeddings import Embedder, load_model
from agents.ai_reviewer.retrieval.fixes import LOOKBACK_DAYS, fixes_of
from agents.ai_reviewer.retrieval.ranking import by_keywords, by_meaning, fuse
from agents.ai_reviewer.retrieval.search import MAX_FIXES, query_of, retrieve
from agents.ai_reviewer.retrieval.store import Entry, entries_of, vectors_of
from agents.evidence import Evidence
from agents.evidence.history import Commit, History
from arbitration.policy import Policy
from releaseguard.changes.git import git_change

_GIVEAWAY = re.compile(r'\b[0-9a-f]{7,40}\b|#\d+|".*"')


def _pairs(clone: Path, index: Path) -> Iterator[tuple[Commit, set[str]]]:
    """Newest first: a commit, and the fixes that it blames."""
    with git_change(clone, "HEAD", "HEAD") as change:
        commits = History.of(Evidence(change, Policy(), index)).window(3 * LOOKBACK_DAYS).commits
    fixes = {commit.sha[:7]: commit for commit in commits if commit.is_fix or commit.is_revert}
    for commit in commits:
        blamed = (fixes[name[:7]] for name in commit.blames if name[:7] in fixes)
        answers = {f"commit {fix.sha[:10]}" for fix in blamed if commit.time - fix.time < LOOKBACK_DAYS * 86_400}
        if answers and not commit.is_revert:
            yield commit, answers


def _rankings(entries: list[Entry], query: str, evidence: Evidence, model: Embedder | None) -> dict[str, list[Entry]]:
    rankings = {"newest first": list({entry.source: entry for entry in entries}.values())}
    rankings["BM25"] = by_keywords(entries, query)
    if model:
        rankings["vectors"] = by_meaning(entries, vectors_of(evidence.index, entries, model), model.embed(query))
        rankings["both"] = fuse(rankings["BM25"], rankings["vectors"])
    return rankings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--index", type=Path, required=True, help="A scratch folder.")
    parser.add_argument("--model", type=Path, help="The embedding model's folder.")
    parser.add_argument("--last", type=int, default=100, help="How many queries.")
    given = parser.parse_args()
    model = load_model(given.model) if given.model else None
    ranks: dict[str, list[int | None]] = defaultdict(list)
    sizes, seconds = [], []
    for commit, answers in islice(_pairs(given.clone, given.index), given.last):
        with git_change(given.clone, f"{commit.sha}^", commit.sha) as change:
            evidence = Evidence(change, Policy(), given.index)
            fixes = fixes_of(History.of(evidence), [file.base_path for file in change.files], ())[:MAX_FIXES]
            entries = entries_of(evidence.index, [part for fix in fixes for part in fix])
            query = query_of(_GIVEAWAY.sub("", commit.subject), change.files)
            for method, found in _rankings(entries, query, evidence, model).items():
                ranks[method].append(next((n for n, entry in enumerate(found, 1) if entry.source in answers), None))
            sizes.append(len(fixes))
            started = time.process_time()
            retrieve(change, Evidence(change, Policy(), given.index))
            seconds.append(time.process_time() - started)
    if not sizes:
        raise SystemExit("No commit there names an earlier fix as the cause of a bug.")
    crowded = [size > 10 for size in sizes]
    print(f"{len(sizes)} queries; a median of {statistics.median(sizes):g} candidates, over ten for {sum(crowded)}")
    print(f"The answer is a candidate for {sum(rank is not None for rank in ranks['newest first'])}")
    for method, found_at in ranks.items():
        recall = [
            f"@{k} {statistics.mean(rank is not None and rank <= k for rank in found_at):.2f}" for k in (1, 5, 10)
        ]
        hard = sum(rank is not None and rank <= 10 for rank, many in zip(found_at, crowded, strict=True) if many)
        print(f"{method:13} recall {'  '.join(recall)}  @10 with over ten candidates: {hard} of {sum(crowded)}")
    print(f"A warm keyword retrieval: median {statistics.median(seconds):.2f} s of CPU, most {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
