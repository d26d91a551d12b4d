"""The final verdict. Every rule can only object; an approval is what is left when none does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Literal

from arbitration.findings import AgentName
from arbitration.paths import is_test
from arbitration.stamp.case import StampCase
from arbitration.stamp.ci import ci_awaited, ci_in
from arbitration.stamp.classification import Classification, Tier, classify_change
from arbitration.stamp.gates import GateResult, policy_gates, roster_gates
from arbitration.stamp.live import CheckState, same_login
from arbitration.stamp.people import as_shown_to_model, bots_reviewing, hold_labels, holding, people_reviewing, vouching
from arbitration.stamp.policy import NO_PERCENTILE
from arbitration.stamp.size import substantive
from arbitration.text import code, count, listing
from arbitration.verdict import Signal, SignalKind, Verdict

Band = Literal["STRONG", "MODERATE", "NONE"]


@dataclass(frozen=True, slots=True)
class Assurance:
    source: str | None
    """What gives independent assurance, if anything does."""
    familiarity: Band
    line: str
    """A digest for the model that holds nobody's words."""


def assurance_for(case: StampCase, paths: Sequence[str]) -> Assurance:
    band, request = _band(case), case.request
    if request is None:
        return Assurance(None, band, "Assurance: none, as this is not a request.")
    approvers = vouching(request, case.policy)
    source = None
    if approvers:
        source = f"{listing(map(code, approvers))} approved this commit"
    elif case.is_routine_update:
        source = "only patch and minor updates, by a bot that policy names"
    elif paths and all(_author_owns(case, path) for path in paths):
        source = "the author is a declared owner"
    elif band == "STRONG" and case.familiarity and set(paths) <= set(case.familiarity.own_files):
        source = "the author wrote most of the lines that change"
    remarks = as_shown_to_model(request, case.policy).remarks
    digest = (
        f"{count(len(approvers), 'independent approval')} of the current head",
        count(sum(remark.path is not None and not remark.resolved for remark in remarks), "unresolved inline comment"),
        count(sum(remark.path is None for remark in remarks), "discussion comment"),
        f"author's familiarity {band}",
        f"independent assurance {'present' if source else 'absent'}",
    )
    return Assurance(source, band, f"Assurance: {'; '.join(digest)}.")


def _author_owns(case: StampCase, path: str) -> bool:
    # A bare name in an ownership file is a team's, which anyone could register as a login.
    names = (f"@{case.request.author.login}", *case.request.author_teams) if case.request else ()
    return any(same_login(owner, name) for owner in case.owners.get(path, ()) for name in names)


def _band(case: StampCase) -> Band:
    past, policy = case.familiarity, case.policy.familiarity
    if past is None:
        return "NONE"
    if past.changed_lines and 100 * past.own_lines >= policy.strong.min_blame_overlap_pct * past.changed_lines:
        return "STRONG"
    recent = past.days_since_touch is not None and past.days_since_touch <= policy.moderate.max_days_since_touch
    return "MODERATE" if recent and past.prior_changes >= policy.moderate.min_prior_prs else "NONE"


class StampVerdict(StrEnum):
    """The outcome of a stamp run. An objection outranks those below it."""

    REFUSE = "REFUSE"
    WAIT = "WAIT"
    ESCALATE = "ESCALATE"
    ERROR = "ERROR"
    APPROVE = "APPROVE"
    DRY_RUN = "DRY-RUN"


@dataclass(frozen=True, slots=True)
class Objection:
    verdict: StampVerdict
    reason: str


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: StampVerdict
    objections: tuple[Objection, ...]
    """Weightiest first. A dry run lists those that a real run would have, short of asking the model."""
    gates: tuple[GateResult, ...]
    classification: Classification
    assurance: Assurance
    needs_model: bool
    """True when only the model's opinion is lacking. Until it is given, the verdict is ERROR."""

    @property
    def gates_passed(self) -> bool:
        return all(gate.passed for gate in self.gates)


_REFUSE, _WAIT, _ESCALATE, _ERROR = StampVerdict.REFUSE, StampVerdict.WAIT, StampVerdict.ESCALATE, StampVerdict.ERROR


