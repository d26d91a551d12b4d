"""The import graph of Python, as pytest would load it."""

from agents.selective_test.naming import is_runnable_test
from agents.selective_test.static.graph import Graph, Language, Node, Sources, folders_above, join
from agents.selective_test.static.python.imports import PYTHON_FACTS, PythonFacts
from agents.selective_test.static.python.modules import Modules
from arbitration.paths import name_of

_EVERY_TEST = ("session", "")


def _is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def _is_test(path: str) -> bool:
    return path.endswith(".py") and is_runnable_test(path)


def _graph(sources: Sources) -> Graph:
    paths = list(filter(_is_python, sources.paths))
    facts = sources.facts(PYTHON_FACTS, paths)
    modules = Modules(paths)
    graph = Graph(set(filter(_is_test, facts)))
    stems: set[str] = set()
    for path, found in facts.items():
        used = _stems(path, found, modules)
        stems |= used
        graph.link(path, (("module", stem) for stem in used))
        graph.link(path, modules.files_run_by(path.rpartition(".")[0]))
        for name in found["mentions"]:
            if name.endswith(".*"):
                graph.link(path, (file for stem in modules.resolve(name, path) for file in modules.files_under(stem)))
        plugins = (stem for name in found["plugins"] for stem in modules.resolve(name, path))
        owner: Node = path if name_of(path) == "conftest.py" else _EVERY_TEST
        graph.link(owner, (file for stem in plugins for file in modules.files_run_by(stem)))
    for stem in sorted(stems):
        graph.link(("module", stem), modules.files_run_by(stem))
    for test in sorted(graph.tests):
        conftests = (join(folder, "conftest.py") for folder in folders_above(test))
        graph.link(test, [_EVERY_TEST, *(path for path in conftests if path in sources.paths)])
    return graph


def _stems(path: str, found: PythonFacts, modules: Modules) -> set[str]:
    names = (*found["imports"], *found["mentions"])
    return {stem for name in names for stem in modules.resolve(name, path, found["edits_path"])}


PYTHON = Language(lambda path, _: _is_python(path), _is_test, _graph)
