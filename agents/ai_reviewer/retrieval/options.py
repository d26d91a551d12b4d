"""What retrieval searches besides the repository, and with which embedding model."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from arbitration.section import Paths, Section

MODEL_NAME = "all-MiniLM-L6-v2"
_REMOTE = re.compile(r"[\w+]+://|[\w.-]+@[\w.-]+:")


class Source(Section):
    name: str = Field(min_length=1)
    path: str = ""
    """A folder or a file; with `repo`, a folder inside it."""
    repo: str = ""
    ref: str = Field(default="HEAD", min_length=1)
    globs: Paths = ()
    scope: str = "global"

    @field_validator("path", "repo")
    @classmethod
    def _is_local(cls, place: str) -> str:
        if _REMOTE.match(place):
            raise ValueError("nothing is fetched during a review, so clone it first and give the clone's folder")
        return place

    @field_validator("scope")
    @classmethod
    def _known_scope(cls, scope: str) -> str:
        if not re.fullmatch(r"global|repo:\s*\S.*", scope):
            raise ValueError("write `global` or `repo:NAME`")
        return scope

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if not (self.path or self.repo):
            raise ValueError("give it a `path` or a `repo`")
        if self.ref != "HEAD" and not self.repo:
            raise ValueError("`ref` needs a `repo`")
        return self


@dataclass(frozen=True, slots=True)
class RetrievalOptions:
    sources: tuple[Source, ...] = ()
    model_folder: Path | None = None
    """None means keywords alone."""
    repository_names: tuple[str, ...] = ()
    """What CI calls this repository, for a source's scope."""
