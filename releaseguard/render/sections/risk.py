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
    # The rationale already says why history is left out.
    notes = [tier.note for name, tier in assessment.tiers.items() if tier.dimensions or name != "history"]
    points = [Point("", text) for text in (assessment.rationale, *notes) if text]
    yield Section("Risk", gist, [*points, _regression(assessment.regression)], list(_breakdown(assessment)))


def _breakdown(assessment: RiskAssessment) -> Iterator[tuple[str, str, str]]:
    yield "Tier", "Score", "Signal"
    for name, weight in assessment.weights.items():
        tier = assessment.tiers[name]
        title = f"{_TITLES[name]}: {float(tier.score or 0):.1f}, weighing {weight}%"
        for position, dimension in enumerate(sorted(tier.counted, key=lambda each: -each.score)):
            yield "" if position else title, f"{float(dimension.score):.2g}", dimension.phrase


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
