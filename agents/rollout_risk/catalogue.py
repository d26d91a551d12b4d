"""Every detector, and so every rule."""

from typing import Any

from agents.rollout_risk import (
    ci,
    config,
    dependencies,
    infra,
    links,
    migrations,
    openapi,
    policy_change,
    protobuf,
    secrets,
    spec_drift,
)
from agents.rollout_risk.rule import Detector, Rule

DETECTORS: tuple[Detector[Any], ...] = (
    *secrets.DETECTORS,
    *config.DETECTORS,
    *migrations.DETECTORS,
    *infra.DETECTORS,
    *ci.DETECTORS,
    *dependencies.DETECTORS,
    *protobuf.DETECTORS,
    *openapi.DETECTORS,
    spec_drift.DETECTOR,
    policy_change.DETECTOR,
    links.DETECTOR,
)

RULES: dict[str, Rule[Any]] = {rule.id: rule for detector in DETECTORS for rule in detector.rules}
