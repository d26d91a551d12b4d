"""Recording a test command with the runners that it starts, and storing their maps."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agents.evidence import Evidence
from agents.selective_test.maps.model import TestMap
from agents.selective_test.maps.store import save, short_digest
from arbitration.change import paths_of
from arbitration.policy import Policy
from releaseguard.changes.git import git_change
from releaseguard.changes.revisions import find_repository, place_of
from releaseguard.index.recording import go, javascript, python
from releaseguard.index.recording.run import NoTests, NotRecorded, Recorder, Run
from releaseguard.settings.model import Settings
from releaseguard.system.errors import InputError
from releaseguard.system.files import require_writable, scratch_folder

_RECORDERS: tuple[tuple[re.Pattern[str], Callable[[Run], Recorder]], ...] = (
    (re.compile(r"\b(pytest|python[\d.]*|tox|nox|django-admin|\w+\.py)(\s|$)"), python.start),
    (re.compile(r"(^|[\s/])(vitest|jest)(\.m?js|\.cmd|@\S+)?(\s|$)"), javascript.start),
)
"""How a command names a recorder's runners. One that names none, such as `make test`, gets every recorder."""
_LAUNCHERS = ("npm", "npx", "pnpm", "pnpx", "yarn", "corepack", "node")
_WRAPPED_GO = "Go's tests cannot be recorded behind another program. Run `analyzer record -- go test ./...`."
_SUITE_VARIABLES = ("PYTEST_ADDOPTS", "DJANGO_SETTINGS_MODULE", "TOXENV", "TOX_ENV_NAME")


@dataclass(frozen=True)
class Recording:
    status: int
    """The test run's exit status."""
    maps: Sequence[TestMap] = ()
    problem: str = ""


def record(folder: Path, command: Sequence[str], settings: Settings) -> Recording:
    repository = find_repository(folder)
    if repository.is_bare or repository.head_is_unborn:
        raise InputError(f"A map belongs to a commit that is checked out, and {place_of(repository)} has none.")
    root, commit = Path(repository.workdir).resolve(), str(repository.head.target)
    with git_change(folder, commit, None, settings.own_paths) as change, scratch_folder() as scratch:
        evidence = Evidence(change, Policy(), settings.index_folder)
        index = evidence.index.folder
        assert index is not None
        require_writable(index, "RG_INDEX")
        suite, edited = _suite(root, folder, command), set(paths_of(change.files))
        run = Run(command, folder, root, commit, suite, evidence, edited, Path(scratch))
        try:
            maps = [go.record(run)] if go.takes(run) else _record_command(run)
        except NotRecorded as problem:
            return Recording(run.status, problem=str(problem))
    try:
        for test_map in maps:
            save(index, test_map)
    except (OSError, sqlite3.Error) as error:
        return Recording(run.status, problem=f"Cannot write to {index} ({error}). Set RG_INDEX to a writable folder.")
    return Recording(run.status, maps)


def _record_command(run: Run) -> list[TestMap]:
    """Run the command as given, and return a map from each recorder that saw tests."""
    line = _with_scripts(run)
    starts = [start for named, start in _RECORDERS if named.search(line)] or [start for _, start in _RECORDERS]
    suites = (run.suite, short_digest([run.suite]))  # Maps of one suite would replace each other.
    recorders = [start(replace(run, suite=suite)) for start, suite in zip(starts, suites, strict=False)]
    variables = {name: value for name, value in os.environ.items() if name != "RG_RECORDING_FOR"}
    for recorder in recorders:
        variables |= recorder.variables
    run.execute(run.command, variables)
    maps, problems = [], []
    for recorder in recorders:
        try:
            maps.append(recorder.read())
        except NoTests as problem:
            problems.append(str(problem))
    if not maps:
        is_go = recorders[1:] and any((run.folder / name).is_file() for name in ("go.mod", "go.work"))
        raise NotRecorded(" ".join([_WRAPPED_GO, *problems] if is_go else problems))
    return maps


def _with_scripts(run: Run) -> str:
    """Return the command as one line, followed by any script of `package.json` that it names."""
    words = list(run.command)
    if Path(words[0]).stem in _LAUNCHERS:
        with suppress(OSError, ValueError, KeyError, TypeError):
            scripts = json.loads((run.folder / "package.json").read_bytes())["scripts"]
            words += [str(scripts[word]) for word in words[1:] if word in scripts]
    return " ".join(words)


def _suite(root: Path, folder: Path, command: Sequence[str]) -> str:
    """Return an id that tells this run's suite from the repository's others, wherever the checkout lies."""
    words = [os.path.relpath(folder.resolve(), root), *command, *(os.environ.get(n, "") for n in _SUITE_VARIABLES)]
    return short_digest([word.replace(str(root), "") for word in words])
