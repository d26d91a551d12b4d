"""Level L1: the tests that changed, and the tests named after the files that changed."""

from dataclasses import dataclass

from agents.evidence import Evidence
from agents.selective_test.naming import NamedTests, is_runnable_test
from arbitration.change import Change, FileChange, FileStatus
from arbitration.findings import AgentName, AgentResult
from arbitration.metadata.selective_test import SelectedTests
from arbitration.paths import PathKind, classify, is_code
from arbitration.text import code, count

_L1_CONFIDENCE = 0.5


@dataclass(frozen=True)
class SelectiveTestAgent:
    name: str = AgentName.SELECTIVE_TEST

    async def analyze(self, change: Change, evidence: Evidence) -> AgentResult:
        relevant = [file for file in change.files if not _is_prose(file)]
        present = [file.path for file in change.files if file.status is not FileStatus.DELETED]
        required = {path for path in present if is_runnable_test(path)}
        touched = {path for file in relevant for path in (file.path, file.base_path)}
        if sources := [path for path in touched if is_code(path) and classify(path) is not PathKind.TEST]:
            tests = NamedTests(present if evidence.patch_only else evidence.head.paths)
            required.update(test for path in sources for test in tests.tests_of(path))

        unbounded = _why_run_all(relevant, required, evidence)
        if unbounded:
            summary = f"Run the whole suite{f', starting with {_files(required)}' if required else ''}."
        else:
            summary = f"Run {_files(required)}." if required else "No test is needed."
        plan = SelectedTests(
            analysis_level="L1",
            confidence=_L1_CONFIDENCE,
            run_all=unbounded is not None,
            required=sorted(required),
            skippable=[],
            reason=unbounded or ("Chosen by file name." if relevant else "No code, test or config changed."),
            fallback_chain=["L1"],
        )
        return AgentResult(self.name, summary=summary, metadata=plan)


def _is_prose(file: FileChange) -> bool:
    return all(classify(path) is PathKind.DOCS and not is_code(path) for path in (file.path, file.base_path))


def _why_run_all(relevant: list[FileChange], required: set[str], evidence: Evidence) -> str | None:
    if not relevant:
        return None
    if evidence.patch_only:
        return "A patch shows only the tests that it changes."
    minimum = evidence.policy.selective_test.min_confidence
    if minimum > _L1_CONFIDENCE:
        return f"File names alone give confidence {_L1_CONFIDENCE}, under the minimum of {minimum:g}."
    for file in relevant:
        if classify(file.path) is not PathKind.SOURCE and not is_runnable_test(file.path):
            return f"Any test could depend on {code(file.path)}."
    return None if required else "No test is named after the changed files."


def _files(tests: set[str]) -> str:
    return count(len(tests), "related test file")
