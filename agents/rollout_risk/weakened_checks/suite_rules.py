"""Rules for tests that a change removes, skips or makes easier to pass."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from agents.evidence.code.syntax import GRAMMARS, parser_for
from agents.rollout_risk.rule import Detector, Hit, rule
from agents.rollout_risk.scan import Scan
from agents.rollout_risk.weakened_checks import go, javascript, python
from agents.rollout_risk.weakened_checks.code_changes import CodeChanges
from agents.rollout_risk.weakened_checks.comparison import Comparison, Weakening
from agents.rollout_risk.weakened_checks.files import holds_tests, is_harness
from agents.rollout_risk.weakened_checks.hooks import Found, new_hooks
from agents.rollout_risk.weakened_checks.suite import Test
from arbitration.change import Content, FileChange, FileStatus
from arbitration.findings import WHOLE_CHANGE, Severity
from arbitration.paths import extension_of, is_test_name
from arbitration.text import code, count, listing, shortened

_READERS = {"python": python.READER, "go": go.READER}


@dataclass(frozen=True)
class Suites:
    comparison: Comparison
    hooks: list[tuple[str, Found]]


def suites(scan: Scan) -> Iterator[Suites]:
    evidence = scan.evidence
    files = [file for file in scan.change.files if any(map(is_harness, file.paths))]
    if evidence.patch_only:
        if any(file.status is not FileStatus.ADDED for file in files):
            scan.disclose(WHOLE_CHANGE, "Tests were not compared with what they checked before.")
        return
    # Test files are long and most changes weaken nothing, so Python's edited tests are compared first. The others can
    # only explain a weakening away, as a duplicate does.
    found = _compare(scan, files, only_edited=True)
    if not any(file.path.endswith(".py") for file in files):
        yield found
    elif any(next(iter(each.check(found)), None) for each in _RULES):
        del found  # Its syntax trees are large.
        yield _compare(scan, files, only_edited=False)


def _compare(scan: Scan, files: list[FileChange], *, only_edited: bool) -> Suites:
    evidence = scan.evidence
    before: list[Test] = []
    after: list[Test] = []
    hooks: list[tuple[str, Found]] = []
    for file in files:
        old_text, new_text = evidence.old_text(file), evidence.new_text(file)
        if old_text is None:
            continue
        grammar = GRAMMARS.get(extension_of(file.path)) or GRAMMARS[extension_of(file.base_path)]
        texts = [old_text, new_text or ""]
        parts = (
            [*map(python.without_unedited_tests, texts, texts[::-1])] if only_edited and grammar == "python" else texts
        )
        old, new = _parse(grammar, parts)
        if (old.has_error or new.has_error) and parts != texts:
            old, new = _parse(grammar, texts)
        hooks += ((file.path, found) for found in new_hooks(grammar, file, old, new))
        was, now = _tests_in(file, grammar, old, new)
        if new_text is None and file.content is not Content.SYMLINK:
            if any(test.ran for test in was):
                scan.could_not_read(file.path, "It held tests, and its text can no longer be read.")
            continue
        before += was
        after += now
    code_files = (file for file in scan.change.files if not any(map(is_test_name, file.paths)))
    moves = {file.old_path: file.path for file in files if file.old_path and file.status is FileStatus.RENAMED}
    added = [line.text for file in files for line in file.added_lines()]
    return Suites(Comparison(before, after, CodeChanges(code_files, evidence), moves, added), hooks)


def _parse(grammar: str, texts: Sequence[str]) -> Iterator[Node]:
    return (parser_for(grammar).parse(text.encode()).root_node for text in texts)


def _tests_in(file: FileChange, grammar: str, old: Node, new: Node) -> tuple[list[Test], list[Test]]:
    reader = _READERS.get(grammar, javascript.READER)
    had_tests = holds_tests(file.base_path) and file.status is not FileStatus.COPIED
    is_hidden = is_test_name(file.base_path) and not is_test_name(file.path) and "__tests__/" not in file.path
    before = list(reader.tests(reader, file.base_path, old)) if had_tests else []
    after = list(reader.tests(reader, file.path, new)) if holds_tests(file.path) and not is_hidden else []
    if grammar == "python":  # A later definition replaces an earlier one.
        before, after = (list({(t.groups, t.name): t for t in tests}.values()) for tests in (before, after))
    if new.has_error:  # What the grammar could not follow is not gone.
        found, source = {test.name for test in after}, (new.text or b"").decode()
        before = [t for t in before if t.name in found or not re.search(rf"(?<!\w){re.escape(t.name)}(?!\w)", source)]
        after = [test for test in after if not test.node.has_error]
        before = [test for test in before if test.name not in found - {each.name for each in after}]
    return before, after


def _group_hits(change: Suites, found: Iterable[Weakening], title: str) -> Iterator[Hit]:
    """Give one hit for each file's certain weakenings, and one for all the doubtful ones.

    One rewrite of the tests touches many files, and medium findings in three would ask for a review.
    """
    groups: dict[str | None, list[Weakening]] = defaultdict(list)
    for each in found:
        groups[each.test.path if each.is_certain else None].append(each)
    for path, group in groups.items():
        first, names = group[0], list(dict.fromkeys(code(shortened(each.test.name, 80)) for each in group))
        text = title.format(tests=listing(names), detail=first.detail)
        if others := len({each.test.path for each in group}) - 1:
            text += f" (here and in {count(others, 'other file')})"
        yield Hit(
            change.comparison.moves.get(first.test.path, first.test.path),
            first.line,
            text,
            "\n".join(sorted(names)),
            first.side,
            severity=None if path else Severity.MEDIUM,
        )


@rule(
    "test-removed",
    "weakened_checks",
    Severity.HIGH,
    reason="Whatever remains of the code that the test covered can now break unnoticed.",
    remedy="Keep the test and fix what makes it fail. If the behaviour changed on purpose, test the new behaviour.",
)
def removed(change: Suites) -> Iterator[Hit]:
    return _group_hits(change, change.comparison.removed_tests(), "Test removed {detail}: {tests}")


@rule(
    "test-skipped",
    "weakened_checks",
    Severity.HIGH,
    reason="A test that ran no longer does, or may now fail, so a green run says less than it did.",
    remedy="Take out the skip or `only`, and fix what makes the test fail.",
)
def skipped(change: Suites) -> Iterator[Hit]:
    yield from _group_hits(change, change.comparison.skipped_tests(), "Test switched off by {detail}: {tests}")
    yield from _group_hits(change, change.comparison.focused_tests(), "{detail} switches off every test but {tests}")


@rule(
    "test-assertion-removed",
    "weakened_checks",
    Severity.HIGH,
    reason="The test still passes, but no longer checks what it did.",
    remedy="Keep the assertion and fix the code. If the behaviour changed on purpose, assert the new result.",
)
def assertion_removed(change: Suites) -> Iterator[Hit]:
    return _group_hits(change, change.comparison.removed_assertions(), "Assertion or case removed from {tests}")


@rule(
    "test-assertion-loosened",
    "weakened_checks",
    Severity.HIGH,
    reason="The test now passes on results that it used to reject.",
    remedy="Keep the assertion as strict as it was. If the behaviour changed on purpose, assert the new result.",
)
def assertion_loosened(change: Suites) -> Iterator[Hit]:
    return _group_hits(change, change.comparison.loosened_assertions(), "Assertion loosened in {tests}: {detail}")


@rule(
    "test-result-forced",
    "weakened_checks",
    Severity.HIGH,
    reason="The run can be green although tests fail, or never run.",
    remedy="Take the hook out, and fix what makes the tests fail.",
)
def result_forced(change: Suites) -> Iterator[Hit]:
    for (path, effect), found in {(path, found.effect): found for path, found in reversed(change.hooks)}.items():
        yield Hit(path, found.line, effect, effect, severity=None if found.is_certain else Severity.MEDIUM)


_RULES = (removed, skipped, assertion_removed, assertion_loosened, result_forced)
DETECTOR = Detector("tests", suites, _RULES)
