"""Runs the detectors, applies policy, and turns hits into findings."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from agents.evidence import Evidence
from agents.evidence.policy_layers import Layer
from agents.rollout_risk.catalogue import RuleSet
from agents.rollout_risk.passed_over import list_passed_over
from agents.rollout_risk.rule import Detector, Hit, Rule
from agents.rollout_risk.scan import Scan
from arbitration.change import Change, Content
from arbitration.external import ToolRun
from arbitration.findings import (
    WHOLE_CHANGE,
    AgentName,
    AgentResult,
    Finding,
    Location,
    Severity,
    status_given,
    worst_first,
)
from arbitration.metadata.rollout_risk import Rollout, Silenced, Zone
from arbitration.rollout_level import files_of, rollout_level
from arbitration.team_rules import Candidate
from arbitration.text import code, count


@dataclass(frozen=True)
class RolloutRiskAgent:
    rules: RuleSet = field(default_factory=RuleSet)
    name: str = AgentName.ROLLOUT_RISK
    team: tuple[Candidate, ...] = ()
    tool_runs: tuple[ToolRun, ...] = ()
    bases: tuple[Layer, ...] = ()

    async def analyze(self, change: Change, evidence: Evidence) -> AgentResult:
        policy = evidence.policy.rollout_risk
        scan = Scan(change, evidence, self.rules)
        scan.bases = self.bases
        if evidence.patch_only:
            scan.disclose(WHOLE_CHANGE, "Only a patch was given, so nothing outside its hunks was read.")

        findings: list[Finding] = []
        silenced: list[Silenced] = []
        occurrences: Counter[str] = Counter()
        matched_values: dict[str, frozenset[str]] = {}
        binary = {file.path for file in change.files if file.content is Content.BINARY}
        for rule, hit in (pair for detector in self._detectors(scan) for pair in _run(detector, scan)):
            finding = _finding(rule, hit, occurrences)
            blob = evidence.head.id_of(hit.path) if hit.path in binary else None
            matched_values[finding.stable_id] = frozenset({blob}) if blob else hit.matched_values
            override = policy.override_for(rule.id, hit.path) or policy.override_for(hit.stands_for, hit.path)
            if override is None:
                findings.append(finding)
            elif override.severity == "off":
                silenced.append(
                    Silenced(stable_id=finding.stable_id, rule=rule.id, path=hit.path, reason=override.reason)
                )
            else:
                body = f"{finding.body} Policy makes this {override.severity}: {override.reason}"
                findings.append(replace(finding, severity=Severity(override.severity), body=body))

        reported = {(f.rule, f.location.file) for f in findings if f.location}
        passed_over = list_passed_over(scan, _declaration_hits, reported)
        findings.sort(key=worst_first)
        affected = []
        if risky_paths := files_of(findings):
            from agents.rollout_risk.services.affected import affected_services

            affected = affected_services(scan, risky_paths, policy.service_name)
        unexamined = tuple(sorted(set(scan.unexamined)))
        metadata = Rollout(
            riskLevel=rollout_level(findings, policy.medium_files),
            zones=[Zone(Type=f.category, Detail=f.title, Severity=f.severity) for f in findings],
            silenced=silenced,
            passed_over=passed_over,
            affected_services=affected,
        )
        summary = f"{count(len(findings), 'finding')}."
        status = status_given(unexamined)
        return AgentResult(
            self.name, status, summary, tuple(findings), unexamined, metadata, matched_values=matched_values
        )

    def _detectors(self, scan: Scan) -> Iterator[Detector[Any]]:
        """Yield the detectors to run. Switching the agent off stops neither team rules nor other tools' results."""
        if scan.evidence.policy.rollout_risk.enabled:
            yield from self.rules.detectors_for(scan)
        else:
            scan.disclose(WHOLE_CHANGE, "The built-in rollout rules are switched off.")
        if self.team:
            from agents.rollout_risk import team_rules

            yield from map(team_rules.detector_for, self.team)
        if self.tool_runs:
            from agents.rollout_risk import external

            yield from map(external.detector_for, self.tool_runs)


def _run(detector: Detector[Any], scan: Scan) -> Iterator[tuple[Rule[Any], Hit]]:
    """Yield a detector's hits. A crash is reported as unread, so that the other detectors' findings survive it."""
    try:
        for subject in detector.subjects(scan):
            for rule in detector.rules:
                yield from ((rule, hit) for hit in rule.check(subject))
    except Exception as error:
        # The exception's text may quote the file, and so a secret.
        scan.could_not_read(WHOLE_CHANGE, f"The {code(detector.name)} detector stopped with {type(error).__name__}.")


def _declaration_hits(scan: Scan) -> Iterator[tuple[Rule[Any], Hit]]:
    """Run the built-in detectors except those for secrets, which read every file anyway."""
    for detector in RuleSet().detectors_for(scan):
        if any(rule.category != "secret" for rule in detector.rules):
            yield from _run(detector, scan)


def _finding(rule: Rule[Any], hit: Hit, occurrences: Counter[str]) -> Finding:
    from agents.evidence.secrets import redact_recognised

    stable_id = f"{AgentName.ROLLOUT_RISK}:{rule.category}:{rule.id}:{hit.path}"
    if hit.key:
        stable_id += ":" + hashlib.sha256(hit.key.encode(errors="backslashreplace")).hexdigest()[:12]
    occurrences[stable_id] += 1
    if occurrences[stable_id] > 1:
        stable_id += f":{occurrences[stable_id]}"
    title = redact_recognised(hit.title, "title.py")  # A name can be a secret too. As code, only literals are hidden.
    location = Location(hit.path, hit.line, hit.line, hit.side)
    severity = hit.severity or rule.severity
    return Finding(
        stable_id, rule.id, rule.category, severity, title, rule.reason, rule.remedy, location, hit.confidence
    )