def judge(case: StampCase) -> Judgement:
    kind = classify_change(case)
    assurance = assurance_for(case, _risky_paths(case, kind))
    by_roster = case.policy.mode == "roster"
    gates = roster_gates(case.request, case.policy) if by_roster else policy_gates(case, kind)
    # The tier gate only repeats the deny-list.
    found = [Objection(_REFUSE, gate.message) for gate in gates if not gate.passed and gate.gate != "tier"]
    found += _from_run(case)
    if not by_roster:
        found += (*_from_request(case), *_from_analysis(case), *_from_risk(case, kind, assurance))
        found += _from_model(case, kind)
        found += _from_ci(case, kind, found)
    else:
        found += _from_team_rules(case)
    needs_model = not (found or by_roster or case.dry_run or case.opinion)
    if needs_model:
        found.append(Objection(_ERROR, "The model gave no opinion."))
    found.sort(key=lambda objection: tuple(StampVerdict).index(objection.verdict))
    verdict = StampVerdict.DRY_RUN if case.dry_run else found[0].verdict if found else StampVerdict.APPROVE
    return Judgement(verdict, tuple(found), gates, kind, assurance, needs_model)


def _risky_paths(case: StampCase, kind: Classification) -> list[str]:
    """Return the paths that need assurance: all the code if the model or the percentile, which name none, see risk."""
    if (case.opinion and case.opinion.risky_territory) or _over_the_line(case):
        counted = [file for file in substantive(case) if file.is_product or not all(map(is_test, file.paths))]
        return sorted({*kind.risky_paths, *(file.path for file in counted or case.files)})
    return list(kind.risky_paths)


def _over_the_line(case: StampCase) -> str | None:
    """Say why the regression percentile makes the change risky territory, if it does."""
    line = case.policy.risky_percentile
    if case.analysis is None or line == NO_PERCENTILE:
        return None
    if (percentile := case.analysis.percentile) is None:
        return "its regression percentile is unknown"
    return f"regression percentile {percentile}, and policy's line is {line}" if percentile >= line else None


def _from_run(case: StampCase) -> Iterator[Objection]:
    if case.failure:
        yield Objection(_ERROR, case.failure)
    if case.policy_problem:
        yield Objection(_ESCALATE, f"Nothing is approved until the policy is fixed. {case.policy_problem}")
    if case.request and not any(fnmatchcase(case.request.target_branch, target) for target in case.targets):
        allowed = listing(map(code, case.targets)) if case.targets else "the default branch"
        widen = f"If {code(case.request.target_branch)} is protected too, whoever runs stamp can add it to"
        yield Objection(_REFUSE, f"Stamp approves only requests into {allowed}. {widen} `RG_STAMP_TARGETS`.")
    if case.request and case.request.dismissed_by:
        who = listing(code(login) if login else "someone" for login in case.request.dismissed_by)
        yield Objection(_REFUSE, f"Stamp's approval of this code was dismissed by {who}, so it is not given again.")
    if case.request and case.request.head != case.head and not case.failure:
        yield Objection(_WAIT, "The request has moved on from the commit that was judged.")


def _from_request(case: StampCase) -> Iterator[Objection]:
    request = case.request
    if request is None:
        return
    if holders := holding(request):
        yield Objection(_REFUSE, f"On hold by {listing(map(code, holders))}, who can approve or comment `/unhold`.")
    if labels := hold_labels(request):
        yield Objection(_REFUSE, f"On hold by the label {code(labels[0])}.")
    if people := people_reviewing(request, case.policy):
        yield Objection(_REFUSE, f"A review by {listing(map(code, people))} is under way (👀).")
    if bots := bots_reviewing(request, case.policy):
        yield Objection(_WAIT, f"A review by {listing(map(code, bots))} is still under way (👀).")
    if request.has_conflicts is None:
        yield Objection(_WAIT, "The forge has not yet worked out whether there are conflicts.")
    if request.unread:
        yield Objection(_ERROR, f"Could not read all of {listing(request.unread)}.")


