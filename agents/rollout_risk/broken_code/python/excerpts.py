"""Cuts Python files down to the code that an edit can affect, and to the definitions that this code relies on."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from agents.evidence.code.python_functions import Function, abridged, functions_in, without_prose
from agents.rollout_risk.broken_code.python.definitions import (
    IMPORT,
    attributes_set,
    bindings_in,
    names_in,
    outer_statements,
    return_types_in,
    setters_in,
)
from agents.rollout_risk.broken_code.python.focus import Focus
from agents.rollout_risk.broken_code.python.project import Project


class Excerpts:
    """The files to check keep the functions in focus. Other functions keep a signature if that code may call them."""

    def __init__(self, project: Project, checked: Mapping[str, Focus]) -> None:
        self._project = project
        self._whole: dict[str, set[Function]] = {}
        self._wanted = {"*"}
        self._unwanted: dict[str, set[str]] = {}
        for path, focus in checked.items():
            text = project.source(path).text
            self._whole[path] = focus.functions(text)
            code = without_prose("\n".join(text[each.start : each.end] for each in self._whole[path]))
            outside = "\n".join(each for each in outer_statements(text) if not IMPORT.match(each))
            self._wanted |= focus.names | names_in(code) | names_in(outside)

    def files(self) -> tuple[set[str], set[str]]:
        """Return the files that define what is wanted, and the folders in which their imports are found."""
        while True:  # A file that is reached late may want more of one that was reached early.
            known = len(self._wanted)
            found = self._project.with_imports(self._whole, self._wanted_imports)
            if len(self._wanted) == known:
                return found

    def text(self, path: str) -> str:
        text = self._project.source(path).text
        setters = (each for name, methods in setters_in(text).items() if name in self._wanted for each in methods)
        cut = set(functions_in(text)).difference(self._whole.get(path, ()), setters)
        unused = {each for each in cut if each.classes and each.name not in self._wanted and each.name[:2] != "__"}
        return abridged(text, emptied=cut - unused, dropped=unused)

    def _wanted_imports(self, path: str, imports: Collection[str]) -> list[str]:
        text = self._project.source(path).text
        if path not in self._unwanted:
            self._unwanted[path] = {*bindings_in(text), *_signatures(text), *setters_in(text)}
        unwanted = self._unwanted[path]
        while names := unwanted & self._wanted:
            unwanted -= names
            self._wanted |= names_in(" ".join({piece for name in names for piece in _code_defining(name, text)}))
        return [name for name in imports if name.rpartition(".")[2] in self._wanted]


def _code_defining(name: str, text: str) -> Iterator[str]:
    for code in (bindings_in(text), return_types_in(text), _signatures(text)):
        yield from code.get(name, ())
    for method in setters_in(text).get(name, ()):
        yield from attributes_set(text, method).get(name, ())


@lru_cache(maxsize=512)
def _signatures(text: str) -> dict[str, list[str]]:
    found = defaultdict(list)
    for each in functions_in(text):
        found[each.name].append(text[each.start : each.body])
    return dict(found)
