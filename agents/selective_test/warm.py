"""Work for `analyzer index`, so that selection finds it done."""

from pathlib import Path

from agents.evidence import Evidence
from agents.selective_test.maps.artifacts import read_artifact
from agents.selective_test.maps.model import UnusableMap
from agents.selective_test.maps.store import save, stored_maps
from agents.selective_test.outline.extract import OUTLINES
from agents.selective_test.static.facts import Progress, load_facts


def warm(evidence: Evidence, progress: Progress) -> None:
    """Outlines are of use only beside a map."""
    if stored_maps(evidence.index.folder):
        modules = {path: blob for path, blob in evidence.head.blob_ids.items() if path.endswith(".py")}
        load_facts(evidence, OUTLINES, modules, progress)


def store_artifact(evidence: Evidence, artifact: Path, commit: str) -> None:
    """Keep a coverage file as the map of `commit`. Raises `UnusableMap`."""
    test_map = read_artifact(artifact, commit, evidence.head.paths)
    if test_map is None:
        raise UnusableMap("does not say which test ran each line")
    if evidence.index.folder:
        save(evidence.index.folder, test_map)
