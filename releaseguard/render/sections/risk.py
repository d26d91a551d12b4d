"""The risk score with its breakdown, and the chance of a regression."""

from collections.abc import Iterator

from arbitration.decision import Decision
from arbitration.risk.assessment import Regression, RiskAssessment
from arbitration.text import listing
from releaseguard.render.headline import Point
from releaseguard.render.sections.section import Section

_TITLES = {"metadata": "Metadata", "history": "History", "issue": "Linked issue"}


def risk(decision: Decision) -> Iterator[Section]:
    assessment = decision.risk
    if assessment is None or not decision.change.files:
        return
    gist = f"{assessment.level} ({assessment.score}/5)" + ("" if assessment.history.dimensions else ", without history")
    if (percentile := assessment.regression.percentile) is not None:
        gist += f". For regressions, riskier than {percentile}% of recent changes"
    points = [Point("", assessment.rationale), *_tiers(assessment), _regression(assessment.regression)]
    yield Section("Risk", gist, points)


def _tiers(assessment: RiskAssessment) -> Iterator[Point]:
    for name, tier in assessment.tiers.items():
        if tier.score is None:
            continue
        rows = tuple(f"Score {float(dimension.score):.2g}: {dimension.phrase}" for dimension in tier.counted)
        share = f"{float(tier.score):.1f}/5, weighing {assessment.weights[name]}%"
        yield Point("", f"{_TITLES[name]}: {share}. {tier.note}".strip(), rows)
    if assessment.issue.score is None:
        yield Point("", assessment.issue.note)


def _regression(regression: Regression) -> Point:
    chance = f"{regression.probability:.0%}" if regression.probability >= 0.01 else "under 1%"
    source = "this repository's own past" if regression.calibrated else "other projects' past"
    standing = f"Riskier than {regression.percentile}% of the last {regression.compared_with} changes here."
    notes = (
        "No percentile: too few earlier changes could be read." if regression.percentile is None else standing,
        f"Raised most by {listing(regression.factors)}." if regression.factors else "",
        "Low risk is not safe: small changes cause regressions too.",
    )
    return Point(
        "", f"Chance of being blamed for a bug later: {chance}, going by {source}.", tuple(filter(None, notes))
    )
