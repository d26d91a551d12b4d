"""Joining names and the graphs of the touched languages into one selection."""

import re
from dataclasses import dataclass

from agents.evidence import Evidence
from agents.selective_test.naming import NamedTests, is_runnable_test
from agents.selective_test.static.facts import collector_paused
from agents.selective_test.static.go import GO
from agents.selective_test.static.graph import Chain, Sources
from agents.selective_test.static.javascript import JAVASCRIPT
from agents.selective_test.static.python import PYTHON
from arbitration.change import Change, Content, FileStatus
from arbitration.paths import PathKind, classify, is_code, is_lockfile, is_manifest, name_of
from arbitration.text import code, listing

LANGUAGES = (PYTHON, JAVASCRIPT, GO)

_TOOL_CONFIG = re.compile(
    r"\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|(site|user)customize\.py|\.stestr\.conf"
    r"|(jest|vitest|vite|babel|playwright|cypress|karma)[.-](.+\.)?(config|conf|workspace|preset)(\..+)?"
    r"|[jt]sconfig(\..+)?\.json|\.(babelrc|swcrc|mocharc)(\..+)?"
)
_DEPENDENCIES = "Any test could be affected by the dependencies in {}."
_CONFIG = "Any test could be affected by the settings in {}."
_NO_PARSER = "Only names link tests to {}: imports are followed in Python, JavaScript, TypeScript and Go."
_UNREACHED = "No test imports {}, but any could run it in another way."
_UNKNOWN = "Any test could depend on {}."
_UNREAD = "The imports of {} could not be read."


@dataclass(frozen=True)
class StaticSelection:
    required: dict[str, Chain]
    """Each test file, with the paths that lead to it: a changed file first, the test itself last."""
    skippable: list[str]
    """Empty unless the change is bounded. Tests in a language without a graph are never here."""
    unbounded: list[str]
    """Sentences that say why every test should run."""


def select_statically(change: Change, evidence: Evidence) -> StaticSelection:
    changed = {file.path for file in change.files}
    changed.update(file.base_path for file in change.files if file.status is FileStatus.RENAMED)
    if evidence.patch_only:
        present = [file.path for file in change.files if file.status is not FileStatus.DELETED]
        unbounded = [] if all(map(_is_prose, changed)) else ["A patch shows only the tests that it changes."]
        return StaticSelection(dict(sorted(_by_name(changed, present).items())), [], unbounded)
    links = {file.path for file in change.files if file.content in (Content.SYMLINK, Content.SUBMODULE)}
    with collector_paused():
        return _by_graph(Sources(evidence, changed), links)


def _by_graph(sources: Sources, links: set[str]) -> StaticSelection:
    required: dict[str, Chain] = {}
    tests: set[str] = set()
    parsed: set[str] = set()
    bounded: set[str] = set()
    for language in LANGUAGES:
        touched = {path for path in sources.changed if language.is_touched_by(path, sources)}
        if not touched:
            tests.update(filter(language.is_test, sources.present))
            continue
        graph = language.graph(sources)
        required |= graph.chains_from(sources.changed)
        tests |= graph.tests
        parsed |= touched
        tested = graph.tested()
        # Nothing can run deleted code, so it matters only to what still imports it.
        bounded.update(path for path in touched if path in tested or (path not in sources.present and is_code(path)))

    causes: dict[str, list[str]] = {}
    for path in sorted(sources.changed):
        if cause := _UNKNOWN if path in links else _why_unbounded(path, path in parsed, path in bounded):
            causes.setdefault(cause, []).append(path)
    if sources.unread:
        causes[_UNREAD] = sorted(set(sources.unread))
    unbounded = [cause.format(listing(map(code, paths))) for cause, paths in causes.items()]
    required = _by_name(set(sources.changed), list(sources.present)) | required
    return StaticSelection(
        dict(sorted(required.items())), [] if unbounded else sorted(tests - required.keys()), unbounded
    )


def _by_name(changed: set[str], present: list[str]) -> dict[str, Chain]:
    found: dict[str, Chain] = {}
    if subjects := sorted(path for path in changed if is_code(path) and classify(path) is not PathKind.TEST):
        tests = NamedTests(present)
        found = {test: (path, test) for path in reversed(subjects) for test in tests.tests_of(path)}
    return found | {path: (path,) for path in changed.intersection(present) if is_runnable_test(path)}


def _why_unbounded(path: str, parsed: bool, bounded: bool) -> str | None:
    if (is_manifest(path) or is_lockfile(path)) and classify(path) is not PathKind.DOCS:
        return _DEPENDENCIES
    if _TOOL_CONFIG.fullmatch(name_of(path)):
        return _CONFIG
    if bounded or _is_prose(path):
        return None
    if not is_code(path):
        return _UNKNOWN
    return _UNREACHED if parsed else _NO_PARSER


def _is_prose(path: str) -> bool:
    return classify(path) is PathKind.DOCS and not is_code(path)
