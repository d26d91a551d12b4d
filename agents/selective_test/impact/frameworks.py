"""Names that no code uses, because a framework finds them by convention."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from agents.selective_test.impact.carried import label_of, module_name
from agents.selective_test.impact.search import Node, everything, tests_under
from agents.selective_test.maps.model import IMPORTED, union
from agents.selective_test.outline.model import Unit, qualified
from arbitration.paths import PathKind, classify, folder_of, name_of
from arbitration.text import code

if TYPE_CHECKING:
    from agents.selective_test.impact.edges import Edges


def used_by_pytest(edges: "Edges", path: str, unit: Unit) -> Iterator[Node]:
    name = unit["name"]
    if name.startswith(("pytest_", "collect_ignore")) and not unit["owner"]:
        yield edges.anywhere(path, f"{code(label_of(path, unit))} configures pytest.")
    elif edges.suite.is_test_file(path) and name:
        own = edges.suite.holds(path, unit)
        implicit = name.lower().startswith(("pytestmark", "setup", "teardown", "__test__"))
        if own or implicit or unit["owner"] or unit["autouse"]:
            dotted = qualified(unit) if own else unit["owner"]
            yield tests_under("::".join([path, *filter(None, dotted.split("."))]))
    elif unit["autouse"] and name_of(path) == "conftest.py" and folder_of(path):
        yield tests_under(folder_of(path))
    elif unit["autouse"]:
        yield everything(f"Every test uses the fixture {code(label_of(path, unit))}.")


def read_by_a_framework(edges: "Edges", path: str, unit: Unit) -> Iterator[Node]:
    """A module that is loaded by name, as Django's settings are, is read by code that we cannot see."""
    if edges.suite.is_test_file(path) or name_of(path) in ("conftest.py", "__init__.py"):
        return
    if not union(edges.carried.map.lines(path).values()) & edges.imported:
        return
    mentions = edges.carried.sites(f".{module_name(path)}")
    if "settings" in path.removesuffix(".py").split("/") and unit["name"].isupper():
        yield everything(f"A framework may read the setting {code(label_of(path, unit))}.")
    elif not any(site.unit["kind"] == "import" or (site.step and site.step["imports"]) for site in mentions):
        yield from map(edges.use, mentions)
        yield Node(("importers", path), contexts=edges.carried.map.ran(path, IMPORTED, IMPORTED), dynamic=True)
        if classify(path) is PathKind.SOURCE and not mentions:
            yield everything(f"Nothing imports {code(path)} by name, so a framework may read its variables.")
