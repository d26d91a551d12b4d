"""The Python files of one tree: which imports mean them, and the search path under which they do."""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, lru_cache

from agents.evidence import Evidence
from agents.evidence.code.facts import load_facts
from agents.evidence.code.python import PYTHON_FACTS, PythonFacts
from agents.evidence.code.python_modules import Modules
from agents.evidence.code.sources import folders_above, is_within, join
from agents.evidence.code.words import files_mentioning
from agents.evidence.trees import Tree
from agents.rollout_risk.broken_code.python.packages import Packages
from agents.rollout_risk.broken_code.python.source import Source
from agents.rollout_risk.broken_code.python.ty import can_be_checked
from arbitration.paths import PathKind, classify, folder_of, name_of

# Those that came after our Python, or went before it.
_OTHER_STANDARD_MODULES = """annotationlib compression profiling binhex macpath test __main__ _typeshed
__builtin__ ConfigParser cPickle cStringIO StringIO Queue httplib urllib2 urlparse"""
_STANDARD = sys.stdlib_module_names | set(_OTHER_STANDARD_MODULES.split())
_TOOLS_WITH_A_FOLDER = ("airflow", "alembic", "ansible", "docker", "kubernetes", "pulumi")
_ANY_NAME = "def __getattr__(name): ...\n"
"""Stands in for a file that is too large, binary or not fetched, so that its users are not blamed."""


def is_standard(name: str) -> bool:
    return name in _STANDARD


def stem_of(path: str) -> str:
    """A module's path without `.py` or `/__init__.py`."""
    stem = path.rpartition(".")[0]
    return folder_of(stem) if name_of(stem) == "__init__" else stem


