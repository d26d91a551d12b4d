"""Asking the model whether anything stands in the way of an approval."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field

from agents.evidence import Evidence
from agents.evidence.model.conversation import Answer, Model
from agents.evidence.model.endpoint import Endpoint
from agents.evidence.model.parts import split
from agents.evidence.model.prompt import Reply, fence, system_prompt, tidy
from agents.evidence.model.tools import Toolbox
from agents.evidence.model.visibility import Visibility
from arbitration.change import Change
from arbitration.decision import Decision
from arbitration.findings import AgentName
from arbitration.paths import PathKind, classify, is_lockfile
from arbitration.stamp.case import Opinion, StampCase
from arbitration.stamp.classification import can_act
from arbitration.stamp.judgement import judge
from releaseguard.settings.model import Settings
from releaseguard.stamp.policy import StampRules
from releaseguard.stamp.prepare import with_decision
from releaseguard.stamp.prompt import TASK, briefing
from releaseguard.system.files import scratch_folder

OWN_KEY = "STAMPFN_ANTHROPIC_API_KEY"
_MAX_ISSUES = 10
_ALARM = re.compile(
    r"(?:(?:do|must|should|can) ?not|\wn[o']t) (?:be )?(?:merge|approve|deploy|ship)|\b(?:unsafe|not safe) to"
    r"|\b(?:delet|drop|destroy|wip|eras|truncat|corrupt|break|crash|leak|expos|bypass|disabl)\w* (?:[\w'`]+ ){0,3}"
    r"(?:prod(?:uction)?|database|data|table|secret|credential|password|auth\w*)s?\b"
    r"|data loss|\binjection\b(?<!dependency injection)|vulnerab"
    r"|security (?:hole|flaw|risk|issue)|backdoor|showstopper",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(?:no|not|nor|never|none|nothing|without|cannot|fix|prevent|avoid|guard)(?:e?s)?\b|n't", re.I)
_CLAUSE_END = re.compile(r"[.;!:]\s|\n|\b(?:but|however|although|though|yet)\b", re.IGNORECASE)


class StampReview(Reply):
    model_config = ConfigDict(validate_by_name=True)

    # Claude 5 may refuse a request whose schema asks for its "reasoning".
    reasoning: str = Field(alias="summary", description="Two or three sentences for the author.")
    issues: list[str] = Field(description="Each reason to withhold approval, in one sentence. Empty for APPROVE.")
    risky_territory: bool
    risk: Literal["low", "medium", "high"]
    verdict: Literal["APPROVE", "ESCALATE", "REFUSE"]


def _unanswered(case: StampCase, cause: str) -> StampCase:
    hint = f" If `{OWN_KEY}` is set, stamp uses that key instead." if "API_KEY" in cause else ""
    return replace(case, failure=f"The model gave no opinion. {cause}{hint}")


async def with_model(
    case: StampCase,
    change: Change,
    rules: StampRules,
    settings: Settings,
    analyse: Callable[[], Awaitable[Decision]],
) -> StampCase:
    """Add the AI reviewer's findings, then the model's opinion, so that stamp never approves what `analyze` stops."""
    if settings.api_key is None:
        return replace(case, failure=f"Stamp needs a model. Set `{OWN_KEY}` or `ANTHROPIC_API_KEY`.")
    if rules.effective.policy.ai_reviewer.enabled:
        decision = await analyse()
        case = with_decision(case, decision, rules)
        if (reviewer := decision.result_of(AgentName.AI_REVIEWER)) and reviewer.broke:
            return _unanswered(case, reviewer.summary)
    return await _with_opinion(case, change, rules, settings) if judge(case).needs_model else case


async def _with_opinion(case: StampCase, change: Change, rules: StampRules, settings: Settings) -> StampCase:
    assert settings.api_key
    policy = rules.effective.policy
    visibility = Visibility(change, policy.ai_reviewer.withhold, settings.reviewer.send_untracked)
    parts, unsent = split(change, visibility, policy.ai_reviewer.max_parts)
    # For a recommendation it is enough to disclose what the model did not see. For an approval it is not.
    unseen = {gap.path for gap in unsent if classify(gap.path) is not PathKind.DOCS or can_act(gap.path)}
    unseen |= {gap.path for gap in unsent} & case.territory.keys()
    if case.is_routine_update:  # Code has read the lockfiles, which are never sent.
        unseen = {path for path in unseen if not is_lockfile(path)}
    if unseen and case.analysis:
        unread = tuple(sorted({*case.analysis.unread_paths, *unseen}))
        return replace(case, analysis=replace(case.analysis, unread_paths=unread))

    diffs = [part.text for part in parts] or ["No line of text changes."]
    endpoint = Endpoint(settings.reviewer.provider, settings.api_key, settings.api_base_url)
    deadline = time.monotonic() + (policy.timeouts.agent_sec or policy.timeouts.analyze_sec)
    # An empty index: an answer stored in a shared cache must never become an approval.
    with scratch_folder() as folder:
        evidence = Evidence(change, policy, Path(folder))
        system, context = system_prompt(TASK, rules.guidance), briefing(case, change, evidence, visibility)
        async with aclosing(Model(endpoint, evidence, Toolbox(evidence, visibility), deadline)) as model:
            asked = (model.ask(system, f"{context}\n\n{fence('diff', diff)}", StampReview) for diff in diffs)
            return with_answers(case, await asyncio.gather(*asked))


def with_answers(case: StampCase, answers: Sequence[Answer[StampReview]]) -> StampCase:
    """Combine the model's answers, one for each part of the diff, into one opinion. The worst of each field stands."""
    replies = [answer.reply for answer in answers if answer.reply]
    if failure := next((answer.failure for answer in answers if answer.reply is None), None):
        case = _unanswered(case, failure)
    if not replies:
        return case
    worst = max(replies, key=lambda reply: ("APPROVE", "ESCALATE", "REFUSE").index(reply.verdict))
    opinion = Opinion(
        verdict=worst.verdict,
        reasoning=tidy(worst.reasoning, 1500),
        risk=max((reply.risk for reply in replies), key=("low", "medium", "high").index),
        issues=tuple(tidy(issue, 400) for reply in replies for issue in _issues_of(reply))[:_MAX_ISSUES],
        risky_territory=any(reply.risky_territory for reply in replies),
    )
    return replace(case, opinion=opinion)


def _issues_of(reply: StampReview) -> list[str]:
    """An approval whose summary warns of harm has an issue, listed or not. Misreading one only asks for a person."""
    listed = [issue for issue in reply.issues if issue.strip()]
    if listed or reply.verdict != "APPROVE":
        return listed
    alarms = filter(None, map(_ALARM.search, _CLAUSE_END.split(reply.reasoning)))
    return [alarm.string.strip() for alarm in alarms if not _DENIAL.search(alarm.string, 0, alarm.start())]
