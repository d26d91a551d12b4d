"""The reply that the model must give."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class ReportedFinding(BaseModel):
    model_config = ConfigDict(extra="forbid")

    severity: Literal["critical", "high", "medium", "low"]
    confidence: Literal["high", "medium", "low"]
    category: Literal["bug", "breakage", "security", "data_loss", "performance"]
    title: str = Field(description="One line that states the problem.")
    body: str = Field(description="What goes wrong, and for which input.")
    suggestion: str = Field(description="The smallest fix.")
    file: str = Field(description="The path, as in the FILE line.")
    line: int = Field(description="The number printed beside the quoted line.")
    quote: str = Field(description="One added or removed line, copied exactly, without its sign or number.")


class Review(BaseModel):
    model_config = ConfigDict(extra="forbid")

    summary: str = Field(description="One sentence.")
    findings: list[ReportedFinding]
