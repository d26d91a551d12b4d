"""The ladder: the best map there is, then the import graph for whatever that map says nothing about."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from agents.evidence import Evidence
from agents.selective_test.maps.model import TestMap, UnusableMap
from agents.selective_test.maps.store import stored_maps
from agents.selective_test.selection import CONFIDENCE, Selection
from arbitration.change import Change, Content, FileStatus
from arbitration.metadata.selective_test import Level
from arbitration.paths import is_prose
from arbitration.text import code, count

_AGE_PENALTY = 0.001
"""The share of confidence that is lost with each commit."""


@dataclass
class Climb:
    selection: Selection
    basis: str
    """Which rung was used and why, as a sentence."""
    tried: list[Level] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    """A sentence for each map that could not be used."""


def climb(change: Change, evidence: Evidence, artifact: Path | None) -> Climb:
    base = change.revisions.base if change.revisions else None
    why_not = "No test map is recorded (see `analyzer record`)"
    unusable: list[str] = []
    if artifact and not artifact.exists():  # As after a miss in a CI cache.
        why_not, artifact = f"There is no coverage file {code(artifact.name)}", None
    if base and (artifact or stored_maps(evidence.index.folder)):
        from agents.selective_test.maps.choose import candidates

        why_not = "No test map could be used"
        for found in candidates(evidence, base, artifact):
            try:
                with found.open() as test_map:
                    if test_map is None:
                        why_not = f"{code(found.name)} does not say which test ran each line"
                    elif found.age is not None:
                        return replace(_with_map(test_map, found.age, change, evidence), unusable=unusable)
                    elif evidence.repository is not None and evidence.repository.is_shallow:
                        why_not = "The test map's commit is beyond this shallow clone (`git fetch --unshallow`)"
                    else:
                        raise UnusableMap("is from a commit that shares no history with this change")
            except UnusableMap as problem:
                unusable.append(f"The test map {code(found.name)} {problem}.")
    basis = f"{why_not}, so tests were chosen by imports and names."
    return Climb(_statically(change, evidence), "" if evidence.patch_only else basis, ["L3", "L2", "L1"], unusable)


def _statically(change: Change, evidence: Evidence) -> Selection:
    from agents.selective_test.static import select_statically

    found = select_statically(change, evidence)
    return Selection("L1", CONFIDENCE["L1"], {*found.required, *found.skippable}, {**found.required}, found.unbounded)


def _with_map(test_map: TestMap, age: int, change: Change, evidence: Evidence) -> Climb:
    from agents.selective_test.impact.carried import Carried
    from agents.selective_test.static.facts import collector_paused
    from agents.selective_test.static.selection import why_any_test

    changed = {file.path for file in change.files}
    changed.update(file.base_path for file in change.files if file.status is FileStatus.RENAMED)
    header, carried = test_map.header, Carried(test_map, evidence)
    with collector_paused():
        if header.level == "L3":
            from agents.selective_test.impact.by_names import select_by_names

            selection = select_by_names(carried, changed)
        else:
            from agents.selective_test.impact.by_lines import LineSelector

            selection = LineSelector(carried, evidence).select(changed)
    selection.confidence *= max(1 - _AGE_PENALTY * age, 0)
    selection.unbounded[:0] = [cause for path in sorted(changed) if (cause := why_any_test(path))]
    selection.unbounded += [
        f"Any test could depend on {code(file.path)}."
        for file in change.files
        if file.content in (Content.SYMLINK, Content.SUBMODULE) and file.path not in selection.foreign
    ]
    tried: list[Level] = ["L3"] if header.level == "L3" else ["L3", "L2"]
    when = f"{count(age, 'commit')} from the base" if age else "the base"
    source = "the map recorded" if header.level == "L3" else "per-test coverage"
    basis = f"Chosen with {source} at {code(header.commit[:10])}, {when}."

    if foreign := {path for path in selection.foreign if header.level == "L2" or not is_prose(path)}:
        files = tuple(file for file in change.files if {file.path, file.base_path} & foreign)
        rest = _statically(replace(change, files=files), evidence)
        selection.required = rest.required | selection.required
        selection.unbounded += rest.unbounded
        if not rest.unbounded and not all(map(is_prose, foreign)):
            selection.level, selection.confidence = "L1", min(selection.confidence, rest.confidence)
            basis = f"The test map says nothing about {code(min(foreign))}, so its tests were chosen by imports."
            tried.append("L1")
    return Climb(selection, basis, tried)
