"""Recording Python tests, by running the command with the recorder on its path."""

import marshal
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from agents.evidence.code.facts import load_facts
from agents.evidence.code.python_outline.extract import OUTLINES
from agents.evidence.code.python_outline.memoized import memoized_by_file
from agents.evidence.code.python_outline.model import Outline
from agents.selective_test.maps.model import TestMap
from releaseguard.index.recording.run import Recorder, Run
from releaseguard.index.recording.streams import Assembly

_PACKAGE = "_releaseguard_recorder"
_GENERATED_CODE_LINES = 3


def start(run: Run) -> Recorder:
    modules = {path: blob for path, blob in run.evidence.head.blob_ids.items() if path.endswith(".py")}
    outlines, uncommitted = load_facts(run.evidence, OUTLINES, modules), _uncommitted(run)

    def read() -> TestMap:
        assembly = Assembly(outlines)
        for stream in sorted((run.scratch / "output").iterdir()):
            assembly.read(stream)
        return assembly.finish(run.commit, run.suite, uncommitted)

    return Recorder(_install(run.scratch, run.root, outlines), read)


def _uncommitted(run: Run) -> dict[str, str | None]:
    repository, blobs = run.evidence.repository, run.evidence.head.blob_ids
    assert repository is not None
    paths = {path for path in run.edited if path.endswith(".py")}
    return {path: repository[blobs[path]].read_raw().decode("latin-1") if path in blobs else None for path in paths}


def _install(scratch: Path, root: Path, outlines: Mapping[str, Outline]) -> dict[str, str]:
    """Lay out the recorder, and return the variables that make Python and pytest load it."""
    (scratch / _PACKAGE).mkdir()
    for module in Path(__file__).with_name("recorder").glob("*.py"):
        shutil.copyfile(module, scratch / _PACKAGE / module.name)
    shutil.copyfile(scratch / _PACKAGE / "sitecustomize.py", scratch / "sitecustomize.py")
    (scratch / "output").mkdir()
    listed = {
        "root": str(root),
        "modules": list(outlines),
        "keepers": memoized_by_file(outlines),
        "openings": list(map(_openings, outlines.values())),
        "ignored": [".git/", ".pytest_cache/", ".hypothesis/"],
    }
    (scratch / "project").write_bytes(marshal.dumps(listed, 2))
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, (str(scratch), os.environ.get("PYTHONPATH")))),
        "PYTEST_PLUGINS": ",".join(filter(None, (f"{_PACKAGE}.plugin", os.environ.get("PYTEST_PLUGINS")))),
    }


def _openings(outline: Outline) -> list[int]:
    """The lines where the frame of the module, or of a class body, may begin."""
    units = outline["units"]
    first = max(units[0]["start"] if units else 0, _GENERATED_CODE_LINES)
    return [*range(first + 1), *(unit["start"] for unit in units if unit["kind"] == "class")]
