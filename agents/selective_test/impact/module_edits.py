"""Which test files an edit to a JavaScript or TypeScript module can affect.

An edited function body affects those that ran it. An edited definition affects those that ran a use of its name, here
or wherever it is imported. Any other edit to the top level affects all that load the module.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from agents.evidence.code.javascript_functions import Scope, edited_scopes
from agents.evidence.code.javascript_statements import Definition, TopLevel, top_level_of
from agents.evidence.code.sources import join
from agents.evidence.trees import Tree
from agents.selective_test.maps.model import IMPORTED, TestMap, union
from agents.selective_test.naming import JAVASCRIPT_EXTENSIONS
from arbitration.paths import folder_of, name_of

_HOISTED = re.compile(rb"\b(vi|vitest|jest)\s*\.\s*(mock|unmock|hoisted)\b")
"""Vitest moves these calls to the top of the module, even from a function that never runs."""
_HOLDS_A_MODULE = re.compile(
    r"""\*\s*as\s+[\w$]+\s+from\s*["'](?!node:)|\b(import|require)\s*\((?!\s*["']node:)"""
    r"|\b(import|require)(Actual|Mock|Original)\b|import\.meta\.glob|\b(vi|jest)\s*\.\s*(doM|m)ock\b"
)
"""Code with a whole module at hand can read any of its exports without naming it."""
_MAX_NAMES = 200
"""Beyond this many affected names, following them costs more than it saves."""


class Edit(NamedTuple):
    contexts: int
    function: Scope | None = None
    """The edited body as it is now, if the edit is in one."""
    on_import: bool = False
    """Whether it may change what importing the module does."""


