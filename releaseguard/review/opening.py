"""Opens a request: fetches its commits, or else takes the forge's diff, with its policy and linked issue."""

import logging
import re
from dataclasses import replace

from agents.evidence.policy_file import misnamed_policy
from arbitration.change import Change, Intent
from arbitration.findings import WHOLE_CHANGE, Unexamined
from arbitration.policy import POLICY_PATHS
from arbitration.text import code, decode, listing
from releaseguard.forges.base_policy import BasePolicies
from releaseguard.forges.ci import CiJob
from releaseguard.forges.commits import Fetcher
from releaseguard.forges.diff_entries import files_of
from releaseguard.forges.linked_issue import facts_of, linked_issue
from releaseguard.forges.mirror import FetchError
from releaseguard.forges.model import Denied, ForgeError, NotFound, Request
from releaseguard.forges.protocol import Forge
from releaseguard.review.change import OpenedChange
from releaseguard.settings.model import EffectivePolicy, Settings
from releaseguard.settings.policy import policy_for, policy_from_text

_log = logging.getLogger(__name__)
_NO_SUCH_ADDRESS = re.compile(r"^repository '.*' not found$|returned error: (405|501)$")


async def open_request(
    forge: Forge, live: Request, fetcher: Fetcher, bases: BasePolicies, job: CiJob | None = None
) -> OpenedChange:
    """Open a request at its live head or, with `job`, at the head that the job was started for."""
    request, settings = replace(live, head=job.head) if job and job.head else live, fetcher.settings
    gaps, issue_failed = [], False
    if not (request.head and request.target_branch):
        raise ForgeError(f"{forge.project.kind.label} shows no commits in request {live.number} yet. Run again later.")
    try:
        change = await fetcher.change(forge, request, job.queued if job else None, bases)
        effective = policy_for(settings, change)
    except FetchError as error:
        _log.warning("Cannot fetch the commits with git (%s). Using the forge's diff instead.", error)
        request = live  # The forge's diff is of the live head, whichever one the job was started for.
        change, effective = (
            await _listed_change(forge, live),
            await _policy_without_git(forge, live.target_branch, settings),
        )
        if await _offers_no_git(forge, error):
            reason = "Only the forge's diff was read, since this server offers no git."
            gaps.append(Unexamined(WHOLE_CHANGE, reason, needed=False))
        else:
            change = replace(change, git_failure=str(error))
    effective = await bases.beneath(effective, change)
    try:
        issue = await linked_issue(forge, request)
    except ForgeError as error:
        issue, issue_failed = None, not isinstance(error, Denied | NotFound)
        gaps.append(Unexamined(WHOLE_CHANGE, "The forge did not give the linked issue.", needed=False))
    intent = Intent(request.title, request.description, *((issue.title, issue.description) if issue else ()))
    change = replace(change, intent=intent, forge=forge.project.kind.value)
    return OpenedChange(change, effective, request, facts_of(issue) if issue else None, tuple(gaps), issue_failed)


async def _offers_no_git(forge: Forge, error: FetchError) -> bool:
    """Whether this is a gateway that lacks both git and the endpoint that would name it. That is no accident."""
    if _NO_SUCH_ADDRESS.search(str(error)):
        try:
            await forge.repository()
        except ForgeError as refusal:
            return isinstance(refusal, NotFound)
    return False


async def _listed_change(forge: Forge, request: Request) -> Change:
    files = files_of(await forge.files(request.number))
    if (await forge.request(request.number)).head != request.head:
        raise ForgeError(f"Request {request.number} was pushed to while its diff was being read. Run again.")
    return Change(files)


async def _policy_without_git(forge: Forge, branch: str, settings: Settings) -> EffectivePolicy:
    if settings.config:
        return settings.effective(settings.config)
    loaded = await listed_policy(forge, branch, settings)
    if loaded.problem:
        return loaded
    try:
        # The root is listed by itself too, since the longer list is cut off at 1,000 paths (100,000 on GitHub).
        paths = {path for recursive in (False, True) for path in await forge.paths(branch, recursive=recursive)}
        if paths.issuperset(POLICY_PATHS) and len({await forge.file(path, branch) for path in POLICY_PATHS}) > 1:
            return replace(loaded, problem=f"{listing(map(code, POLICY_PATHS))} differ. Keep one of them.")
    except (Denied, NotFound):  # A job's token, or a gateway, may give files but no list of them.
        return loaded
    except ForgeError as error:
        return replace(loaded, problem=f"The target branch could not be searched for a misnamed one. {error}")
    return replace(loaded, problem=misnamed_policy(paths))


async def listed_policy(forge: Forge, branch: str, settings: Settings) -> EffectivePolicy:
    try:
        for path in POLICY_PATHS:
            if (data := await forge.file(path, branch)) is not None:
                return policy_from_text(settings, decode(data))
    except ForgeError as error:
        return settings.effective(problem=f"It could not be read from the target branch. {error}")
    return settings.effective()
