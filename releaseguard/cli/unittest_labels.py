"""Tests as the dotted names that unittest and Django's runner take."""

from collections.abc import Callable, Iterator
from pathlib import Path

_SEARCHED_ANYWAY = ("src", "test", "tests")


def labels(tests: list[str], folder: Path) -> list[str]:
    """Return a name for each Python test, whose ids are relative to `folder`."""
    found = set()
    for test in tests:
        path, *names = test.split("::")
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        if parts[0] == "src" and not (folder / "src" / "__init__.py").exists():
            del parts[0]
        if names[:1] and names[0].startswith("test") and not names[1:]:  # A plain function would be called, not run.
            names = []
        if path.endswith(".py") and parts and not any("." in part for part in parts) and parts[0][0] != "-":
            found.add(".".join(parts + names))
    return sorted(found)


def whole_suite(folder: Path) -> list[str]:
    """Return `--`, which leaves the runner to discover, or every module if discovery would miss some.

    A project's own `runtests.py` also gets the modules, since it often takes each argument for a name.
    """
    modules = dict(_modules(folder, lambda place: is_searched(place, folder))) or dict(_modules(folder, _may_be_source))
    if all(modules.values()) and not any(folder.glob("run*tests.py")):
        return ["--"]
    return labels([path.relative_to(folder).as_posix() for path in modules], folder) or ["--"]


def is_searched(place: Path, folder: Path) -> bool:
    """Whether a place is part of the suite in `folder`: a package, or a folder such as `tests` above all packages."""
    if place == folder:
        return True
    by_name = place.name in _SEARCHED_ANYWAY and (place.parent == folder or not _is_package(place.parent))
    return (by_name or _is_package(place)) and is_searched(place.parent, folder)


def _is_package(place: Path) -> bool:
    return (place / "__init__.py").exists()


def _may_be_source(place: Path) -> bool:
    return place.name.isidentifier() and place.name != "node_modules" and not (place / "pyvenv.cfg").exists()


def _modules(place: Path, enters: Callable[[Path], bool], discovered: bool = True) -> Iterator[tuple[Path, bool]]:
    """Each test module, and whether discovery finds it."""
    for path in sorted(place.iterdir()):
        if path.match("test*.py") and path.stem.isidentifier():
            yield path, discovered
        elif path.is_dir() and not path.is_symlink() and enters(path):
            yield from _modules(path, enters, discovered and _is_package(path))
