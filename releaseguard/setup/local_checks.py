"""Checks of the clone, the config and the index. They write nothing that stays."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryFile

from agents.evidence.index import default_folder
from agents.evidence.stamp_policy import STAMP_FOLDERS
from agents.selective_test.maps.model import UnusableMap
from agents.selective_test.maps.store import open_map, stored_maps
from arbitration.policy import BASE_PROBLEM, POLICY_PATHS, Policy
from arbitration.text import code, count, listing
from releaseguard.changes.git import git_change
from releaseguard.changes.revisions import default_branches, find_repository, is_partial
from releaseguard.forges.base_policy import with_bases
from releaseguard.forges.descriptors import DESCRIPTORS
from releaseguard.index.trust import why_untrusted
from releaseguard.settings.model import EffectivePolicy, Settings
from releaseguard.settings.policy import policy_for, read_config
from releaseguard.setup.check import DoctorCheck, Health
from releaseguard.system.errors import InputError
from releaseguard.system.files import read_bytes

_RECORD = "`analyzer record -- TEST_COMMAND`"

_STAMP_JOB = re.compile(rb"""analyzer["']? +stamp\b|\.releaseguard-stamp""")


def check_clone(folder: Path) -> DoctorCheck:
    repository = find_repository(folder)
    if shutil.which("git") is None:
        return DoctorCheck(Health.BROKEN, "The git program is not on PATH.", "Install git.")
    if repository.head_is_unborn:
        return DoctorCheck(Health.WARNING, "The repository has no commit.", "Commit something first.")
    if repository.is_shallow:
        return DoctorCheck(
            Health.WARNING,
            "The clone is shallow, so the merge base may be missing, and ownership and risk see little history.",
            "Run `git fetch --unshallow`, or set `fetch-depth: 0` on Actions or `GIT_DEPTH: 0` on GitLab.",
        )
    if is_partial(repository):
        return DoctorCheck(
            Health.WARNING,
            "The clone is partial and nothing is fetched, so files or history may go unexamined.",
            "Clone without --filter.",
        )
    return DoctorCheck(
        Health.OK, f"Full history. Changes are compared with {default_branches(repository)[0].shorthand}."
    )


def check_config(folder: Path, settings: Settings) -> DoctorCheck:
    workdir = find_repository(folder).workdir
    path = next((Path(workdir, name) for name in POLICY_PATHS if workdir and Path(workdir, name).exists()), None)
    draft = read_config(settings, path) if path else None
    merged = policy_in_force(folder, settings)
    if merged.problem:
        found = f"Every change gets at least REVIEW, because the policy cannot be used. {merged.problem}"
        is_base = merged.problem.startswith(BASE_PROBLEM)
        fix = "Correct the base policy, or its name." if is_base else "Merge a corrected file into the default branch."
        return DoctorCheck(Health.FAILED if merged.outage else Health.BROKEN, found, fix)
    if merged.ignored:
        return DoctorCheck(Health.WARNING, " ".join(merged.ignored), "Remove that, or have the base policy changed.")
    bases = f" The base is {listing(code(base.name) for base in merged.bases)}." if merged.bases else ""
    team = f" In force: {count(len(merged.policy.rules), 'team rule')}." if merged.policy.rules else ""
    if path is None:
        source = "default branch's policy" if merged.own != Policy() else "base" if bases else "defaults"
        return DoctorCheck(Health.OK, f"No policy file here, so the {source} will be used.{bases}{team}")
    if draft != merged.own:
        found = f"{path.name} is valid, but differs from the default branch's, which is the one in force."
        return DoctorCheck(Health.WARNING, found, f"Merge it, or try it with `analyzer analyze --config {path.name}`.")
    return DoctorCheck(Health.OK, f"{path.name} is valid.{bases}{team}")


def uses_stamp(folder: Path, settings: Settings) -> bool:
    """Whether the policy, stamp's own folder or a CI file shows that the project uses stamp."""
    if policy_in_force(folder, settings).policy.stamp != Policy().stamp:
        return True
    try:
        root = Path(find_repository(folder).workdir or folder)
    except InputError:
        return False
    places = [root / name for forge in DESCRIPTORS.values() for name in forge.ci_files]
    ci_files = (path for place in places for path in (place, *place.rglob("*.y*ml")) if path.is_file())
    return any((root / name).is_dir() for name in STAMP_FOLDERS) or any(
        _STAMP_JOB.search(read_bytes(path, "CI file")) for path in ci_files
    )


def check_index(folder: Path, settings: Settings) -> DoctorCheck:
    index = settings.index_folder or default_folder(find_repository(folder).path)
    if settings.index_folder and (doubt := why_untrusted(index)):
        found = f"A change could have planted RG_INDEX, so requests are judged without it: {doubt}."
        return DoctorCheck(Health.WARNING, found, "Remove that from git, or set RG_INDEX outside the checkout.")
    try:
        TemporaryFile(dir=next(place for place in (index, *index.parents) if place.exists())).close()
    except OSError as error:
        found = f"Cannot write to {index} ({error.strerror}), so every run starts from nothing."
        return DoctorCheck(Health.WARNING, found, "Set RG_INDEX to a writable folder.")
    maps = stored_maps(index)
    for path in maps:
        try:
            with open_map(path):
                pass
        except UnusableMap as problem:
            return DoctorCheck(Health.BROKEN, f"The test map {path} {problem}.", f"Delete it, and run {_RECORD}.")
    if caches := [path for path in index.glob("*.sqlite") if path not in maps]:
        found = f"{index} holds {count(len(caches), 'cache')}."
    else:
        found = f"{index} is not filled yet; the first run does that, or `analyzer index` ahead of time."
    if maps:
        return DoctorCheck(Health.OK, f"{found} The newest test map is of {next(iter(maps.values())).commit[:10]}.")
    runners = "pytest, unittest, Django, Vitest, Jest or `go test`"
    return DoctorCheck(Health.OK, f"{found} There is no test map; {_RECORD} makes one for {runners}.")


def policy_in_force(folder: Path, settings: Settings) -> EffectivePolicy:
    """Return the policy of the default branch."""
    try:
        branch = default_branches(find_repository(folder))[0].name
        with git_change(folder, branch, branch) as change:
            return with_bases(settings, policy_for(settings, change), folder)
    except InputError:  # The clone's check reports it.
        return settings.effective()
