"""What code leaves behind for others to find: in registries, on shared objects, and in caches."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agents.selective_test.impact.carried import Side, Site, label_of
from agents.selective_test.impact.resolve import uses_of
from agents.selective_test.impact.search import Node
from agents.selective_test.outline.model import Unit, is_dunder
from arbitration.text import code

if TYPE_CHECKING:
    from agents.selective_test.impact.edges import Edges

_LEAVES_NOTHING = re.compile(r"warn\w*|debug|info|error|exception|cast|update_wrapper|sleep")


def altered(edges: "Edges", side: Side, path: str, targets: list[str]) -> Iterator[Node]:
    """Whatever can see the objects behind these dotted names."""
    carried = edges.carried
    for dotted in targets:
        root, *attributes = dotted.split(".")
        if carried.is_external(side, path, root):
            continue
        own = _definitions(edges, side, path, root)
        if root == "globals" and not own:
            yield edges.anywhere(path, f"{code(path)} makes globals whose names are computed.")
        if own and all(unit["kind"] != "import" for unit in own):
            yield from _with_aliases(edges, side, path, root)
            continue
        # An imported root may be an object, under this name or another, or else a module or class that holds one.
        names = sorted({root, *(use[1:] for unit in own for use in unit["uses"])} - {"cls", "self"})
        homes = [(home, name) for name in names for home in carried.homes_of(name, "variable")]
        if own and not attributes:
            homes += [(home, name) for name in names for home in carried.homes_of(name, "class")]
        for home, name in homes:
            yield from _with_aliases(edges, "base", home, name)
        if homes and root not in carried.stems:
            continue
        for name in (name for name in attributes[:2] if not is_dunder(name)):
            yield from (edges.name(home, name) for home in carried.homes_of(name, "variable"))
            yield from map(edges.use, carried.attribute_uses(name))


def _definitions(edges: "Edges", side: Side, path: str, name: str) -> list[Unit]:
    return [unit for unit in edges.carried.outline(side, path)["units"] if name in unit["binds"] and not unit["owner"]]


def _with_aliases(edges: "Edges", side: Side, path: str, name: str) -> Iterator[Node]:
    """An object may be part of the one that it was made from, as in `group = parser.add_argument_group()`."""
    names = [name]
    for found in names:
        yield edges.name(path, found)
        for unit in (unit for unit in _definitions(edges, side, path, found) if unit["kind"] == "variable"):
            names += [other for other in (*unit["binds"], *_objects(edges, side, path, unit)) if other not in names]


def _objects(edges: "Edges", side: Side, path: str, user: Unit) -> Iterator[str]:
    """The variables, here or imported, that a statement uses."""
    for name in filter(str.isidentifier, user["uses"]):
        kinds = {unit["kind"] for unit in _definitions(edges, side, path, name)}
        imported = "import" in kinds and not edges.carried.is_external(side, path, name)
        if "variable" in kinds or (imported and edges.carried.homes_of(name, "variable")):
            yield name


def _beneath(edges: "Edges", site: Site) -> list[Site]:
    """The functions that ran during an import-time statement and may have stored something."""
    own = edges.scopes_of(site)
    return [writer for writer, contexts in edges.writers if contexts & own] if own else []


def stored_beneath(edges: "Edges", site: Site) -> Iterator[Node]:
    """The registries that an import-time statement filled while it ran."""
    writers = _beneath(edges, site)
    for writer in writers:
        yield from altered(edges, "base", writer.path, writer.unit["writes"])
    if any(writer.unit["alters"] for writer in writers):
        yield from altered(edges, "base", site.path, list(_objects(edges, "base", site.path, site.unit)))


def reaches_outside(edges: "Edges", site: Site) -> bool:
    """Whether a statement that is there for its effect has it on a library, itself or through what it calls."""
    direct = site.unit["calls"] or site.unit["mutates"]
    targets = [(site.path, dotted) for dotted in direct]
    for path, unit, _ in _beneath(edges, site):
        acts = [dotted for dotted in unit["acts"] if not _LEAVES_NOTHING.fullmatch(dotted.rpartition(".")[2])]
        targets += [(path, dotted) for dotted in (*unit["writes"], *acts)]
    return not direct or "exec" in direct or any(edges.carried.is_external("base", *target) for target in targets)


def kept(edges: "Edges", site: Site, line: int) -> Node:
    """The result that the function at a recorded line keeps."""
    carried, (path, unit, _) = edges.carried, site

    def affects() -> Iterator[Node]:
        then, contexts = carried.recorded(site), carried.entered(site)
        assert then is not None
        creators = carried.map.ran(path, line, line) if line > then["start"] else 0
        if not creators & ~edges.tests:  # A closure that only tests create is new to each of them.
            contexts &= ~creators
        yield edges.ran(site, contexts)
        for dotted in unit["fills"]:
            if "." not in dotted and dotted in carried.outline("base", path)["imports"]:
                # Another module's object, such as a web session, is a cache only to code that treats it as one.
                yield from (edges.use(use) for use in carried.sites(dotted) if use.unit["keepers"])
            elif "." not in dotted:
                yield from altered(edges, "base", path, [dotted])
            elif not carried.is_external("base", path, dotted):
                field = next((name for name in dotted.split(".")[1:] if not is_dunder(name)), "")
                uses = carried.attribute_uses(field) if field else []
                yield from (edges.use(use) for use in uses if use.unit["name"] != "__init__")
        if unit["cached"] or line not in dict(then["keepers"]):  # Its cache answers without entering it.
            yield from _callers_of_cached(edges, site)

    return Node(("kept", path, line), f"what {label_of(path, unit)} keeps", affects)


def _callers_of_cached(edges: "Edges", site: Site) -> Iterator[Node]:
    path, unit, _ = site
    yield from map(edges.use, uses_of(edges.carried, site))
    if is_dunder(unit["name"]):
        yield from edges.bound("base", path, unit)
    elif unit["owner"]:
        yield from edges.computed(path, unit["owner"], unit["name"])