class Project:
    def __init__(self, evidence: Evidence, tree: Tree) -> None:
        self._evidence = evidence
        self.tree = tree
        self.packages = Packages(tree)
        self._facts: dict[str, PythonFacts] = {}
        self._sources: dict[str, Source] = {}
        self._roots: dict[tuple[str, str], str | None] = {}
        self._run_by: dict[str, list[str]] = {}

    @cached_property
    def paths(self) -> frozenset[str]:
        """A stub counts only where it is all there is, as for a compiled module."""
        listed = set(filter(can_be_checked, self.tree.paths_ending((".py", ".pyi"))))
        return frozenset(path for path in listed if not (path.endswith(".pyi") and path[:-1] in listed))

    def source(self, path: str) -> Source:
        if path not in self._sources:
            text = self.tree.text(path)
            self._sources[path] = Source(_ANY_NAME if text is None and path in self.paths else text or "")
        return self._sources[path]

    def mentioning(self, name: str) -> list[str]:
        """The files that have this word. It reads them all."""
        return sorted(files_mentioning(self.tree, [name], self.paths))

    def lines_with(self, name: str, path: str) -> Iterator[str]:
        return (line for line in self.source(path).text.split("\n") if name in line)

    def imports(self, paths: Collection[str]) -> dict[str, list[str]]:
        """The dotted names that each file imports."""
        missing = {path: blob for path in paths if path not in self._facts and (blob := self.tree.id_of(path))}
        self._facts |= load_facts(self._evidence, PYTHON_FACTS, missing)
        return {path: self._facts[path]["imports"] for path in paths if path in self._facts}

    def has_namesake(self, top: str) -> bool:
        """Whether any file or folder has this name. A script or a test runner may put its folder on the path."""
        return top in self._places

    def root_of(self, top: str, importer: str) -> str | None:
        """The folder in which an import's first name is surely found, if it is this repository's."""
        key = (top, folder_of(importer))
        if key not in self._roots:
            self._roots[key] = self._find_root(top, importer) if top in self._places else None
        return self._roots[key]

    def stem(self, module: str, importer: str) -> str | None:
        """Where a module would be, whether or not it is there. None if it is not this repository's."""
        rest = module.lstrip(".")
        if dots := len(module) - len(rest):
            root = next(iter(list(folders_above(importer))[dots - 1 :]), None)
        else:
            root = self.root_of(module.partition(".")[0], importer)
        return None if root is None else join(root, rest.replace(".", "/"))

    def file_of(self, stem: str) -> str | None:
        return next((path for path in files_for(stem) if path in self.paths), None)

    def with_imports(
        self, paths: Collection[str], followed: Callable[[str, list[str]], list[str]] | None = None
    ) -> tuple[set[str], set[str]]:
        """These files with all that they import, directly or not, and the folders in which those are found.

        `followed` picks among each file's imports.
        """
        files, pending = set(paths), set(paths)
        roots: set[str | None] = set()
        while pending:
            reached = set()
            for importer, names in self.imports(pending).items():
                reached.update(self._modules.files_run_by(stem_of(importer)))
                if any(name.startswith(".") for name in names):  # `ty` follows these only within the search path.
                    roots |= {"", next((f for f in folders_above(importer) if not self.file_of(f)), "")}
                roots.update(self.root_of(top, importer) for top in {name.partition(".")[0] for name in names})
                for name in followed(importer, names) if followed else names:
                    if (stem := self.stem(name, importer)) is not None:
                        if stem not in self._run_by:
                            self._run_by[stem] = self._files_run_by(stem)
                        reached.update(self._run_by[stem])
            pending = reached - files
            files |= pending
        return files, {root for root in roots if root is not None}

    def by_search_path(self, paths: Collection[str], roots: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
        """Files share a search path unless a name such as `app` or `tests` means something else to each."""
        common = sorted(roots)
        groups = defaultdict(list)
        for path, names in self.imports(paths).items():
            tops = {name.partition(".")[0] for name in names}
            disputed = (top for top in tops if len(self._places.get(top, set()).intersection(common)) > 1)
            first = {root for top in disputed if (root := self.root_of(top, path)) is not None}
            groups[tuple(dict.fromkeys((*sorted(first, reverse=True), *common)))].append(path)
        return groups

    def has_foreign_star(self, path: str) -> bool:
        """Whether `import *` may bring the module names that we cannot see."""
        seen, pending = {path}, [path]
        while pending:
            importer = pending.pop()
            for module in (name[:-1] for name in self.imports([importer]).get(importer, ()) if name.endswith("*")):
                module = module if not module.strip(".") else module[:-1]
                stem = self.stem(module, importer)
                file = None if stem is None else self.file_of(stem)
                if file is None and not is_standard(module.partition(".")[0]):
                    return True
                if file and (file.endswith(".pyi") or self.source(file).makes_names):
                    return True
                if file and file not in seen:
                    seen.add(file)
                    pending.append(file)
        return False

    def _files_run_by(self, stem: str) -> list[str]:
        # The name may end in a function. A folder without `__init__.py` is seen only if a file of it is there.
        while stem and not self.file_of(stem) and stem not in self._folders:
            stem = folder_of(stem)
        is_bare_folder = stem and not self.file_of(stem)
        return self._modules.files_run_by(stem) + (self._modules.files_under(stem)[:1] if is_bare_folder else [])

    def _find_root(self, top: str, importer: str) -> str | None:
        roots = [folder_of(stem) for stem in self._modules.resolve(top, importer)]
        near = [root for root in roots if is_within(importer, folder_of(root) if _is_source_folder(root) else root)]
        if top in sys.stdlib_module_names or not (near or len(roots) == 1):
            return None
        root = max(near or roots, key=len)
        file = self.file_of(join(root, top))
        if file and name_of(file).startswith("__init__."):
            is_top_level = join(root, "__init__.py") not in self.paths
            if not is_top_level and self.packages.have(top):  # `app/packaging/` is `app.packaging`.
                return None
            return root if near or (is_top_level and classify(file) is PathKind.SOURCE) else None
        # A folder called `alembic` or `docker`, or an `app/celery.py`, does not hide the installed package.
        if not near or (file == importer and root) or top in _TOOLS_WITH_A_FOLDER or self.packages.have(top):
            return None
        return root

    @cached_property
    def _modules(self) -> Modules:
        return Modules(sorted(self.paths))

    @cached_property
    def _folders(self) -> set[str]:
        return {above for folder in set(map(folder_of, self.paths)) for above in folders_above(f"{folder}/file")}

    @cached_property
    def _places(self) -> dict[str, set[str]]:
        """The folders that hold a module or folder of each name."""
        places = defaultdict(set)
        for stem in {*map(stem_of, self.paths), *self._folders} - {""}:
            places[name_of(stem)].add(folder_of(stem))
        return dict(places)


@lru_cache(maxsize=2)
def project_of(evidence: Evidence, tree: Tree) -> Project:
    """The same for both sides of an edit throughout, so that the detector's questions share what was read."""
    return Project(evidence, tree)


def files_for(stem: str) -> tuple[str, ...]:
    """The paths that a module may have."""
    return (join(stem, "__init__.py"), f"{stem}.py", join(stem, "__init__.pyi"), f"{stem}.pyi")


def _is_source_folder(root: str) -> bool:
    return name_of(root) in ("src", "lib", "python")
