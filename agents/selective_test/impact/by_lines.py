"""Level L2: changed lines and functions, intersected with the per-test lines of a coverage file.

Such a file cannot say who uses a constant or a cached result, so a change to one is not bounded.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from agents.evidence import Evidence
from agents.evidence.code.python_outline.compare import edited_steps, pair_units
from agents.evidence.code.python_outline.model import Unit, is_dunder, qualified, tokens_in
from agents.evidence.trees import Tree
from agents.selective_test.impact.rebased_map import RebasedMap, Site
from agents.selective_test.impact.suite import Suite
from agents.selective_test.maps.model import EDITED_SINCE, UNMEASURED, members, union
from agents.selective_test.naming import is_runnable_test
from agents.selective_test.selection import CONFIDENCE, Selection
from arbitration.paths import folder_of, name_of
from arbitration.text import code, split_lines

_MAX_CALL_DEPTH = 4
_BRANCH_LABEL = re.compile(r"(} *)?(case|default|when|catch|rescue|else)\b|.*=>|.*:$")
"""Such a line counts as run only by the tests that take its branch, while an edit decides which tests do."""
_AT_MARGIN = re.compile(r"\w(?!\w*:)")


def _same_on_import(old: Unit, new: Unit) -> bool:
    """Whether two units do the same on import. A docstring counts only where a decorator may read it."""
    return (old["digest"], old["calls"] and old["doc"]) == (new["digest"], new["calls"] and new["doc"])


class LineSelector:
    def __init__(self, rebased: RebasedMap, evidence: Evidence) -> None:
        self._rebased, self._evidence, self._map = rebased, evidence, rebased.map
        self._tests = self._map.contexts_of("test")
        self._selection = Selection("L2", CONFIDENCE["L2"])

    def select(self, changed: set[str]) -> Selection:
        selection, head = self._selection, self._rebased.blobs["head"]
        suite = Suite(self._rebased)
        names = [context.name for context in self._map.header.contexts if context.kind == "test"]
        selection.tests = {name for name in names if ".py" not in name and self._may_exist(name)}
        unknown = selection.unknown = dict(self._unmeasured(names))
        unknown |= {name: why for name, why in self._map.header.always.items() if name in selection.tests}
        if any(".py" in name for name in names):
            selection.tests |= suite.tests
            unknown |= suite.unknown
        for path in sorted(changed):
            if is_runnable_test(path):
                selection.required |= {path: (path,)} if path in head else {}
                self._shared_by_tests(path)
            elif path not in self._map.paths:
                selection.foreign.add(path)
            elif path.endswith(".py"):
                self._python(path)
            else:
                self._other(path)
        if changed - selection.foreign:
            selection.required = dict(unknown) | selection.required
        return selection

    def _may_exist(self, name: str) -> bool:
        """Whether a test may still exist. A name such as `TestAdd` has no place to check, so it may."""
        place, separator, _ = name.partition("::")
        head = self._evidence.head
        return not separator or place in head or bool(head.files_in("" if place == "." else place))

    def _unmeasured(self, names: list[str]) -> Iterator[tuple[str, str]]:
        """Test files in other languages than Python that were edited since, or that the coverage file leaves out."""
        then, head = self._rebased.blobs["recorded"], self._rebased.blobs["head"]
        places = {name.partition("::")[0] for name in names if "::" in name or name in head}
        suffixes = {path.rpartition(".")[2] for path in self._map.paths} - {"py"}
        for path in head:
            if path.rpartition(".")[2] in suffixes and is_runnable_test(path):
                if then.get(path) != head[path]:
                    yield path, EDITED_SINCE
                elif places and places.isdisjoint((path, folder_of(path) or ".")):
                    yield path, UNMEASURED

    def _shared_by_tests(self, path: str) -> None:
        """Give up bounding a test file that another imports: test code is seldom measured, so coverage misses that."""
        if not path.endswith(".py"):
            return
        imported = f"{name_of(path).removesuffix('.py')} import"
        for other in self._rebased.blobs["head"]:
            if other.endswith(".py") and "test" in other and imported in (self._evidence.head.text(other) or ""):
                self._cannot_bound(f"{code(path)}, which {code(other)} imports")

    def _require(self, contexts: int, label: str) -> None:
        if contexts & ~self._tests:
            self._cannot_bound(f"{code(label)}, which also runs outside the tests")
        for number in members(contexts & self._tests):
            if (name := self._map.header.contexts[number].name) in self._selection.tests:
                self._selection.required.setdefault(name, (label,))

    def _cannot_bound(self, what: str) -> None:
        self._selection.unbounded.append(f"Coverage alone cannot say which tests depend on {what}.")

    def _python(self, path: str) -> None:
        rebased = self._rebased
        before, after = rebased.outline("base", path), rebased.outline("head", path)
        if not (before["parsed"] and after["parsed"]):
            return self._cannot_bound(f"{code(path)}, which could not be parsed")
        for old, new in pair_units(before, after):
            label = f"{path}::{qualified(unit)}" if (unit := new or old) and unit["name"] else path
            if old and new and _same_on_import(old, new):
                self._function(Site(path, old), new, label)
            elif old or not new or not self._is_harmless(path, new):
                self._cannot_bound(f"{code(label)}, which runs on import")
        return None

    def _is_harmless(self, path: str, added: Unit) -> bool:
        """Whether the unit is a new function or import that no existing code can mean."""
        name = added["name"]
        tokens = (name, f".{name}", f"@{name}")
        plain = added["kind"] in ("function", "import") and not (added["calls"] or added["owner"] or is_dunder(name))
        return plain and name != "*" and not any(self._rebased.sites(token, path) for token in tokens)

    def _function(self, site: Site, new: Unit, label: str) -> None:
        rebased, contexts = self._rebased, 0
        edits = list(edited_steps(site.unit["body"], new["body"]))
        if resigned := site.unit["signature"] != new["signature"]:
            contexts = rebased.entered(site)
        for anchors, written in edits:
            ran = 0 if anchors else rebased.entered(site)
            for step in anchors:
                ran |= rebased.ran(site._replace(step=step), with_blocks=True)
            contexts |= ran
            if not ran:
                self._selection.uncovered.setdefault(site.path, []).extend((s["start"], s["last"]) for s in written)
        self._require(contexts, label)
        if (edits or resigned) and rebased.recorded(site) is None:
            self._cannot_bound(f"{code(label)}, which is newer than the coverage file")
        elif contexts and (keeper := self._kept_by(site, contexts)):
            self._cannot_bound(f"{code(label)}, whose result {code(qualified(keeper))} keeps")

    def _fixture_calling(self, name: str) -> Unit | None:
        """A shared fixture that uses the name. Test code is seldom measured, so it is searched by name alone."""
        for path in self._rebased.blobs["base"]:
            if path.endswith(".py") and "test" in path and "scope" in (self._evidence.base.text(path) or ""):
                for unit in self._rebased.outline("base", path)["units"]:
                    if unit["wide"] and not tokens_in([unit]).isdisjoint((name, f".{name}")):
                        return unit
        return None

    def _kept_by(self, start: Site, contexts: int) -> Unit | None:
        """A caller, by name and in the same tests, whose result later tests reuse without running the change."""
        level, seen = [start], {id(start.unit)}
        for _ in range(_MAX_CALL_DEPTH):
            callers = []
            for site in level:
                unit = site.unit
                if unit["cached"] or any(not holder for _, holder in unit["keepers"]):
                    return unit
                name = unit["owner"] if is_dunder(unit["name"]) and unit["owner"] else unit["name"]
                if fixture := unit if unit["wide"] else self._fixture_calling(name):
                    return fixture
                for use in (use for token in (name, f".{name}", f"@{name}") for use in self._rebased.sites(token)):
                    if use.step and id(use.unit) not in seen and self._rebased.ran(use) & contexts:
                        seen.add(id(use.unit))
                        callers.append(use)
            level = callers
        return None

    def _other(self, path: str) -> None:
        """Select for a file with no parser: an edit goes to the measured lines that it touches, or its function."""
        evidence = self._evidence
        texts = (Tree(evidence.repository, self._map.header.commit), evidence.base, evidence.head)
        then, base, head = (split_lines(tree.text(path) or "") for tree in texts)
        blocks = SequenceMatcher(None, base, then, autojunk=False).get_matching_blocks()
        recorded = {block.a + n + 1: block.b + n + 1 for block in blocks for n in range(block.size)}
        measured = self._map.lines(path)
        for operation, start, stop, new_start, new_stop in SequenceMatcher(None, base, head, False).get_opcodes():
            touched = [line.strip() for line in (*base[start:stop], *head[new_start:new_stop])]
            if operation == "equal" or all(not line or line.startswith("// ") for line in touched):
                continue
            lines = [recorded.get(line, -1) for line in (range(start + 1, stop + 1) or (start, start + 1))]
            functions = self._map.header.functions.get(path, ())
            spans = [span for span in functions if all(span[0] <= line <= span[1] for line in lines)]
            known = all(line in measured for line in lines)
            beside = [line.strip() for line in base[max(start - 1, 0) : start + 1]] if start == stop else []
            if known and then == base and not any(map(_BRANCH_LABEL.match, (*touched, *beside))):
                contexts = union(measured[line] for line in lines)
            elif spans:
                contexts = self._map.ran(path, *max(spans))
            elif known:  # From the last line at the margin, which is at or above the start of the function.
                top = next((line for line in range(min(lines), 0, -1) if _AT_MARGIN.match(then[line - 1])), 1)
                contexts = self._map.ran(path, top, max(lines))
            else:
                self._cannot_bound(f"{code(f'{path}:{start + 1}')}, which is in no measured function")
                continue
            self._require(contexts, f"{path}:{new_start + 1}")
            if not contexts and new_start < new_stop:
                self._selection.uncovered.setdefault(path, []).append((new_start + 1, new_stop))
