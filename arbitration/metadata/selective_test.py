"""The selective-test agent's metadata."""

from typing import Literal, TypedDict


class SelectedTests(TypedDict):
    analysis_level: Literal["L1", "L2", "L3"]
    confidence: float
    run_all: bool
    required: list[str]
    skippable: list[str]
    reason: str
    fallback_chain: list[str]
