"""The import graph of Go, whose unit is the package: one folder, compiled and tested together."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from weakref import WeakKeyDictionary

from agents.evidence.code.go import GO_FACTS, GoFacts
from agents.evidence.code.go_modules import Modules
from agents.evidence.code.sources import Sources, folders_above, is_within, join
from agents.selective_test.naming import is_runnable_test
from agents.selective_test.static.graph import Graph, Language
from arbitration.paths import extension_of, folder_of, name_of

_COMPILED_IN = frozenset({"c", "h", "cc", "cpp", "cxx", "hh", "hpp", "m", "s", "sx", "f", "syso", "swig", "swigcxx"})

_Embeds = dict[str, list[str]]
"""The `//go:embed` patterns of each file that has any."""
_embeds_by_folder: WeakKeyDictionary[Sources, dict[str, _Embeds | None]] = WeakKeyDictionary()


def is_compiled(path: str) -> bool:
    return path.endswith(".go") and "testdata" not in path.split("/") and not name_of(path).startswith((".", "_"))


def _is_test(path: str) -> bool:
    return path.endswith(".go") and is_runnable_test(path)


def _is_touched_by(path: str, sources: Sources) -> bool:
    return path.endswith(".go") or next(_owners(path, sources), None) is not None


def _owners(path: str, sources: Sources) -> Iterator[str | tuple[str, str]]:
    """What takes in a file that is not Go source: by cgo, as test data, or by `//go:embed`."""
    for folder in folders_above(path):
        if (embeds := _embeds_in(folder, sources)) is None:
            continue
        if folder == folder_of(path) and extension_of(path) in _COMPILED_IN:
            yield "package", folder
        if is_within(path, join(folder, "testdata")):
            yield "tests", folder
        inside = path[len(folder) :].lstrip("/").split("/")
        yield from (file for file, patterns in embeds.items() if any(_embeds(each, inside) for each in patterns))


def _embeds_in(folder: str, sources: Sources) -> _Embeds | None:
    """The `//go:embed` patterns by file, or None if the folder is no package. Cached: each changed file below asks."""
    known = _embeds_by_folder.setdefault(sources, {})
    if folder not in known:
        files = list(filter(is_compiled, sources.files_in(folder)))
        found = {file: facts["embeds"] for file, facts in sources.facts(GO_FACTS, files).items() if facts["embeds"]}
        known[folder] = found if files else None
    return known[folder]


def _embeds(pattern: str, parts: list[str]) -> bool:
    """Whether a `//go:embed` pattern takes in a path. One that matches a folder takes everything beneath it."""
    globs = pattern.removeprefix("all:").replace("[^", "[!").split("/")
    return len(globs) <= len(parts) and all(map(fnmatchcase, parts, globs))


def _compiled(sources: Sources) -> list[str]:
    # Vendored code imports nothing of ours, so it matters only when it changes.
    with_vendored = any(map(_is_vendored, sources.changed))
    return [path for path in sources.paths if is_compiled(path) and (with_vendored or not _is_vendored(path))]


def _parse(sources: Sources) -> dict[str, GoFacts]:
    return sources.facts(GO_FACTS, _compiled(sources))


def _graph(sources: Sources) -> Graph:
    paths, facts = _compiled(sources), _parse(sources)
    modules = Modules(sources, {folder_of(path) for path in paths})
    graph = Graph(set(filter(_is_test, facts)))
    for path in paths:
        folder = folder_of(path)
        if path.endswith("_test.go"):  # Test files share helpers, and one binary even across `package x_test`.
            graph.link(("tests", folder), [path])
            graph.link(path, [("package", folder), ("tests", folder)])
        else:
            graph.link(("package", folder), [path])
    data = sorted(path for path in sources.changed if not is_compiled(path))
    for path, found in facts.items():
        graph.link(path, (("package", folder) for name in found["imports"] for folder in modules.resolve(name, path)))
        if path.endswith("_test.go"):
            for named in (join(folder_of(path), relative) for relative in found["outside_paths"]):
                graph.link(path, (file for file in data if _could_open(named, file)))
                if any(facts[file]["is_main"] for file in sources.files_in(named) if file in facts):
                    graph.link(path, [("package", named)])  # As in `go build ../cmd/tool`.
    for path in data:
        for owner in _owners(path, sources):
            graph.link(owner, [path])
    return graph


def _could_open(named: str, file: str) -> bool:
    if "testdata" in named.split("/"):  # The rest of the name is often computed.
        return is_within(file, f"{named.partition('testdata')[0]}testdata")
    return named == file


def _is_vendored(path: str) -> bool:
    return "/vendor/" in f"/{path}"


GO = Language(_is_touched_by, _is_test, _parse, _graph)
