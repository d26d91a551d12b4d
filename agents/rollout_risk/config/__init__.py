"""Key-level changes in configuration files."""

from agents.rollout_risk.config.rules import DETECTOR

DETECTORS = (DETECTOR,)
