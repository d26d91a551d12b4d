"""Tier 1: what the list of changed files and the author say."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from arbitration.change import FileChange
from arbitration.paths import PathKind, classify, is_security_sensitive
from arbitration.paths.globs import matches
from arbitration.risk.assessment import Dimension, Tier, band, stepped
from arbitration.text import code, count

_CI_PATHS = (
    *(".github/workflows/", ".github/actions/", ".gitea/workflows/", ".gitlab/ci/", ".circleci/", ".buildkite/"),
    *(".gitlab-ci.yml", "Jenkinsfile", "azure-pipelines.yml", "Makefile", "Dockerfile", "Containerfile"),
)


@dataclass(frozen=True, slots=True)
class Author:
    """Facts about a change's author, each None where it is not known."""

    is_bot: bool | None = None
    is_first_time: bool | None = None


def metadata_tier(files: Sequence[FileChange], protected_paths: Sequence[str], author: Author) -> Tier:
    return Tier((*_size(files), *_paths(files, protected_paths), _tests(files), *_author(author)))


def _size(files: Sequence[FileChange]) -> Iterator[Dimension]:
    lines = sum(file.additions + file.deletions for file in files)
    phrase = f"{count(lines, 'changed line')} in {count(len(files), 'file')}"
    if len(files) < 5 and lines < 100:
        radius, score = "small", 1
    else:
        radius, score = ("medium", 3) if len(files) < 20 and lines < 500 else ("large", 5)
    yield Dimension("FILES_CHANGED", str(len(files)), band(len(files), 3, 10, 25, 50), phrase, "size")
    yield Dimension("LINES_CHANGED", str(lines), band(lines, 99, 299, 799, 1999), phrase, "size")
    yield Dimension("BLAST_RADIUS", radius, score, phrase, "size")


def _paths(files: Sequence[FileChange], protected_paths: Sequence[str]) -> Iterator[Dimension]:
    def counted(name: str, noun: str, scores: Sequence[int], applies: Callable[[str], object]) -> Dimension:
        # Moving a file out of a guarded place touches that place too.
        found = [file.path for file in files if any(map(applies, file.paths))]
        phrase = f"the {noun} {code(found[0])}" if len(found) == 1 else count(len(found), noun)
        return Dimension(name, str(len(found)), stepped(len(found), scores), phrase)

    yield counted("PROTECTED_PATH_COUNT", "protected file", (1, 3, 5), lambda path: _listed(path, protected_paths))
    yield counted("SECURITY_SENSITIVE_COUNT", "security-sensitive file", (1, 3, 4, 4, 5), is_security_sensitive)
    ci = counted("CI_WORKFLOW_CHANGED", "CI or build file", (1, 4), lambda path: _listed(path, _CI_PATHS))
    yield Dimension(ci.name, str(ci.value != "0").lower(), ci.score, ci.phrase)
    yield counted("DEPENDENCY_FILES_CHANGED", "dependency file", (1, 3, 5), _is_dependency_file)


def _tests(files: Sequence[FileChange]) -> Dimension:
    kinds = [classify(file.path) for file in files]
    tests, sources = kinds.count(PathKind.TEST), kinds.count(PathKind.SOURCE)
    if not sources:
        return Dimension("TEST_FILE_RATIO", "no source", 1, "no source files")
    ratio = tests / (tests + sources)
    score = 1 + sum(ratio < floor for floor in (0.5, 0.3, 0.1)) + (tests == 0)
    phrase = f"{count(tests, 'test file') if tests else 'no test changes'} for {count(sources, 'source file')}"
    return Dimension("TEST_FILE_RATIO", f"{ratio:.2f}", score, phrase)


def _author(author: Author) -> Iterator[Dimension]:
    if (bot := author.is_bot) is not None:
        phrase = "a bot as author" if bot else "a person as author"
        yield Dimension("AUTHOR_IS_BOT", str(bot).lower(), 1 if bot else 2, phrase)
    if (new := author.is_first_time) is not None:
        phrase = f"an author with {'no ' * new}recent commits here"
        yield Dimension("AUTHOR_IS_FIRST_TIME", str(new).lower(), 4 if new else 1, phrase)


def _listed(path: str, entries: Sequence[str]) -> bool:
    for entry in entries:
        exact = entry.removeprefix("./").removeprefix("/")
        glob = f"/{exact}" if entry.startswith("./") else entry
        if path == exact or (exact.endswith("/") and path.startswith(exact)) or ("*" in glob and matches(glob, path)):
            return True
    return False


def _is_dependency_file(path: str) -> bool:
    return classify(path) in (PathKind.MANIFEST, PathKind.LOCKFILE)
