"""Compares the jobs of the changed files by the names under which they are queued."""

import re
from collections.abc import Iterator
from dataclasses import replace

from agents.evidence.code.calls import parse
from agents.evidence.code.python_functions import abridged, functions_in
from agents.evidence.code.sources import folders_above, join
from agents.evidence.trees import Tree
from agents.rollout_risk.api_breaks import Found, is_contract
from agents.rollout_risk.jobs import ARGUMENTS_CHANGED, REMOVED, may_define_jobs
from agents.rollout_risk.jobs.reader import Job, celery_tasks, ruby_jobs
from agents.rollout_risk.public_api.compare import worst_misfit
from agents.rollout_risk.rule import Hit
from agents.rollout_risk.scan import Scan
from arbitration.change import FileStatus
from arbitration.findings import Severity
from arbitration.paths import extension_of, folder_of
from arbitration.text import code, listing

_SCHEDULE = re.compile(r"(?im)(\A|^-).*(cron|schedule|recurring|every)")


def job_breaks(scan: Scan) -> Iterator[Found]:
    evidence = scan.evidence
    old: dict[str, tuple[str, Job]] = {}
    new: dict[str, tuple[str, Job]] = {}
    for file in (file for file in scan.change.files if extension_of(file.path) in ("py", "rb")):
        before, after = evidence.old_text(file), evidence.new_text(file)
        if before is None or after is None:
            continue
        is_read = file.status is not FileStatus.COPIED and may_define_jobs(file.base_path, before)
        was = _jobs(scan, evidence.base, file.base_path, before) if is_read else []
        now = _jobs(scan, evidence.head, file.path, after)
        if was and now is None:
            scan.could_not_read(file.path, "It does not parse, so its queued jobs could not be compared.")
            continue
        old |= {job.name: (file.base_path, job) for job in was or () if job.signature}
        new |= {job.name: (file.path, job) for job in now or () if job.signature or job.name not in new}
    minor: list[Hit] = []
    for name, (path, job) in old.items():
        if successor := new.get(name):
            yield from _changed(job, *successor)
            continue
        hit = _removed(scan, path, job, [other for other in new if other not in old and new[other][1].signature])
        if hit.severity:
            minor.append(hit)
        else:
            yield Found(REMOVED.id, hit)
    if minor:  # As one finding, lest a clean-up add up to REVIEW.
        others = f" (also {listing(code(hit.key) for hit in minor[1:])})" if minor[1:] else ""
        yield Found(REMOVED.id, replace(minor[0], title=minor[0].title + others, key=" ".join(h.key for h in minor)))


def _jobs(scan: Scan, tree: Tree, path: str, text: str) -> list[Job] | None:
    """None if the file does not parse."""
    is_python = extension_of(path) == "py"
    if not text or (is_python and not may_define_jobs(path, text)) or not is_contract(scan, path):
        return []
    functions = functions_in(text) if is_python else ()
    others = (each for each in functions if not may_define_jobs(path, text[each.start : each.end]))
    root = parse(path, excerpt := abridged(text, dropped=others))
    if root.has_error and excerpt != text:
        root = parse(path, text)
    return None if root.has_error else list(celery_tasks(root, _module(tree, path)) if is_python else ruby_jobs(root))


def _module(tree: Tree, path: str) -> str:
    """The name by which a file is imported: from the outermost package above it, or else from its own folder."""
    packages = [folder for folder in folders_above(path) if folder and join(folder, "__init__.py") in tree]
    inside = path[len(folder_of(packages[-1] if packages else folder_of(path))) :]
    return re.sub(r"^/?(src/)?|(/__init__)?\.py$", "", inside).replace("/", ".")


def _changed(old: Job, path: str, new: Job) -> Iterator[Found]:
    if old.signature and new.signature and (misfit := worst_misfit(old.signature, new.signature)):
        # Arguments that were only renamed, or that swapped places, may all be passed in the way that still works.
        severity = None if misfit.is_certain and not old.is_deprecated else Severity.MEDIUM
        title = f"Queued job {code(old.name)} {misfit.what}"
        yield Found(ARGUMENTS_CHANGED.id, Hit(path, new.line, title, old.name, severity=severity))


def _removed(scan: Scan, path: str, job: Job, added: list[str]) -> Hit:
    own_name = re.split(r"\.|::", job.name)[-1]
    moved = next((name for name in added if re.split(r"\.|::", name)[-1] == own_name), None)
    title = f"Queued job {code(job.name)} " + (f"is now called {code(moved)}" if moved else "was removed")
    title += "; it was deprecated" if job.is_deprecated else ""
    is_minor = job.is_deprecated or _is_only_periodic(scan, job, own_name)
    return Hit(path, job.line, title, job.name, "base", severity=Severity.MEDIUM if is_minor else None)


def _is_only_periodic(scan: Scan, job: Job, name: str) -> bool:
    """Whether it carries no data and its schedule goes with it, so that a dropped run loses nothing."""
    hunks = ("\n".join((file.path, *hunk.lines)) for file in scan.change.files for hunk in file.hunks)
    removal = re.compile(rf"(?m)^-.*\b{re.escape(name)}\b")
    is_unscheduled = any(removal.search(hunk) and _SCHEDULE.search(hunk) for hunk in hunks)
    return (
        is_unscheduled
        and job.signature is not None
        and all(each.is_optional or each.name == "request" for each in job.signature.parameters)
    )
