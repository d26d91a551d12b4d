"""What each affected thing affects in turn: names lead to their uses, and uses to whatever was seen to run them."""

from collections.abc import Iterator
from functools import cache, cached_property, partial

from agents.selective_test.impact.carried import Carried, Side, Site, label_of, module_name
from agents.selective_test.impact.classes import is_open
from agents.selective_test.impact.frameworks import read_by_a_framework, used_by_pytest
from agents.selective_test.impact.newly_called import newly_called
from agents.selective_test.impact.resolve import may_reach, sees_bare_name, uses_of
from agents.selective_test.impact.search import Node, Search, everything, tests_under
from agents.selective_test.impact.suite import Suite
from agents.selective_test.maps.model import bits_of, union
from agents.selective_test.outline.model import Unit, is_dunder
from arbitration.text import code

_SIGNATURE_READERS = (".signature", "signature", ".getfullargspec", ".__defaults__", ".__annotations__")


class Edges:
    def __init__(self, carried: Carried, suite: Suite, *, guess: bool = True) -> None:
        """Without `guess`, look-ups by a computed name are not followed."""
        self.carried, self.suite, self._guess = carried, suite, guess
        self._header = header = carried.map.header
        self._statements = {(c.name, c.line): n for n, c in enumerate(header.contexts) if c.kind == "statement"}
        self.imported = bits_of([n for n, context in enumerate(header.contexts) if context.kind == "import"])
        self.tests = bits_of([n for n, context in enumerate(header.contexts) if context.kind == "test"])
        self._holders = cache(self._contexts_holding)

    def from_context(self, number: int) -> Iterator[Node]:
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
            yield from (self._kept(site, line) for site in self.carried.unit_at(name, line))

    def ran(self, site: Site, contexts: int, *, dynamic: bool = False) -> Node:
        """Code in a function, which those contexts were seen to run."""
        more = partial(newly_called, self, site, 0) if self.carried.drifted else tuple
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
        yield from self.stored_beneath(site)
        if unit["kind"] == "guard":
            units = self.carried.outline("base", path)["units"]
            for inner in (inner for inner in units if unit["end"] < inner["start"] <= unit["last"]):
                yield self.unit(Site(path, inner))
                yield from self.bound("base", path, inner) if inner["kind"] != "effect" else ()
        elif unit["kind"] == "effect" and self._reaches_outside(site):
            yield self.anywhere(path, f"{code(label_of(path, unit))} acts on the whole process when it is imported.")

    def _reaches_outside(self, site: Site) -> bool:
        targets = site.unit["calls"] or site.unit["mutates"]
        return not targets or any(self.carried.is_external("base", site.path, dotted) for dotted in targets)

    def anywhere(self, path: str, reason: str) -> Node:
        return tests_under(path) if self.suite.is_test_file(path) else everything(reason)

    def signature(self, site: Site) -> Iterator[Node]:
        """Defaults matter to those who call the function, not to those who only hold it."""
        yield self.ran(site, self.carried.entered(site))
        yield from used_by_pytest(self, site.path, site.unit)
        if not is_dunder(site.unit["name"]):
            yield from (self.use(use) for use in uses_of(self.carried, site) if use.step)
        for reader in (reader for token in _SIGNATURE_READERS for reader in self.carried.sites(token)):
            yield self.ran(reader, self.carried.ran(reader) & (self.tests | self._scopes_of(site)), dynamic=True)

    def bound(self, side: Side, path: str, unit: Unit) -> Iterator[Node]:
        """Whatever can see the names that a unit binds, and the objects that it alters."""
        for name in unit["binds"]:
            yield self._attribute(path, unit["owner"], name) if unit["owner"] else self.name(path, name)
            if any("fixture" in call for call in (*unit["calls"], *unit["called"])):
                yield from map(self.use, self.carried.sites(f"?{name}") + self.carried.sites(f".{name}"))
        yield from self.altered(side, path, unit["mutates"])
        yield from used_by_pytest(self, path, unit)
        if unit["kind"] == "variable" and not unit["owner"] and not is_dunder(unit["name"]):
            yield from read_by_a_framework(self, path, unit)

    def altered(self, side: Side, path: str, targets: list[str]) -> Iterator[Node]:
        """Whatever can see the objects behind these dotted names."""
        carried = self.carried
        for dotted in targets:
            root, *attributes = dotted.split(".")
            if carried.is_external(side, path, root):
                continue
            own = [unit for unit in carried.outline(side, path)["units"] if root in unit["binds"] and not unit["owner"]]
            if own and all(unit["kind"] != "import" for unit in own):
                yield self.name(path, root)
                continue
            # An imported root may be an object, under this name or another, or else a module or class that holds one.
            names = {root, *(use[1:] for unit in own for use in unit["uses"])} - {"cls", "self"}
            objects = [self.name(home, name) for name in sorted(names) for home in carried.homes_of(name, "variable")]
            yield from objects
            if objects and root not in carried.stems:
                continue
            for name in (name for name in attributes[:2] if not is_dunder(name)):
                yield from (self.name(home, name) for home in carried.homes_of(name, "variable"))
                yield from map(self.use, carried.sites(f".{name}") + carried.sites(f"@{name}"))

    def stored_beneath(self, site: Site) -> Iterator[Node]:
        """The registries that a statement filled while it ran."""
        if own := self._scopes_of(site):
            for writer, contexts in self._writers:
                if contexts & own:
                    yield from self.altered("base", writer.path, writer.unit["writes"])

    def _scopes_of(self, site: Site) -> int:
        then = self.carried.recorded(site)
        lines = range(then["start"], then["end"] + 1) if then else ()
        return bits_of([self._statements[key] for line in lines if (key := (site.path, line)) in self._statements])

    @cached_property
    def _writers(self) -> list[tuple[Site, int]]:
        sites = (site for path, line in self._header.writers for site in self.carried.unit_at(path, line))
        return [(site, self.carried.entered(site)) for site in sites]

    def _kept(self, site: Site, line: int) -> Node:
        def affects() -> Iterator[Node]:
            carried, then = self.carried, self.carried.recorded(site)
            contexts = carried.entered(site)
            if then and line > then["start"]:  # A closure's state is new to each context that creates the closure.
                contexts &= ~carried.map.ran(site.path, line, line)
            yield self.ran(site, contexts)
            for dotted in site.unit["fills"]:
                if "." not in dotted:
                    yield from self.altered("base", site.path, [dotted])
                elif not carried.is_external("base", site.path, dotted):
                    field = next((name for name in dotted.split(".")[1:] if not is_dunder(name)), "")
                    uses = carried.sites(f".{field}") + carried.sites(f"@{field}") if field else []
                    yield from (self.use(use) for use in uses if use.unit["name"] != "__init__")
            if site.unit["cached"]:
                yield from map(self.use, uses_of(self.carried, site))
            if site.unit["cached"] and is_dunder(site.unit["name"]):
                yield from self.bound("base", site.path, site.unit)

        return Node(("kept", site.path, line), f"what {label_of(*site[:2])} keeps", affects)

    def name(self, path: str, name: str) -> Node:
        """A module's global."""

        def affects() -> Iterator[Node]:
            sites = self.carried.sites
            yield from (
                self.use(use) for use in sites(name) if use.path == path or sees_bare_name(self.carried, use, name)
            )
            yield from (self.use(use) for use in sites(f".{name}") if may_reach(self.carried, use, path))
            if name == "__all__":
                yield from (self.use(use) for use in sites(f".{module_name(path)}") if use.unit["name"] == "*")
            elif name == "*":
                yield everything(f"A star import in {code(path)} may now bind other names.")
            if self._guess:
                for use in sites("*globals", path) + sites(f"*{module_name(path)}"):
                    yield Node(
                        ("computed", id(use.step or use.unit)), affects=partial(list, [self.use(use)]), dynamic=True
                    )

        return Node(("name", path, name), f"{path}::{name}", affects)

    def _attribute(self, path: str, owner: str, name: str) -> Node:
        def affects() -> Iterator[Node]:
            found = self.carried.sites(f".{name}") + self.carried.sites(f"@{name}")
            found = [use for use in found if use.unit["kind"] != "import"]
            # A string names the attribute only where the class is at hand.
            uses = [use for use in found if {f".{name}", f"@{name}"}.intersection((use.step or use.unit)["uses"])]
            outer = owner.partition(".")[0]
            if not is_dunder(name):
                yield from map(self.use, uses)
            if is_dunder(name) or not uses or "." in owner or is_open(self.carried, path, outer):
                yield self.name(path, outer)
            elif self._guess:
                computed = union(self.carried.ran(use) for use in self.carried.sites("*") + found)
                contexts = computed & self._holders(path, outer) & ~self.imported
                yield Node(
                    ("computed", path, owner, name), "a computed attribute name", contexts=contexts, dynamic=True
                )

        return Node(("attribute", path, owner, name), f"{path}::{owner}.{name}", affects)

    def _contexts_holding(self, path: str, name: str) -> int:
        plain = Edges(self.carried, self.suite, guess=False)
        search = Search([plain.name(path, name)], plain.from_context)
        return -1 if any(node.unbounded or node.prefix for node in search.graph) else search.contexts
