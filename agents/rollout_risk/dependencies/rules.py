"""Rules for dependencies. Titles show names, version numbers and hosts, never an address as it was written."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from agents.rollout_risk.dependencies.changes import DependencyChanges, dependency_changes
from agents.rollout_risk.dependencies.lockfiles import new_install_scripts, new_sources
from agents.rollout_risk.dependencies.model import Dependency, Ecosystem, Manifest
from agents.rollout_risk.dependencies.sources import host_of, show_source
from agents.rollout_risk.dependencies.versions import show_version, step_between, version_of
from agents.rollout_risk.rule import Detector, Hit, rule
from arbitration.change import FileStatus
from arbitration.findings import Severity
from arbitration.paths import name_of
from arbitration.text import code, count, listing


class _Item(NamedTuple):
    path: str
    line: int
    cause: str
    """Items with the same cause are reported once."""
    text: str


def _hits_by_file(lead: str, items: Iterable[_Item], side: Literal["head", "base"] = "head") -> Iterator[Hit]:
    """Group the items into one hit for each file. Each cause is reported at the first file that has it."""
    causes: dict[str, list[_Item]] = {}
    for item in items:
        causes.setdefault(item.cause, []).append(item)
    by_file: dict[str, list[_Item]] = {}
    for first, *_ in causes.values():
        by_file.setdefault(first.path, []).append(first)
    for path, told in by_file.items():
        others = {repeat.path for item in told for repeat in causes[item.cause]} - {path}
        title = f"{lead} {listing(item.text for item in told)}"
        title += f" (also in {count(len(others), 'other file')})" if others else ""
        yield Hit(path, min(item.line for item in told), title, "\n".join(sorted(i.cause for i in told)), side)


def _is_major(old: Dependency, new: Dependency, ecosystem: Ecosystem) -> bool:
    # An indirect module follows a direct one, and a peer range installs nothing.
    return step_between(old, new, ecosystem) == "major" and new.group not in ("indirect", "peer")


def _move(old: Dependency, new: Dependency) -> str:
    if version_of(old) and version_of(new) and version_of(old) != version_of(new):
        return f"{code(new.name)} {show_version(old)} to {show_version(new)}"
    return code(new.name)


def _sources(manifests: Iterable[Manifest]) -> set[str]:
    return {source for each in manifests for source in (*each.indexes, *(d.source for d in each.dependencies))} - {""}


@rule(
    "dependency-new-source",
    "dependency",
    Severity.HIGH,
    reason="Code from a repository, URL or extra index skips the registry's checks, and can change unnoticed.",
    remedy="Use a published release. Otherwise check who controls the source, and pin a commit or a hash.",
)
def new_source(changes: DependencyChanges) -> Iterator[Hit]:
    def items() -> Iterator[_Item]:
        known = _sources(change.before for change in changes.manifests)
        for change in changes.manifests:
            path = change.file.path
            for found in (found for found in change.after.dependencies if found.source and found.source not in known):
                origin = show_source(found.source)
                text = code(origin) if found.name == origin else f"{code(origin)} for {code(found.name)}"
                yield _Item(path, found.line, f"{origin} {found.name}", text)
            # These files must name an index, so a new file's only one is no departure.
            must_name_one = name_of(path).lower() in ("pipfile", "gemfile", "gems.rb", "nuget.config")
            if change.file.status is FileStatus.ADDED and must_name_one and len(change.after.indexes) == 1:
                continue
            for index in (index for index in change.after.indexes if index not in known):
                yield _Item(path, change.after.indexes[index], show_source(index), f"index {code(show_source(index))}")
        declared = known | _sources(change.after for change in changes.manifests)
        declared |= set(map(host_of, declared))
        for file in changes.lockfiles:
            for source, line in new_sources(changes.scan, file).items():
                if source not in declared:
                    yield _Item(file.path, line, show_source(source), code(show_source(source)))

    return _hits_by_file("New package source:", items())


@rule(
    "dependency-install-script",
    "dependency",
    Severity.HIGH,
    reason="An install script runs with the rights and secrets of every machine that installs the package.",
    remedy="Read the script, or install with scripts turned off and run the step explicitly.",
)
def install_script(changes: DependencyChanges) -> Iterator[Hit]:
    def items() -> Iterator[_Item]:
        # pnpm's list of packages that may run a script can move between files.
        allowed = {each.name: "" for change in changes.manifests for each in change.before.scripts if each.of_package}
        for change in changes.manifests:
            known = allowed | {script.name: script.command for script in change.before.scripts}
            for script in (script for script in change.after.scripts if known.get(script.name) != script.command):
                text = f"that of package {code(script.name)}" if script.of_package else code(script.name)
                yield _Item(change.file.path, script.line, f"{change.file.path} {script.name}", text)
        for file in changes.build_scripts():
            yield _Item(file.path, 1, file.path, f"{code('build.rs')} added")
        for file in changes.lockfiles:
            for name, line in new_install_scripts(changes.scan, file).items():
                yield _Item(file.path, line, name, f"that of package {code(name)}")

    return _hits_by_file("Install script added or changed:", items())


@rule(
    "dependency-unparsable",
    "dependency",
    Severity.HIGH,
    reason="The package manager will refuse this file, so nothing can be installed or built.",
    remedy="Correct the syntax at the line shown.",
)
def unparsable(changes: DependencyChanges) -> Iterator[Hit]:
    for change in changes.manifests:
        if change.broken_by:
            yield Hit(change.file.path, change.broken_by.line, f"No longer parses: {change.broken_by.reason}")


@rule(
    "dependency-major",
    "dependency",
    Severity.MEDIUM,
    reason="A different major version may remove or change what the code relies on.",
    remedy="Read the release notes for breaking changes, and roll the upgrade out by itself.",
)
def major(changes: DependencyChanges) -> Iterator[Hit]:
    items = (
        _Item(change.file.path, new.line, f"{change.ecosystem} {new.name}", _move(old, new))
        for change in changes.manifests
        for old, new in change.updated
        if _is_major(old, new, change.ecosystem)
    )
    return _hits_by_file("Major version change:", items)


@rule(
    "dependency-updated",
    "dependency",
    Severity.LOW,
    reason="Minor and patch releases are meant to be compatible, and now and then are not.",
    remedy="Let the tests run against the new versions.",
)
def updated(changes: DependencyChanges) -> Iterator[Hit]:
    def items() -> Iterator[_Item]:
        for change in changes.manifests:
            for old, new in change.updated:
                if not _is_major(old, new, change.ecosystem) and new.source in ("", old.source):
                    step: str = "new pin" if new.source else step_between(old, new, change.ecosystem)
                    step = "new requirement" if step == "range" else step
                    text = f"{_move(old, new)} ({new.group if step == 'major' else step})"
                    yield _Item(change.file.path, new.line, f"{change.ecosystem} {new.name}", text)

    return _hits_by_file("Updated", items())


@rule(
    "dependency-added",
    "dependency",
    Severity.LOW,
    reason="A new dependency is code that ships without having been reviewed here.",
    remedy="Check the spelling of its name, its licence and that it is maintained.",
)
def added(changes: DependencyChanges) -> Iterator[Hit]:
    moved = {(change.ecosystem, found.name) for change in changes.manifests for found in change.removed()}
    items = (
        _Item(change.file.path, new.line, f"{change.ecosystem} {new.name}", code(new.name))
        for change in changes.manifests
        for new in change.added()
        if (change.ecosystem, new.name) not in moved
    )
    return _hits_by_file("Added", items)


@rule(
    "dependency-removed",
    "dependency",
    Severity.LOW,
    reason="Code that still imports a removed dependency fails only in a fresh install.",
    remedy="Search for imports of it, and run the tests in a clean environment.",
)
def removed(changes: DependencyChanges) -> Iterator[Hit]:
    moved = {(change.ecosystem, found.name) for change in changes.manifests for found in change.added()}
    items = (
        _Item(change.file.path, old.line, f"{change.ecosystem} {old.name}", code(old.name))
        for change in changes.manifests
        for old in change.removed()
        if (change.ecosystem, old.name) not in moved and not change.broken_by
    )
    return _hits_by_file("Removed", items, "base")


@rule(
    "dependency-lockfile",
    "dependency",
    Severity.LOW,
    reason="A lockfile decides which versions are installed, including those that no manifest names.",
    remedy="Let the package manager write it, and do not edit it by hand.",
)
def lockfile(changes: DependencyChanges) -> Iterator[Hit]:
    if files := changes.lockfiles:
        first = files[0]
        lines = f"{count(sum(f.additions for f in files), 'line')} added, {sum(f.deletions for f in files):,} removed"
        title = f"{'Lockfile' if len(files) == 1 else count(len(files), 'lockfile')} changed: {lines}"
        line = next((line.number for line in first.added_lines()), 1)
        yield Hit(first.path, line, title, side="base" if first.status is FileStatus.DELETED else "head")


DETECTOR = Detector(
    "dependencies",
    dependency_changes,
    (new_source, install_script, unparsable, major, updated, added, removed, lockfile),
)
