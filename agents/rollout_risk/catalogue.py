"""Every detector, and so every rule. Each family is imported when it is first needed."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import import_module
from typing import Any

from agents.evidence.secrets import is_env_file
from agents.rollout_risk.rule import Detector, Rule
from arbitration.change import Change, paths_of
from arbitration.paths import extension_of, is_code

_READS_PROGRAMS = {
    "secrets": True,
    "config": False,
    "migrations": True,
    "infra": False,
    "ci": False,
    "dependencies": True,
    "protobuf": False,
    "openapi": False,
    "spec_drift": True,
    "policy_change": False,
    "links": True,
}
"""Each module that has `DETECTORS`, and whether a change to nothing but programs and prose can concern it."""


def detectors_for(change: Change) -> Iterator[Detector[Any]]:
    only_programs = all(map(_is_program_or_prose, paths_of(change.files)))
    for family, reads_programs in _READS_PROGRAMS.items():
        if reads_programs or not only_programs:
            yield from _detectors(family)


def _is_program_or_prose(path: str) -> bool:
    extension = extension_of(path)
    return extension not in ("tf", "proto") if is_code(path) else extension in ("md", "rst") and not is_env_file(path)


def _detectors(family: str) -> tuple[Detector[Any], ...]:
    detectors: tuple[Detector[Any], ...] = import_module(f"agents.rollout_risk.{family}").DETECTORS
    return detectors


class _Rules(Mapping[str, Rule[Any]]):
    @cached_property
    def _by_id(self) -> dict[str, Rule[Any]]:
        return {rule.id: rule for family in _READS_PROGRAMS for each in _detectors(family) for rule in each.rules}

    def __getitem__(self, id: str) -> Rule[Any]:
        return self._by_id[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)


RULES: Mapping[str, Rule[Any]] = _Rules()
