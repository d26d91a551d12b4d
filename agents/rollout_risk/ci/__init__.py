"""GitHub, Gitea and Forgejo workflows and actions, and GitLab CI."""

from agents.rollout_risk.ci.rules import DETECTOR

DETECTORS = (DETECTOR,)
