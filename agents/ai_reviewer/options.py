"""What the environment tells the reviewer. What a team decides is in the policy."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from agents.ai_reviewer.retrieval.options import RetrievalOptions

Provider = Literal["anthropic", "bedrock", "vertex"]

CLOUD_SIGN_IN = "(cloud sign-in)"
"""Stands for the key when Bedrock or Vertex is to find the machine's own credentials."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: Provider
    key: str = field(repr=False)
    base_url: str | None


@dataclass(frozen=True, slots=True)
class ReviewerOptions:
    provider: Provider = "anthropic"
    send_untracked: bool = False
    projects_dir: Path | None = None
    service_name: str = ""
    service_types: tuple[str, ...] = ("backend",)
    retrieval: RetrievalOptions = field(default_factory=RetrievalOptions)
