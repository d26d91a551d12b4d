"""The AI reviewer's metadata."""

from typing import TypedDict


class ModelUsage(TypedDict):
    model: str
    input_tokens: int
    output_tokens: int