class ModuleEdits:
    def __init__(self, test_map: TestMap, recorded: Tree) -> None:
        self._map, self._recorded = test_map, recorded
        self._module = cache(lambda tree, path: top_level_of(path, tree.text(path)))

    def loaders(self, path: str) -> int:
        return self._map.lines(path).get(IMPORTED, 0)

    def of(self, path: str, now: Tree) -> Iterator[Edit]:
        """Yield each way in which a loaded file differs from the recording."""
        if not (loaders := self.loaders(path)):
            return
        before, after = self._then(path), self._module(now, path)
        if before is None or after is None or self._imports_differently(path, before, after, now):
            yield Edit(loaders, on_import=True)
            return
        pairs = list(zip(before.effects, after.effects, strict=True))
        for key in sorted({*before.definitions, *after.definitions}):
            old, new = before.definitions.get(key), after.definitions.get(key)
            either = old or after.definitions[key]
            if old and new and old.scope.text == new.scope.text:
                pairs.append((old.scope, new.scope))
            elif any(_has_hoisted_call(each.scope) for each in (old, new) if each) or _reads_an_import(new, after):
                yield Edit(loaders, on_import=True)
            else:
                ran = union(self._ran(path, body) for body in old.scope.inner) if old else 0
                yield Edit(loaders & (ran | self._users(path, either, None if new else now)))
        for then, written in (edited for pair in pairs for edited in edited_scopes(*pair)):
            hoists = any(map(_has_hoisted_call, (then, written)))
            yield Edit(loaders, on_import=True) if hoists else Edit(self._ran(path, then), written)

    def _then(self, path: str) -> TopLevel | None:
        return None if path in self._map.header.uncommitted else self._module(self._recorded, path)

    def _ran(self, path: str, body: Scope) -> int:
        return self._map.lines(path).get(body.line, self.loaders(path))

    def _imports_differently(self, path: str, before: TopLevel, after: TopLevel, now: Tree) -> bool:
        """Whether other statements run on import, or in another order, here or in a module that it loads or did."""
        if [each.text for each in before.effects] != [each.text for each in after.effects]:
            return True
        common = {None, *before.order} & {None, *after.order}
        if [key for key in before.order if key in common] != [key for key in after.order if key in common]:
            return True
        kept = set(before.sources) & set(after.sources)
        orders = [[source for source in dict.fromkeys(each.sources) if source in kept] for each in (before, after)]
        return orders[0] != orders[1] or not (
            self._only_define(path, set(before.sources) - kept, self._recorded)
            and self._only_define(path, set(after.sources) - kept, now)
        )

    def _only_define(self, importer: str, sources: set[str], tree: Tree) -> bool:
        """Whether these modules and all that they import have no effects, and do not lead back to the importer."""
        pending, seen = [(importer, source) for source in sources], set()
        for user, source in pending:
            if source.startswith("node:"):
                continue
            path = _resolve(user, source, tree)
            module = self._module(tree, path) if path and path != importer else None
            if path is None or module is None or any(not _only_exports(each) for each in module.effects):
                return False
            pending += [(path, further) for further in module.sources if path not in seen]
            seen.add(path)
        return True

    def _users(self, path: str, edited: Definition, removed_in: Tree | None) -> int:
        """Return the contexts that ran a use of the definition, or of another that is built on it."""
        contexts, pending, seen = 0, [(path, edited)], set[tuple[str, str]]()
        for home, definition in pending:
            if len(seen) > _MAX_NAMES or "default" in definition.names:
                return self.loaders(path)
            if definition.is_exported:
                contexts |= self._holders | (self._loaded_by_a_library(path) if home == path else 0)
            for name in definition.names:
                others = [file for file, text in self._texts.items() if name in text] if definition.is_exported else []
                for file in (file for file in (home, *others) if (file, name) not in seen):
                    seen.add((file, name))
                    ran, built_on_it = self._uses_in(file, name)
                    contexts |= ran
                    pending += [(file, user) for user in built_on_it]
                    if any(user.may_throw for user in built_on_it):
                        contexts |= self.loaders(file)
                    if removed_in and file != home and _imports(self._module(removed_in, file), edited.names):
                        contexts |= self.loaders(file)  # With native modules, such an import fails at once.
        return contexts

    def _uses_in(self, path: str, name: str) -> tuple[int, list[Definition]]:
        """Return the contexts that ran a file's uses of a name, and the definitions that use it outside a body."""
        if (module := self._then(path)) is None or any(name in effect.uses for effect in module.effects):
            return self.loaders(path), []
        definitions = module.definitions.values()
        bodies = [body for scope in (*module.effects, *(each.scope for each in definitions)) for body in scope.inner]
        for body in bodies:
            bodies += body.inner
        ran = union(self._ran(path, body) for body in bodies if name in body.uses)
        return ran, [each for each in definitions if name in each.scope.uses]

    def _loaded_by_a_library(self, path: str) -> int:
        """Return the contexts in which no other file names the module, so that a framework may read its exports."""
        stem = name_of(path).partition(".")[0]
        word = name_of(folder_of(path)) if stem == "index" else stem
        namers = (file for file, text in self._texts.items() if file != path and f"/{word}" in text)
        return self.loaders(path) & ~union(map(self.loaders, namers))

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {path: self._recorded.text(path) or "" for path in self._map.paths}

    @cached_property
    def _holders(self) -> int:
        """The contexts that load code which may use an export without naming it, or which cannot be searched."""
        unknown = self._map.header.uncommitted
        texts = self._texts.items()
        return union(self.loaders(p) for p, text in texts if not text or p in unknown or _HOLDS_A_MODULE.search(text))


def _resolve(importer: str, source: str, tree: Tree) -> str | None:
    """Return the file that a relative import means, if only one fits."""
    named = join(folder_of(importer), source)
    stems = (named, f"{named}/index", re.sub(r"\.[cm]?jsx?$", "", named))
    found = {path for path in (named, *(f"{s}.{e}" for s in stems for e in JAVASCRIPT_EXTENSIONS)) if path in tree}
    return found.pop() if source.startswith(".") and len(found) == 1 else None


def _only_exports(effect: Scope) -> bool:
    return bool(re.match(rb"export\s*\*", effect.text[0]))


def _imports(module: TopLevel | None, names: tuple[str, ...]) -> bool:
    definitions = module.definitions.values() if module else ()
    return any(each.is_import and not each.scope.uses.isdisjoint(names) for each in definitions)


def _reads_an_import(definition: Definition | None, module: TopLevel) -> bool:
    """Whether it may read an imported value on import, which fails under a mock that lacks it or within a cycle."""
    if definition is None or definition.is_import:
        return False
    imported = {name for each in module.definitions.values() if each.is_import for name in each.names}
    return not imported.isdisjoint(definition.scope.uses)


def _has_hoisted_call(scope: Scope) -> bool:
    return any(map(_HOISTED.search, scope.text)) or any(map(_has_hoisted_call, scope.inner))
