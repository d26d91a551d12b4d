"""The one path from a change to a decision."""

import copy
import time
from collections.abc import Callable
from dataclasses import replace
from types import TracebackType
from typing import Self

from agents.evidence import Evidence
from agents.ownership.agent import OwnershipAgent
from agents.protocol import Agent
from agents.risk_assessment.agent import RiskAssessmentAgent
from agents.rollout_risk.agent import RolloutRiskAgent
from agents.selective_test.agent import SelectiveTestAgent
from arbitration.change import Change
from arbitration.decision import Decision, decide
from arbitration.findings import WHOLE_CHANGE, AgentName, AgentResult, AgentStatus, Unexamined
from arbitration.policy import Policy
from arbitration.risk.assessment import RISK_AGENT
from arbitration.risk.issue_tier import LinkedIssue
from arbitration.risk.metadata_tier import Author
from arbitration.team_rules import Circumstances, candidates
from releaseguard.analysis.workers.pool import WorkerPool
from releaseguard.changes.revisions import branch_called
from releaseguard.changes.tree_diff import diff_trees
from releaseguard.settings.model import EffectivePolicy, Settings

PRELOADS: dict[str, tuple[str, ...]] = {
    AgentName.SELECTIVE_TEST: ("agents.selective_test.levels", "agents.selective_test.static"),
    AgentName.ROLLOUT_RISK: ("agents.rollout_risk.secrets.rules", "agents.rollout_risk.broken_code.rules"),
    AgentName.OWNERSHIP: (),
    RISK_AGENT: (),
    AgentName.AI_REVIEWER: ("agents.ai_reviewer.agent", "agents.evidence.model.client"),
}
"""What each agent would import for nearly any change."""


def out_of_time(reason: str, policy: Policy) -> Decision:
    """The decision on a change that could not be read in time, which no agent has seen."""
    return decide(Change(()), [AgentResult(name, AgentStatus.TIMED_OUT, reason) for name in AgentName], policy)


def _local_circumstances(change: Change) -> Circumstances:
    revisions = change.revisions
    return Circumstances(time.time(), branch_called(revisions.git_dir, revisions.base_name) if revisions else None)


