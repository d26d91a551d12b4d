"""Follows each test across a change, wherever it moved, and says what it no longer checks.

A removed test is medium if new tests may replace it, if it names something that the code lost or deprecated, or if it
ran only under a condition. It is no finding if it was merged into a table, was a duplicate or never ran.
A conditional `return` that comes with new assertions is medium. So is an assertion that is cut from a rewritten or
split test, or that becomes a partial match as the code changes. One that moved to a helper or another test is kept.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tree_sitter import Node

from agents.evidence.code.syntax import children, line_of, text_of
from agents.rollout_risk.weakened_checks import nodes
from agents.rollout_risk.weakened_checks.assertions import Assertion, Strength
from agents.rollout_risk.weakened_checks.code_changes import CodeChanges
from agents.rollout_risk.weakened_checks.suite import WORD, Skip, Test, code_lines
from arbitration.text import code, shortened, words

_RENAME_SIMILARITY = 0.7
_MAX_RENAME_COMPARISONS = 250_000
_ABSORBED_SHARE = 0.7
_WIDE_TOLERANCE = 0.01
# A test that is skipped for one of these still runs elsewhere.
_MACHINE = re.compile(
    r"(?i)version|platform|implementation|pypy|\bpy_?\d|linux|windows|win32|(\b|_|is)(win|mac)(os)?\b|darwin|bsd"
    r"|\bos\.name|goos|arch\b|arm64|amd64|gete?uid|browser|testing\.short|\b(race|cgo|wasm|unix|go1)\b"
    r"|missing|installed|available|which\(|find_spec"
)
_ANY_USUAL_MACHINE = re.compile(r"""(?i)(sys\.version_info >=? \((2\b.*|3,?|3, [0-8])\)|[\w.()]+ ===? ["']linux["'])""")
# A condition on none of these is about a mode of the project's own, which may well be new.
_EVASIVE = re.compile(
    r"(?i)env|ci\b|date|time|flak|skip|broken|disable|slow|\bexcept\b|\bcatch\b|^the case is|^tags:|==\s*[\"'\d]"
)
_SET_UP = re.compile(r"(?i)set_?up|before")
_ONLY_PRINTS = re.compile(r"(?i)(print|log|warn|info|debug)\w*")
_OF_THE_FRAMEWORK = re.compile(r"assert|expect|to[A-Z]|(it|test|raises|Run|Errorf?|Fatalf?|(No)?Error|Equal|len|str)$")


@dataclass(frozen=True)
class Weakening:
    test: Test
    line: int
    is_certain: bool
    detail: str = ""
    side: Literal["head", "base"] = "head"


class Comparison:
    def __init__(
        self, before: list[Test], after: list[Test], code: CodeChanges, moves: dict[str, str], added_lines: list[str]
    ) -> None:
        """`moves` gives the new path of each renamed file, and `added_lines` are those of the files of tests."""
        self._code, self._before, self._after, self.moves = code, before, after, moves
        self._added_words = set(WORD.findall("\n".join(code_lines(added_lines))))
        pairs, self._gone, self._new = _pair_up(before, after, moves)
        self._pairs = [
            (old, new) for old, new in pairs if old.text != new.text or _conditions(old.marks) != _conditions(new.marks)
        ]
        # A test that never ran checked nothing, so it has nothing to lose.
        self._checking = [(old, new) for old, new in self._pairs if old.ran or old.is_helper]

    def removed_tests(self) -> Iterator[Weakening]:
        gone = [test for test in self._gone if test.ran and not self._code.removes_subject_of(test, self._whole(test))]
        balance = Counter(test.path for test in self._new if test.ran and test in self._growing)
        balance.subtract(test.path for test in gone)
        for test in gone:
            has_successor = any(_shares_subject(test, other) for other in self._growing)
            if (has_successor and self._is_absorbed(test)) or self._is_duplicate(test):
                continue
            is_rewritten = balance[test.path] >= 0 and any(other.path == test.path for other in self._growing)
            is_explained = has_successor or is_rewritten or test.skips or self._code.removes_term_in(self._whole(test))
            doubt = "perhaps with its code or for another test" if is_explained else "while its code stays"
            yield Weakening(test, test.line, not is_explained, doubt, "base")

    def _whole(self, test: Test) -> str:
        """Return the text of a test that is gone, with its groups' names and attributes, and helpers that went too."""
        helpers = (each for each in self._gone if each.is_helper and each.path == test.path)
        used = (
            h
            for h in helpers
            if h.name in test.words or (h.groups and h.groups == test.groups[: len(h.groups)] and _SET_UP.match(h.name))
        )
        beside = children(test.node.parent) if test.groups else []
        attributes = (text_of(node) for node in beside if node.type in ("expression_statement", "assignment"))
        return "\n".join((*test.groups, test.text, *attributes, *(helper.text for helper in used)))

    def skipped_tests(self) -> Iterator[Weakening]:
        for old, new in self._pairs:
            known = _conditions(old.skips)
            fresh = [skip for skip in new.skips if skip.condition not in known]
            skip = min(fresh, key=lambda skip: bool(skip.condition), default=None)
            if skip is None or "" in known:
                continue
            if not skip.condition:
                yield Weakening(new, skip.line, True, code(skip.how))
            elif len(_conditions(new.skips)) > len(known):  # Otherwise a condition may only have been reworded.
                detail = f"{code(skip.how)} when {code(shortened(skip.condition, 60))}"
                is_rewritten = skip.how in ("return", "continue") and self._gains[new]  # It may guard the new checks.
                yield Weakening(new, skip.line, not is_rewritten and self._is_evasion(new, skip), detail)

    def _is_evasion(self, test: Test, skip: Skip) -> bool:
        """Whether a skip depends on the run, on one case, on the result, or on a switch in the same file."""
        if module := re.fullmatch(r"(\w+).* is missing", skip.condition):
            return not self._code.may_install(module[1], test.path)
        if _is_evasive(skip.condition):
            return True
        name = WORD.findall(skip.condition.removeprefix("not "))[:1]
        root = [test.node, *(up for up, _ in nodes.ancestors(test.node))][-1]
        is_switch = name and re.search(rf"\b{re.escape(name[0])}\s*=\s*([Tt]rue|[Ff]alse)\b", text_of(root))
        return bool(is_switch) or any(_looks_at(each, skip.condition) for each in test.assertions)

    def focused_tests(self) -> Iterator[Weakening]:
        known = {(self.moves.get(test.path, test.path), test.name) for test in self._before if test.focus}
        for test in self._after:
            if test.focus and (test.path, test.name) not in known:
                yield Weakening(test, test.focus.line, True, code(test.focus.how))

    def removed_assertions(self) -> Iterator[Weakening]:
        for old, new in self._checking:
            lost = [each.node for each, successors in self._successors(old, new) if not successors]
            lost += self._lost_rows(old, new)
            if not lost or not (new.ran or new.is_helper) or self._delegates(old, new):
                continue
            may_check_otherwise = self._gains[new] or not all(map(_ONLY_PRINTS.fullmatch, new.calls - old.calls))
            is_plain_cut = set(new.lines) <= set(old.lines) or not may_check_otherwise
            is_split = any(test.path == new.path and _shares_subject(old, test) for test in self._new if test.ran)
            is_certain = (is_plain_cut or not new.live_assertions) and not is_split
            # What else went from the test may be what the assertion was about.
            cut = "\n".join(set(old.lines) - set(new.lines))
            for node in () if self._code.removes_definition_in(cut) else lost:
                if not self._code.removes_term_in(text_of(node)):
                    yield Weakening(new, line_of(node), is_certain, side="base")

    def loosened_assertions(self) -> Iterator[Weakening]:
        for old, new in self._checking:
            growth = sum(map(_is_precise, new.assertions)) - sum(map(_is_precise, old.assertions))
            for was, successors in self._successors(old, new):
                if not successors or not all(_is_looser(was, now) for now in successors):
                    continue
                now = max(successors, key=lambda each: each.strength or 0)
                if now.strength is Strength.NOTHING:
                    yield Weakening(new, line_of(now.node), True, _how(was, now))
                elif not self._delegates(old, new):
                    is_made_up_for = growth > _is_precise(now) - _is_precise(was)
                    is_certain = not is_made_up_for and self._is_plainly_looser(was, now)
                    yield Weakening(new, line_of(now.node), is_certain, _how(was, now))

    def _is_plainly_looser(self, was: Assertion, now: Assertion) -> bool:
        if not _is_related(was, now) and (now.strength is not Strength.PRESENT or was.strength is Strength.TRUE):
            return False
        if was.text == now.text:
            return _is_evasive(now.condition) or _looks_at(now, now.condition)
        if now.strength is Strength.PART and (was.subjects.isdisjoint(now.subjects) or not self._code.is_empty):
            return False  # A message or a result that the code now spells otherwise is often matched in part.
        # A test that pinned a bug is turned round by the fix: what it demanded, it now rules out.
        is_same = _values(was) == _values(now) or not (_values(was) - was.subjects).isdisjoint(_values(now))
        is_reversed = now.strength is Strength.PRESENT and len(now.operands) > 1 and is_same
        return self._code.is_empty or not (is_reversed or self._code.removes_term_in(text_of(was.node)))

    def _successors(self, old: Test, new: Test) -> Iterator[tuple[Assertion, list[Assertion]]]:
        """Yield each assertion that the test lost, with the new ones that may stand for it."""
        lost, gained = _without(old.live_assertions, new.assertions), _without(new.assertions, old.assertions)
        unclaimed = [now for now in gained if not any(_is_related(was, now) for was in lost)]
        for was in lost:
            related = [now for now in gained if _is_related(was, now)]
            has_moved = any(was.text in texts for test, texts in self._gains.items() if test is not new)
            is_repeated = any(was.text == each.text for each in new.live_assertions) and "err" in was.subjects
            if related or not (has_moved or is_repeated):
                yield was, related or unclaimed

    @cached_property
    def _gains(self) -> dict[Test, set[str]]:
        """The assertions that each changed or new test gained."""
        changed = {new: _without(new.live_assertions, old.assertions) for old, new in self._pairs}
        gained = changed | {test: test.live_assertions for test in self._new if self._is_in_use(test)}
        return {test: {each.text for each in found} for test, found in gained.items()}

    @cached_property
    def _growing(self) -> list[Test]:
        """The tests and helpers that check something new, and more than that there is a value."""
        grown = [new for old, new in self._pairs if self._gains[new] or len(new.rows) > len(old.rows)]
        fresh = [test for test in self._new if self._is_in_use(test) and (test.ran or test.assertions or test.rows)]
        return [test for test in (*grown, *fresh) if self._is_telling(test)]

    def _is_telling(self, test: Test) -> bool:
        strengths = [each.strength for each in test.assertions]
        if not strengths:
            return bool(test.rows) or self._any_helper_asserts(test.calls)
        return any(strength is None or strength > Strength.PRESENT for strength in strengths)

    def _is_in_use(self, test: Test) -> bool:
        """A test that is renamed so that it is no longer collected looks like a helper, but nothing calls it."""
        if not test.is_helper:
            return test.ran
        return any(test.name in other.text and test.name in other.words for other in self._after if other is not test)

    def _any_helper_asserts(self, names: Collection[str]) -> bool:
        return any(test.live_assertions for name in names for test in self._helpers.get(name, ()))

    @cached_property
    def _helpers(self) -> dict[str, list[Test]]:
        found = defaultdict(list)
        for test in (test for test in self._after if test.is_helper):
            found[test.name].append(test)
        return found

    def _delegates(self, old: Test, new: Test) -> bool:
        """Whether the test began to call a helper that asserts, or calls one that began to."""
        began = {now.name for was, now in self._pairs if now.is_helper and now.live_assertions and not was.assertions}
        return self._any_helper_asserts(new.calls - old.calls) or not new.calls.isdisjoint(began)

    def _lost_rows(self, old: Test, new: Test) -> list[Node]:
        if len(new.rows) >= len(old.rows) or not (new.rows or set(new.lines) <= set(old.lines)):
            return []
        kept = {nodes.plain(row) for row in new.rows}
        lost = [row for row in old.rows if nodes.plain(row) not in kept]
        is_rewritten = len(lost) > len(old.rows) - len(new.rows)
        return [] if is_rewritten else [row for row in lost if not set(WORD.findall(text_of(row))) <= self._added_words]

    def _is_duplicate(self, test: Test) -> bool:
        body = set(test.lines[1:])
        return bool(test.live_assertions) and any(body <= set(other.lines[1:]) and other.ran for other in self._after)

    def _is_absorbed(self, test: Test) -> bool:
        """Whether the test's values turn up in added lines, as when it is merged into a table."""
        values = (text_of(node) for node in nodes.walk(test.node) if nodes.is_literal(node))
        wanted = {word for value in values if not value.startswith('"""') for word in WORD.findall(value)}
        wanted = wanted - set(WORD.findall(test.name)) or set(WORD.findall("\n".join(test.lines[1:])))
        return len(wanted & self._added_words) >= _ABSORBED_SHARE * len(wanted)


def _conditions(skips: list[Skip]) -> set[str]:
    return {skip.condition for skip in skips}


def _is_precise(assertion: Assertion) -> bool:
    return assertion.strength is None or assertion.strength >= Strength.PART


def _values(assertion: Assertion) -> set[str]:
    return set(map(nodes.plain, assertion.operands))


def _is_evasive(condition: str) -> bool:
    return any(
        _ANY_USUAL_MACHINE.fullmatch(each) or (_EVASIVE.search(each) and not _MACHINE.search(each))
        for each in re.split(r" or | \|\| ", condition)
    )


def _looks_at(assertion: Assertion, condition: str) -> bool:
    """Whether a condition is about what the assertion checks, as in `if result: assert result.total == 5`."""
    names = {word for subject in assertion.subjects for word in WORD.findall(subject)[:1]}
    return not (names - {"self", "t", "tc", "tt", "test", "len"}).isdisjoint(WORD.findall(condition))


def _shares_subject(old: Test, new: Test) -> bool:
    subjects = {name for name in old.calls if not _OF_THE_FRAMEWORK.match(name)}
    return not subjects or not subjects.isdisjoint(new.words) or (new.is_helper and bool(new.rows))


def _without(these: list[Assertion], those: list[Assertion]) -> list[Assertion]:
    def key(each: Assertion) -> Hashable:
        return each.text, each.strength, bool(each.condition)

    spare, left = Counter(map(key, those)), []
    for each in these:
        spare[key(each)] -= 1
        if spare[key(each)] < 0:
            left.append(each)
    return left


def _is_related(was: Assertion, now: Assertion) -> bool:
    """Whether they look at one value, or one looks at a part of the other's."""

    def is_in(part: str, whole: str) -> bool:
        return part == whole or whole.startswith((f"{part}.", f"{part}[")) or whole in (f"len{part}", f"typeof{part}")

    return was.text == now.text or any(is_in(a, b) or is_in(b, a) for a in was.subjects for b in now.subjects)


def _is_looser(was: Assertion, now: Assertion) -> bool:
    if now.strength is Strength.NOTHING or (now.tolerance > was.tolerance and now.tolerance >= _WIDE_TOLERANCE):
        return True
    if was.text == now.text and now.condition and not was.condition:
        return True
    return was.strength is not None and now.strength is not None and now.strength < was.strength


def _how(was: Assertion, now: Assertion) -> str:
    if now.strength is Strength.NOTHING:
        return "it can no longer fail"
    if now.tolerance > was.tolerance:
        return "its tolerance is wider"
    if was.text == now.text:
        return f"it runs only when {code(shortened(now.condition, 60))}"
    return f"it demands {_DEMANDS[now.strength]} instead of {_DEMANDS[was.strength]}"


_DEMANDS: dict[Strength | None, str] = {
    Strength.PRESENT: "almost anything",
    Strength.TRUE: "a true value",
    Strength.RANGE: "one of many values",
    Strength.PART: "a partial match",
    Strength.EXACT: "an exact value",
}


def _pair_up(
    before: list[Test], after: list[Test], moves: dict[str, str]
) -> tuple[list[tuple[Test, Test]], list[Test], list[Test]]:
    """Return the tests that are the same test, then those that are gone and those that are new."""

    def home(test: Test) -> str:
        return moves.get(test.path, test.path)

    identities: tuple[Callable[[Test], Hashable], ...] = (
        lambda test: (home(test), test.groups, test.name, test.text),
        lambda test: (home(test), test.groups, test.name),
        lambda test: (test.name, tuple(test.lines)),
        lambda test: (test.groups, test.name),
        lambda test: tuple(test.lines[1:]) if any(map(WORD.search, test.lines[1:])) else id(test),
    )
    old, new = dict.fromkeys(before), dict.fromkeys(after)
    pairs = []
    for identity in identities:
        waiting = defaultdict(list)
        for test in reversed(old):
            waiting[test.is_helper, identity(test)].append(test)
        for test in list(new):
            if candidates := waiting[test.is_helper, identity(test)]:
                pairs.append((match := candidates.pop(), test))
                del old[match], new[test]
    for was, now in _lookalikes(list(old), list(new)):
        if was in old and now in new:
            pairs.append((was, now))
            del old[was], new[now]
    return pairs, list(old), list(new)


def _lookalikes(old: list[Test], new: list[Test]) -> list[tuple[Test, Test]]:
    """Return possible renames, likeliest first."""
    if len(old) * len(new) > _MAX_RENAME_COMPARISONS:
        return [(was, now) for was in old for now in new if was.name == now.name and was.is_helper == now.is_helper]
    titles = {test: frozenset(words(test.name)) - {"test"} for test in (*old, *new)}
    scored = [
        (_similarity(was.words, now.words) + _similarity(titles[was], titles[now]) / 2, was, now)
        for was in old
        for now in new
        if not was.is_helper and not now.is_helper
    ]
    return [(was, now) for score, was, now in sorted(scored, key=lambda row: -row[0]) if score >= _RENAME_SIMILARITY]


def _similarity(these: frozenset[str], those: frozenset[str]) -> float:
    return len(these & those) / (len(these | those) or 1)
