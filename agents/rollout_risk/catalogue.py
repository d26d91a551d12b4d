"""Every detector, and so every rule."""

from typing import Any

from agents.rollout_risk import policy_change, spec_drift
from agents.rollout_risk.config import rules as config
from agents.rollout_risk.rule import Detector, Rule

DETECTORS: tuple[Detector[Any], ...] = (
    config.DETECTOR,
    spec_drift.DETECTOR,
    policy_change.DETECTOR,
)

RULES: dict[str, Rule[Any]] = {rule.id: rule for detector in DETECTORS for rule in detector.rules}
