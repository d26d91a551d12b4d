"""Sends the diff to the model and reports the findings, checked against that diff."""

from dataclasses import dataclass, field

from agents.ai_reviewer.grounding import ground, tidy
from agents.ai_reviewer.prompt import SYSTEM, build_prompt
from agents.evidence import Evidence
from arbitration.change import Change
from arbitration.findings import AgentName, AgentResult, AgentStatus, status_given


@dataclass(frozen=True)
class AiReviewerAgent:
    api_key: str = field(repr=False)
    base_url: str | None = None
    name: str = AgentName.AI_REVIEWER

    async def analyze(self, change: Change, evidence: Evidence) -> AgentResult:
        policy = evidence.policy.ai_reviewer
        prompt = build_prompt(change, policy)
        status = status_given(prompt.unexamined)
        if not prompt.shown:
            status = AgentStatus.SKIPPED if status is AgentStatus.OK else status
            return AgentResult(self.name, status, "Nothing could be sent to the model.", unexamined=prompt.unexamined)

        from agents.ai_reviewer.client import ReviewFailed, request_review

        try:
            review, usage = await request_review(
                api_key=self.api_key, base_url=self.base_url, model=policy.model, system=SYSTEM, prompt=prompt.text
            )
        except ReviewFailed as failure:
            return AgentResult(self.name, AgentStatus.FAILED, str(failure))
        findings = ground(review.findings, prompt.shown)
        return AgentResult(self.name, status, tidy(review.summary), findings, prompt.unexamined, usage)