class Pipeline:
    """Analyses changes one after another, reusing its workers. Leaving the `with` block ends them."""

    def __init__(
        self, settings: Settings, announce: Callable[[str], None] = lambda _: None, *, background: bool = False
    ) -> None:
        """Set up what runs the agents. In the `background`, they give way to this process on a busy processor."""
        self._announce, self._settings = announce, settings
        folder = settings.index_folder
        self._runner = settings.runner(folder) if settings.runner else WorkerPool(None, folder, background=background)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._runner.close()

    def start_workers(self) -> None:
        """Start the workers before the change is read. They get ready meanwhile, and can still be forked."""
        unused = {section for (section, key), value in self._settings.forced.items() if key == "enabled" and not value}
        unused |= set() if self._settings.api_key else {AgentName.AI_REVIEWER}
        self._runner.start({name: modules for name, modules in PRELOADS.items() if name not in unused})

    def under(self, settings: Settings) -> Self:
        """Return a pipeline with the same workers and index, but other settings."""
        other = copy.copy(self)
        other._settings = settings
        return other

    def without_model(self) -> Self:
        return self.under(self._settings.without_model())

    def without_tool_results(self, failure: str) -> Self:
        runs = tuple(replace(run, results=(), failure=failure) for run in self._settings.tool_runs)
        return self.under(replace(self._settings, tool_runs=runs))

    async def analyze(
        self,
        change: Change,
        effective: EffectivePolicy,
        started: float | None = None,
        issue: LinkedIssue | None = None,
        author: Author | None = None,
        known: dict[str, AgentResult] | None = None,
        circumstances: Circumstances | None = None,
    ) -> Decision:
        """Run the agents and decide. The time limit counts from `started`, a `time.monotonic()`, or else from now.

        `analyze` and `tests` pass their own start for a local change. A request's fetch has a limit of its own.

        `known` has the results of earlier calls on the same change and policy. Those agents are not run again, and
        each new result that is complete is added. Without `circumstances`, team rules know only the time and a local
        change's target.
        """
        policy, known = effective.policy, {} if known is None else known
        remaining = policy.timeouts.analyze_sec - (time.monotonic() - started if started else 0)
        timeout = max(min(policy.timeouts.agent_sec or remaining, remaining), 0)
        team = candidates(policy.rules, circumstances or _local_circumstances(change)) if policy.rules else ()
        rollout = RolloutRiskAgent(
            self._settings.rules, team=team, tool_runs=self._settings.tool_runs, bases=effective.bases
        )
        # The defaults that stand in for a broken policy withhold nothing.
        agents, results = self._roster(policy, rollout, timeout, may_send=effective.problem is None)
        if policy.risk_assessment.enabled:
            agents.append(RiskAssessmentAgent(diff_trees, issue, author or Author()))
        results += [known[agent.name] for agent in agents if agent.name in known]
        gaps: tuple[Unexamined, ...] = ()
        if agents := [agent for agent in agents if agent.name not in known]:
            if change.files and any(agent.name == AgentName.AI_REVIEWER for agent in agents):
                self._announce("Sending the diff to the AI reviewer. RG_AGENT_AI_REVIEWER_ENABLED=false stops that.")
            # After the limit is set, so that a database which is down cannot time an agent out.
            gaps = self._fetch_shared(change, policy)
            fresh = await self._runner.run(agents, change, policy, timeout)
            known |= {each.agent: each for each in fresh if each.status in (AgentStatus.OK, AgentStatus.SKIPPED)}
            results += fresh
        decision = decide(change, results, policy, effective.problem)
        return replace(decision, unexamined=(*decision.unexamined, *gaps), ignored_policy=effective.ignored)

    def _fetch_shared(self, change: Change, policy: Policy) -> tuple[Unexamined, ...]:
        if self._settings.postgres_url is None:
            return ()
        from releaseguard.index.sharing.exchange import fetch_shared

        evidence = Evidence(change, policy, self._settings.index_folder)
        reviews = bool(self._settings.api_key) and policy.ai_reviewer.enabled
        if fetch_shared(self._settings, evidence, test_map=policy.selective_test.enabled, chunks=reviews):
            return ()
        return (Unexamined(WHOLE_CHANGE, "The shared index could not be read, so only the local one was.", False),)

    def _roster(
        self, policy: Policy, rollout: RolloutRiskAgent, timeout: float, may_send: bool
    ) -> tuple[list[Agent], list[AgentResult]]:
        available: dict[AgentName, Agent | None] = {
            AgentName.SELECTIVE_TEST: SelectiveTestAgent(self._settings.coverage_artifact),
            AgentName.ROLLOUT_RISK: rollout,
            AgentName.OWNERSHIP: OwnershipAgent(forge=self._settings.forge),
            AgentName.AI_REVIEWER: self._reviewer(timeout),
        }
        agents, skipped = [], []
        # Only a command that gives no verdict can leave out team rules and other tools' results.
        must_run = (rollout.team or rollout.tool_runs) and self._settings.forced.get((rollout.name, "enabled"), True)
        for name, agent in available.items():
            if not (getattr(policy, name).enabled or (agent is rollout and must_run)):
                skipped.append(AgentResult(name, AgentStatus.SKIPPED, "Switched off."))
            elif agent is None:
                skipped.append(AgentResult(name, AgentStatus.SKIPPED, "No `ANTHROPIC_API_KEY` is set."))
            elif name is AgentName.AI_REVIEWER and not may_send:
                reason = "Nothing is sent until the policy, which says what to withhold, can be read."
                skipped.append(AgentResult(name, AgentStatus.SKIPPED, reason))
            else:
                agents.append(agent)
        return agents, skipped

    def _reviewer(self, timeout: float) -> Agent | None:
        if not (key := self._settings.api_key):
            return None
        from agents.ai_reviewer.agent import AiReviewerAgent  # Only a run with a key pays for the import.

        return AiReviewerAgent(key, self._settings.api_base_url, self._settings.reviewer, timeout)
