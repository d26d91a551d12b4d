"""What a change does to Python, npm, Go and Cargo dependencies."""

from agents.rollout_risk.dependencies.rules import DETECTOR

DETECTORS = (DETECTOR,)