def _from_ci(case: StampCase, kind: Classification, found: Sequence[Objection]) -> list[Objection]:
    """Object to failing or skipped CI. Wait for running CI only if its passing could lead to an approval."""
    if case.request is None:
        return []
    if failed := ci_in(CheckState.FAILURE, case.request, case.policy):
        return [Objection(_REFUSE, f"CI did not pass on this commit: {listing(map(code, failed))}.")]
    is_prose = kind.tier is Tier.T0 and not any(is_test(file.path) for file in case.files)
    if case.skips_ci and case.policy.ci.is_on and not (is_prose or case.request.is_approved_by_us):
        return [Objection(_ESCALATE, "The last commit's message tells CI not to run. Push one that lets it.")]
    running = ci_awaited(case)
    if running and all(objection.verdict is _WAIT for objection in found):
        return [Objection(_WAIT, f"CI has not finished on this commit: {running}.")]
    return []


def _from_analysis(case: StampCase) -> Iterator[Objection]:
    if case.analysis is None:
        if not case.failure:
            yield Objection(_ERROR, "The change was not analysed.")
        return
    for signal in case.analysis.signals:
        reason = _reason_for(signal, case.analysis.signals)
        if signal.verdict is Verdict.PROCEED or (signal.kind is SignalKind.BROKEN_POLICY and case.policy_problem):
            continue
        if signal.kind is SignalKind.AGENT_FAILURE and signal.agent in (AgentName.AI_REVIEWER, "git"):
            yield Objection(_ERROR, reason)  # An outage is no judgement of the change.
        else:
            yield Objection(_REFUSE if signal.verdict is Verdict.HOLD else _ESCALATE, reason)
    if findings := case.analysis.findings:
        yield Objection(_ESCALATE, f"A person should weigh what the analysis found: {listing(findings)}.")
    if unread := case.analysis.unread_paths:
        yield Objection(_ESCALATE, f"Only a person can check {listing(map(code, unread))}, which could not be read.")
    if passed_over := case.analysis.passed_over:
        yield Objection(_ESCALATE, f"A person should confirm that nothing deploys {listing(map(code, passed_over))}.")


def _from_team_rules(case: StampCase) -> Iterator[Objection]:
    """Object to a listed author's change if a team rule fires, or if the rules could not all be tried."""
    signals = case.analysis.signals if case.analysis else ()
    for signal in signals:
        untried = signal.kind is SignalKind.AGENT_FAILURE and signal.agent == AgentName.ROLLOUT_RISK
        if untried or signal.kind is SignalKind.TEAM_RULE:
            yield Objection(_REFUSE if signal.verdict is Verdict.HOLD else _ESCALATE, _reason_for(signal, signals))


def _reason_for(signal: Signal, signals: Sequence[Signal]) -> str:
    """Word a signal as an objection. It names a verdict only if that is the verdict of the whole analysis."""
    if signal.verdict is not Verdict.HOLD and any(other.verdict is Verdict.HOLD for other in signals):
        return f"The analysis also reports: {signal.detail}."
    return f"The analysis gives {signal.verdict}: {signal.detail}."


def _from_risk(case: StampCase, kind: Classification, assurance: Assurance) -> Iterator[Objection]:
    if (paths := _risky_paths(case, kind)) and not assurance.source:
        needs = "needs a maintainer's approval of this commit, or an author who owns or wrote the code"
        by_rank = _over_the_line(case)
        named = [
            code(path) + (f" as {case.territory[path]}" if path in case.territory else "")
            for path in (kind.risky_paths if by_rank else paths)
        ]
        why = "; ".join(filter(None, (by_rank, listing(named) if named else None)))
        yield Objection(_ESCALATE, f"Risky territory ({why}) {needs}.")


def _from_model(case: StampCase, kind: Classification) -> Iterator[Objection]:
    opinion = case.opinion
    if opinion is None:
        return
    if opinion.verdict != "APPROVE":
        refuses = opinion.verdict == "REFUSE" and kind.tier is not Tier.T0
        yield Objection(_REFUSE if refuses else _ESCALATE, "The model does not approve.")
    elif opinion.risk == "high":
        yield Objection(_ESCALATE, "The model rates the risk as high.")
    elif opinion.issues and case.issues_escalate:
        yield Objection(_ESCALATE, "The model approves, yet lists a problem.")
