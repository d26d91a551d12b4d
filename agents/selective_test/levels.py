"""Selects tests with the best map of each suite, and with the import graph for whatever the maps do not cover."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pygit2

from agents.evidence import Evidence
from agents.evidence.trees import Tree
from agents.selective_test.maps.model import Header, TestMap, UnusableMap
from agents.selective_test.maps.store import stored_maps
from agents.selective_test.selection import CONFIDENCE, UNSEEN, Selection
from agents.selective_test.suites import adds_a_test, is_placed, joined, language_of, places_of, unseen_tests
from arbitration.change import Change, Content, FileStatus
from arbitration.metadata.selective_test import Level
from arbitration.paths import is_code, is_prose
from arbitration.text import code, count

_AGE_PENALTY = 0.001
"""The share of confidence that is lost with each commit."""


@dataclass
class LevelChoice:
    selection: Selection
    basis: str
    """Which level was used and why, as a sentence."""
    tried: list[Level] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    """A sentence for each map that could not be used."""


@dataclass(frozen=True)
class _Used:
    """A map, and what it selects."""

    header: Header
    paths: frozenset[str]
    age: int
    rank: tuple[int, int | None]
    suite: tuple[str, ...]
    selection: Selection


def select_tests(change: Change, evidence: Evidence, artifact: Path | None) -> LevelChoice:
    base = change.revisions.base if change.revisions else None
    why_not = "No test map is recorded (see `analyzer record`)"
    unusable: list[str] = []
    if artifact and not artifact.exists():  # As after a miss in a CI cache.
        why_not, artifact = f"There is no coverage file {code(artifact.name)}", None
    if base and (artifact or stored_maps(evidence.index.folder)):
        from agents.selective_test.maps.choose import candidates

        why_not = "No test map could be used"
        changed = {file.path for file in change.files}
        changed.update(file.base_path for file in change.files if file.status is FileStatus.RENAMED)
        used: list[_Used] = []
        for found in candidates(evidence, base, artifact):
            better = [each for each in used if each.rank != found.rank]
            if (used and found.age is None) or any(each.suite == found.suite for each in better):
                continue
            try:
                with found.open() as test_map:
                    if test_map is None:
                        why_not = f"{code(found.name)} does not say which test ran each line"
                    elif found.age is not None:
                        _check_files_at(test_map.header.commit, evidence)
                        if not better or _adds_to(better, test_map, changed, evidence):
                            chosen = _with_map(test_map, found.age, changed, change, evidence)
                            used += [_Used(test_map.header, test_map.paths, found.age, found.rank, found.suite, chosen)]
                    elif evidence.repository is not None and evidence.repository.is_shallow:
                        why_not = "The test map's commit is beyond this shallow clone (`git fetch --unshallow`)"
                    else:
                        raise UnusableMap("is from a commit that shares no history with this change")
            except UnusableMap as problem:
                if not better:  # Otherwise it may be obsolete, and any test that only it saw runs anyway.
                    unusable.append(f"The test map {code(found.name)} {problem}.")
        if used:
            return replace(_with_maps(used, changed, change, evidence), unusable=unusable)
    basis = f"{why_not}, so tests were chosen by imports and names."
    return LevelChoice(
        _statically(change, evidence), "" if evidence.patch_only else basis, ["L3", "L2", "L1"], unusable
    )


def _check_files_at(commit: str, evidence: Evidence) -> None:
    try:
        Tree(evidence.repository, commit)
    except (KeyError, pygit2.GitError):
        raise UnusableMap("is from a commit whose files this partial clone lacks") from None


def _statically(change: Change, evidence: Evidence) -> Selection:
    from agents.selective_test.static import select_statically

    found = select_statically(change, evidence)
    tests = {*found.required, *found.skippable}
    return Selection(
        "L1", CONFIDENCE["L1"], tests, {**found.required}, found.unbounded, all_related=found.is_everything
    )


def _adds_to(better: list[_Used], test_map: TestMap, changed: set[str], evidence: Evidence) -> bool:
    """Whether it saw a test or a changed file that better maps did not. If not, its suite lives on in them."""
    header = test_map.header
    other_languages = set(map(language_of, changed)).isdisjoint(map(language_of, test_map.paths))
    if header.level == "L2" and other_languages and all(map(is_code, changed)):
        return False
    if header.level == "L3" and (changed & test_map.paths).difference(*(each.paths for each in better)):
        return True
    return adds_a_test(header, set().union(*(each.header.tests_run() for each in better)), evidence.head)


def _with_map(test_map: TestMap, age: int, changed: set[str], change: Change, evidence: Evidence) -> Selection:
    from agents.evidence.code.facts import collector_paused
    from agents.selective_test.impact.rebased_map import RebasedMap

    header, rebased = test_map.header, RebasedMap(test_map, evidence)
    with collector_paused():
        if header.by_function:
            from agents.selective_test.impact.by_functions import FunctionSelector

            selector = FunctionSelector(test_map, evidence, lambda paths: _statically(_only(paths, change), evidence))
            selection = selector.select(changed)
        elif header.level == "L3":
            from agents.selective_test.impact.by_names import select_by_names

            selection = select_by_names(rebased, changed)
        else:
            from agents.selective_test.impact.by_declarations import GoSelector, is_go_map
            from agents.selective_test.impact.by_lines import LineSelector

            if is_go_map(test_map):
                selection = GoSelector(test_map, evidence, changed).select()
            else:
                selection = LineSelector(rebased, evidence).select(changed)
    selection.confidence *= max(1 - _AGE_PENALTY * age, 0)
    return selection


def _with_maps(used: list[_Used], changed: set[str], change: Change, evidence: Evidence) -> LevelChoice:
    from agents.selective_test.static.selection import why_any_test

    selection = joined([each.selection for each in used], changed)
    _require_unseen(selection, used, changed - selection.foreign, change, evidence)
    foreign = {path for path in selection.foreign if selection.level == "L2" or not is_prose(path)}
    selection.unbounded[:0] = [cause for path in sorted(changed - foreign) if (cause := why_any_test(path))]
    selection.unbounded += [
        f"Any test could depend on {code(file.path)}."
        for file in change.files
        if file.content in (Content.SYMLINK, Content.SUBMODULE) and file.path not in selection.foreign
    ]
    level = selection.level
    tried: list[Level] = ["L3"] if level == "L3" else ["L3", "L2"]
    oldest = max(used, key=lambda each: each.age)
    when = f"{count(oldest.age, 'commit')} from the base" if oldest.age else "the base"
    source = "the map recorded" if level == "L3" else "per-test coverage"
    source = f"{len(used)} maps, the furthest" if used[1:] else source
    basis = f"Chosen with {source} at {code(oldest.header.commit[:10])}, {when}."

    if foreign:
        rest = _statically(_only(foreign, change), evidence)
        selection.required = rest.required | selection.required
        selection.unbounded[:0] = rest.unbounded
        if not rest.unbounded and not all(map(is_prose, foreign)):
            selection.level, selection.confidence = "L1", min(selection.confidence, rest.confidence)
            basis = f"The test map says nothing about {code(min(foreign))}, so its tests were chosen by imports."
            tried.append("L1")
    return LevelChoice(selection, basis, tried)


def _require_unseen(
    selection: Selection, used: list[_Used], mapped: set[str], change: Change, evidence: Evidence
) -> None:
    """Add the tests that no map has seen, and those whose own map did not measure a changed file that they import."""
    if not mapped:
        return
    languages = {language_of(path) for each in used if mapped - each.selection.foreign for path in each.paths}
    layouts = [each.header.layout for each in used if each.header.level == "L3" and not each.header.by_function]
    unseen = unseen_tests(selection.tests, layouts, languages, evidence.head)
    # A suite that was never recorded may name its tests in its own way, which the import graph knows.
    if unloaded := {path for path in mapped if is_code(path)}.difference(*(each.paths for each in used)):
        places = places_of(selection.tests)
        importers = _statically(_only(unloaded, change), evidence).required
        unseen = {test: UNSEEN for test in importers if not is_placed(test, places)} | unseen
    selection.required = unseen | selection.required
    for each in used:
        if unmeasured := set(filter(is_code, mapped & each.selection.foreign)):
            places = places_of(each.selection.tests)
            importers = _statically(_only(unmeasured, change), evidence).required
            selection.required |= {test: why for test, why in importers.items() if is_placed(test, places)}


def _only(paths: set[str], change: Change) -> Change:
    return replace(change, files=tuple(file for file in change.files if {file.path, file.base_path} & paths))
