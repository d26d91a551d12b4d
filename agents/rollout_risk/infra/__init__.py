"""Kubernetes, Helm, Compose, Dockerfiles and Terraform."""

from agents.rollout_risk.infra.rules import DETECTOR

DETECTORS = (DETECTOR,)
