"""What each affected thing affects in turn: names lead to their uses, and uses to whatever was seen to run them."""

from collections.abc import Iterator
from functools import cache, cached_property, partial

from agents.selective_test.impact.carried import Carried, Side, Site, label_of, module_name
from agents.selective_test.impact.classes import is_open
from agents.selective_test.impact.frameworks import read_by_a_framework, used_by_pytest
from agents.selective_test.impact.newly_called import MAX_DEPTH, newly_called
from agents.selective_test.impact.resolve import holders_of_module, may_reach, sees_bare_name, uses_of
from agents.selective_test.impact.search import Node, Search, everything, tests_under
from agents.selective_test.impact.stores import altered, kept, reaches_outside, stored_beneath
from agents.selective_test.impact.suite import Suite
from agents.selective_test.maps.model import EVERY_CONTEXT, bits_of, union
from agents.selective_test.outline.model import Unit, is_dunder
from arbitration.text import code

_SIGNATURE_READERS = (".signature", "signature", ".getfullargspec", ".__defaults__", ".__annotations__")


class Edges:
    def __init__(self, carried: Carried, suite: Suite, *, guess: bool = True) -> None:
        """Without `guess`, look-ups by a computed name are not followed."""
        self.carried, self.suite, self._guess = carried, suite, guess
        self._header = header = carried.map.header
        self._statements = {(c.name, c.line): n for n, c in enumerate(header.contexts) if c.kind == "statement"}
        self.imported = carried.map.contexts_of("import")
        self.tests = carried.map.contexts_of("test")
        self._module_holders = cache(partial(holders_of_module, carried))
        self._holders = cache(self._contexts_holding)

    def from_context(self, number: int) -> Iterator[Node]:
        """What follows once the change is known to reach a recorded context. A test is an end in itself."""
        kind, name, line = self._header.contexts[number]
        if kind == "fixture":
            yield Node(("fixture", name), f"fixture {name}", contexts=bits_of(self._header.fixture_users[name]))
        elif kind == "collect":
            yield tests_under(name)
        elif kind == "session":
            yield everything("The change affects code that runs outside any test, such as a pytest hook.")
        elif kind == "statement":
            yield from map(self.unit, self.carried.unit_at(name, line))
        elif kind == "keeper":
            yield from (kept(self, site, line) for site in self.carried.unit_at(name, line))

    def ran(self, site: Site, contexts: int, *, dynamic: bool = False, depth: int = 0) -> Node:
        """Code in a function, which those contexts were seen to run. `depth` counts the guessed calls that led here."""
        more = partial(newly_called, self, site, depth) if self.carried.drifted else tuple
        label = label_of(site.path, site.unit)
        return Node(("ran", label, contexts), label, more, contexts & ~self.imported, dynamic=dynamic)

    def use(self, site: Site) -> Node:
        return self.ran(site, self.carried.ran(site)) if site.step else self.unit(site)

    def unit(self, site: Site) -> Node:
        """A statement that runs on import, and may now have another result."""
        return Node(("unit", site.path, id(site.unit)), label_of(*site[:2]), partial(self._after_unit, site))

    def _after_unit(self, site: Site) -> Iterator[Node]:
        path, unit, _ = site
        ran = self.carried.ran(site)
        if not ran and self.carried.recorded(site):
            return
        if unit["kind"] != "import":
            yield self.ran(site, ran & self.tests)
        if unit["kind"] == "function" and not unit["calls"]:
            yield from self.signature(site)
            return
        yield from self.bound("base", path, unit)
        yield self.ran(site, self.carried.entered(site))
        yield from stored_beneath(self, site)
        if unit["kind"] == "guard":
            units = self.carried.outline("base", path)["units"]
            for inner in (inner for inner in units if unit["end"] < inner["start"] <= unit["last"]):
                yield self.unit(Site(path, inner))
                yield from self.bound("base", path, inner) if inner["kind"] != "effect" else ()
        elif unit["kind"] == "effect" and reaches_outside(self, site):
            yield self.anywhere(
                path, f"{code(label_of(path, unit))} runs on import, and any test could feel its effect."
            )

    def anywhere(self, path: str, reason: str) -> Node:
        """An effect with no known bound. In a test file it is taken to stay there."""
        return tests_under(path) if self.suite.is_test_file(path) else everything(reason)

    def signature(self, site: Site, *, same_calls: bool = True) -> Iterator[Node]:
        """Defaults matter to those who call the function, not to those who only hold it."""
        yield self.ran(site, self.carried.entered(site))
        yield from used_by_pytest(self, site.path, site.unit)
        if not same_calls and not is_dunder(site.unit["name"]):  # A call that was refused never entered it.
            yield from (self.use(use) for use in uses_of(self.carried, site) if use.step)
        for reader in (reader for token in _SIGNATURE_READERS for reader in self.carried.sites(token)):
            if contexts := self.carried.ran(reader) & (self.tests | self.scopes_of(site)):
                yield self.ran(reader, contexts, dynamic=True, depth=MAX_DEPTH)

    def bound(self, side: Side, path: str, unit: Unit) -> Iterator[Node]:
        """Whatever can see the names that a unit binds, and the objects that it alters."""
        for name in unit["binds"]:
            yield self._attribute(path, unit["owner"], name) if unit["owner"] else self.name(path, name)
            if any("fixture" in call for call in (*unit["calls"], *unit["called"])):
                yield from map(self.use, self.carried.sites(f"?{name}") + self.carried.sites(f".{name}"))
        yield from altered(self, side, path, unit["mutates"])
        yield from used_by_pytest(self, path, unit)
        if unit["kind"] == "variable" and not unit["owner"] and not is_dunder(unit["name"]):
            yield from read_by_a_framework(self, path, unit)

    def scopes_of(self, site: Site) -> int:
        """The contexts that stand for an import-time statement."""
        then = self.carried.recorded(site)
        lines = range(then["start"], then["end"] + 1) if then else ()
        return bits_of([self._statements[key] for line in lines if (key := (site.path, line)) in self._statements])

    @cached_property
    def writers(self) -> list[tuple[Site, int]]:
        sites = (site for path, line in self._header.writers for site in self.carried.unit_at(path, line))
        return [(site, self.carried.entered(site)) for site in sites]

    def name(self, path: str, name: str) -> Node:
        """A module's global."""

        def affects() -> Iterator[Node]:
            sites = self.carried.sites
            yield from (
                self.use(use) for use in sites(name) if use.path == path or sees_bare_name(self.carried, use, name)
            )
            yield from (self.use(use) for use in sites(f".{name}") if may_reach(self.carried, use, path, name))
            if name == "__all__":
                yield from (self.use(use) for use in sites(f".{module_name(path)}") if use.unit["name"] == "*")
            elif name == "*":
                yield everything(f"A star import in {code(path)} may now bind other names.")
            if self._guess:
                for use in sites("*globals", path) + sites(f"*{module_name(path)}") + self._module_holders(path):
                    yield Node(
                        ("computed", id(use.step or use.unit)), affects=partial(list, [self.use(use)]), dynamic=True
                    )

        return Node(("name", path, name), f"{path}::{name}", affects)

    def _attribute(self, path: str, owner: str, name: str) -> Node:
        def affects() -> Iterator[Node]:
            found = [use for use in self.carried.attribute_uses(name) if use.unit["kind"] != "import"]
            # A string names the attribute only where the class is at hand.
            uses = [use for use in found if {f".{name}", f"@{name}"}.intersection(use.uses)]
            outer = owner.partition(".")[0]
            if not is_dunder(name):
                yield from map(self.use, uses)
            if is_dunder(name) or not uses or "." in owner or is_open(self.carried, path, outer):
                yield self.name(path, outer)
            else:
                # Where the class itself is named, it may be handed to a library that reads the attribute.
                named = self.carried.mentions(outer)
                yield from (self.use(use) for use in named if use.step and f"&{outer}" in use.step["uses"])
                yield from self.computed(path, owner, name)

        return Node(("attribute", path, owner, name), f"{path}::{owner}.{name}", affects)

    def computed(self, path: str, owner: str, name: str) -> Iterator[Node]:
        """Look-ups by a computed name, where the class is at hand."""
        if self._guess:
            lookups = self.carried.sites("*") + self.carried.sites(f".{name}")
            contexts = union(map(self.carried.ran, lookups)) & self._holders(path, owner.partition(".")[0])
            key = "computed", path, owner, name
            yield Node(key, "a computed attribute name", contexts=contexts & ~self.imported, dynamic=True)

    def _contexts_holding(self, path: str, name: str) -> int:
        """Those that can get hold of a class without a computed name."""
        plain = Edges(self.carried, self.suite, guess=False)
        search = Search([plain.name(path, name)], plain.from_context)
        return EVERY_CONTEXT if any(node.unbounded or node.prefix for node in search.graph) else search.contexts
