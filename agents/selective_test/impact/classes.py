"""Classes whose attributes may be read by code that we cannot see."""

from agents.selective_test.impact.carried import Carried
from agents.selective_test.outline.model import qualified

_INERT_BASES = ("object", "Generic", "Protocol", "ABC")


def is_open(carried: Carried, path: str, name: str, seen: frozenset[tuple[str, str]] = frozenset()) -> bool:
    """Whether it has, or inherits, a decorator, a metaclass, `__init_subclass__` or a base from a library."""
    units = carried.outline("base", path)["units"]
    if (path, name) in seen or any(unit["owner"] == name and unit["name"] == "__init_subclass__" for unit in units):
        return True
    found = [unit for unit in units if unit["kind"] == "class" and qualified(unit) == name]
    for base in (base for unit in found for base in unit["bases"]):
        if (last := base.rpartition(".")[2]) in _INERT_BASES:
            continue
        homes = [home for home in carried.homes_of(last, "class") if (home, last) != (path, name)]
        if not homes or carried.is_external("base", path, base):
            return True
        if any(is_open(carried, home, last, seen | {(path, name)}) for home in homes):
            return True
    return not found or any(unit["calls"] for unit in found)
