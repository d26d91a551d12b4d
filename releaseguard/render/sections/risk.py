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
    standing = _standing(assessment.regression)
    gist = f"{assessment.level} ({assessment.score}/5)" + (f"; {standing}" if standing else "")
    points = [Point("", assessment.rationale), *_tiers(assessment), _regression(assessment.regression)]
    yield Section("Risk", gist, points)


def _tiers(assessment: RiskAssessment) -> Iterator[Point]:
    for name, tier in assessment.tiers.items():
        if tier.score is None:
            yield Point("", f"{_TITLES[name]}: left out. {tier.note}")
            continue
        rows = tuple(f"{float(dimension.score):.2g}/5: {dimension.phrase}" for dimension in tier.counted)
        share = f"{float(tier.score):.1f}/5, weighing {assessment.weights[name]}%"
        yield Point("", f"{_TITLES[name]}: {share}. {tier.note}".strip(), rows)


def _regression(regression: Regression) -> Point:
    chance = f"about {regression.probability:.1%}" if regression.probability >= 0.001 else "under 0.1%"
    source = "this repository's model" if regression.calibrated else "a model of other projects"
    notes = (
        f"Among the last {regression.compared_with} changes here: {standing}."
        if (standing := _standing(regression))
        else "No percentile: too few earlier changes could be read.",
        f"Raised most by {listing(regression.factors)}." if regression.factors else "",
        "Low risk is not safe: small changes cause regressions too.",
    )
    text = f"Regression: {chance} of changes like this are later named as a bug's cause, by {source}."
    return Point("", text, tuple(filter(None, notes)))


def _standing(regression: Regression) -> str:
    if regression.percentile is None:
        return ""
    return f"more likely to regress than {regression.percentile}% of recent changes"
