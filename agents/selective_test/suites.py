"""One selection from the maps of several suites. A test is skipped only on the word of a map that saw it run."""

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatch

from agents.evidence.trees import Tree
from agents.selective_test.maps.model import NOT_RUN, Header, Layout
from agents.selective_test.naming import JAVASCRIPT_EXTENSIONS, go_tests_in, is_runnable_test
from agents.selective_test.selection import IGNORED, UNSEEN, Selection, is_under, prefixes_of
from arbitration.paths import extension_of, folder_of, name_of


def language_of(path: str) -> str:
    return "js" if (extension := extension_of(path)) in JAVASCRIPT_EXTENSIONS else extension


def adds_a_test(header: Header, seen: set[str], head: Tree) -> bool:
    """Whether the map ran a test that may still exist, and is not among those `seen`."""
    for test in header.tests_run() - seen:
        place, *names = test.split("::")
        if place.endswith(".py"):
            defined = not names or names[-1] in (head.text(place) or "")
            if place in head and defined and seen.isdisjoint(prefixes_of(test)):
                return True
        elif not names or place in head or head.files_in("" if place == "." else place):
            return True
    return False


def joined(selections: Sequence[Selection], changed: set[str]) -> Selection:
    """Merge selections, requiring what any of them does, except tests that one does not know and another does."""
    informed = [each for each in selections if changed - each.foreign] or selections[:1]
    weakest = min(informed, key=lambda each: each.confidence)
    whole = Selection(weakest.level, weakest.confidence)
    whole.foreign = set.intersection(*(each.foreign for each in selections))
    known = [(places_of(each.tests), each.unknown.keys()) for each in selections]
    for each in selections:
        whole.tests |= each.tests - each.unknown.keys()
        whole.unbounded += each.unbounded
        for test, why in each.unknown.items():
            ids = {test, *prefixes_of(test)}
            if why not in NOT_RUN or not any(is_placed(test, has) and lacks.isdisjoint(ids) for has, lacks in known):
                whole.unknown.setdefault(test, why)
        whole.required = {t: why for t, why in each.required.items() if not isinstance(why, str)} | whole.required
    whole.tests |= whole.unknown.keys()
    if changed - whole.foreign or any(each.required for each in selections):
        whole.required = whole.unknown | whole.required
    for path in changed:
        if spans := [each.uncovered.get(path, []) for each in selections if path not in each.foreign]:
            lines = set.intersection(*({n for start, last in own for n in range(start, last + 1)} for own in spans))
            whole.uncovered[path] = [(line, line) for line in sorted(lines)]
    return whole


def places_of(tests: Collection[str]) -> set[str]:
    """The tests, with their classes and their files or Go packages."""
    return {*tests, *(test.rsplit("::", cut)[0] for test in tests for cut in range(1, test.count("::") + 1))}


def is_placed(test: str, places: set[str]) -> bool:
    return test in places or (test.endswith(".go") and (folder_of(test) or ".") in places)


def unseen_tests(tests: set[str], layouts: Sequence[Layout], languages: set[str], head: Tree) -> dict[str, str]:
    """The tests in those languages that are not among `tests`, with a note for each."""
    places = places_of(tests)
    if any("::" not in test and test not in head for test in tests):  # Such a name could be in any file.
        languages = languages & {"py"} if layouts else set()
    found = {}
    for path in head.paths:
        if language_of(path) not in languages or not is_runnable_test(path):
            continue
        if not is_placed(path, places):
            found[path] = IGNORED if path.endswith(".py") and any(_ignores(each, path) for each in layouts) else UNSEEN
        elif path.endswith(".go") and path not in places:
            found |= dict.fromkeys(_go_tests(path, head, places), UNSEEN)
    return found


def _ignores(layout: Layout, path: str) -> bool:
    named = any(fnmatch(name_of(path), pattern) for pattern in layout.files)
    return not named or any(is_under(path, ignored) for ignored in layout.ignored)


def _go_tests(path: str, head: Tree, known: set[str]) -> Iterator[str]:
    names = go_tests_in(head.text(path) or "")
    # An example without output is compiled and never run, so no map has it.
    tests = (f"{folder_of(path) or '.'}::{name}" for name in names if not name.startswith("Example"))
    return (test for test in tests if test not in known)
