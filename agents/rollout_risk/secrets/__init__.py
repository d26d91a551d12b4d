"""Credentials and private keys that the change adds, in any text file."""

from agents.rollout_risk.secrets.rules import DETECTOR

DETECTORS = (DETECTOR,)
