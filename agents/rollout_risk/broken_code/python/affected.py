"""Works out which Python files an edit can break: those that it changes, and the users of what it takes away."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agents.evidence import Evidence
from agents.evidence.code.python_functions import abridged, unedited
from agents.evidence.code.syntax import parse_python
from agents.evidence.code.words import files_by_word, words_in
from agents.evidence.documents import ParseError
from agents.evidence.trees import Tree
from agents.rollout_risk.broken_code.introduced import Edit
from agents.rollout_risk.broken_code.language import is_python_manifest
from agents.rollout_risk.broken_code.python.packages import may_provide
from agents.rollout_risk.broken_code.python.project import Project, project_of, stem_of
from agents.rollout_risk.broken_code.python.screen import not_cleared
from agents.rollout_risk.broken_code.python.source import IMPORTED, Shape, Source, compiles, still_fits
from arbitration.paths import name_of

_SMALL_FILE = 20_000
"""Characters. Comparing larger files costs more than checking them."""
_MANY_USERS = 30
_CALLED = r"(?:\s*[(),]| as )"
_SCREENED_FROM = 300_000
"""Bytes in all the files to check. Excerpts can miss a break, and with less code than this they save little time."""


class _Loss(NamedTuple):
    """A name that a file's users may miss."""

    name: str
    use: str = ""
    """A pattern that a user must match."""
    hints: tuple[str, ...] = ("",)
    """Patterns that tell users from files with a namesake, when those are many."""
    is_common: bool = False


def affected(evidence: Evidence, before: Tree, after: Tree, changed: Collection[str]) -> set[str]:
    old, new = project_of(evidence, before), project_of(evidence, after)
    edited = [path for path in changed if path.endswith((".py", ".pyi")) and before.id_of(path) != after.id_of(path)]
    losses = [loss for path in edited if path in old.paths for loss in _losses(path, old, new)]
    found: defaultdict[str, set[str]] = defaultdict(set)
    for path in edited:
        if path in new.paths and not _is_plainly_sound(old.source(path).text, new.source(path).text):
            found[path] = {loss.name for loss in losses if not loss.is_common}
    candidates = files_by_word(after, {loss.name for loss in losses}, new.paths)
    for loss in losses:
        for user in _users(loss, candidates[loss.name], new):
            found[user].add(loss.name)
    if any(map(is_python_manifest, changed)) and (removed := old.packages.names - new.packages.names):
        tops = {path: {name.partition(".")[0] for name in names} for path, names in new.imports(new.paths).items()}
        lost = {top for top in set().union(*tops.values()) if any(may_provide(package, top) for package in removed)}
        for path in (path for path in tops if not lost.isdisjoint(tops[path])):
            found[path] |= lost
    if sum(after.size(path) or 0 for path in found) < _SCREENED_FROM:
        return set(found)
    return not_cleared(evidence, Edit(before, after, changed, {}), found)


def _is_plainly_sound(old: str, new: str) -> bool:
    """Whether the file compiles, and either uses no name or differs only in literals, comments and layout."""
    if max(len(old), len(new)) > _SMALL_FILE or not compiles(new):
        return False
    try:
        module = parse_python(new)
        uses = (
            isinstance(node, ast.alias) or isinstance(getattr(node, "ctx", None), ast.Load) for node in ast.walk(module)
        )
        return not any(uses) or ("__all__" not in new and _shape(module) == _shape(parse_python(old)))
    except ParseError:
        return False


def _shape(module: ast.Module) -> list[object]:
    def fields(node: ast.AST) -> list[object]:
        values = (value for _, value in ast.iter_fields(node) if not isinstance(value, ast.AST))
        return [
            [v if isinstance(v, str) else v is None for v in each] if isinstance(each, list) else each
            for each in values
        ]

    return [(type(node), isinstance(node, ast.Constant) or fields(node)) for node in ast.walk(module)]


def _losses(path: str, old: Project, new: Project) -> Iterator[_Loss]:
    """What the module no longer has, or has with other parameters."""
    module = _Loss(name_of(stem_of(path)))
    if path not in new.paths:
        yield module
        return
    was, now = _edited_definitions(old.source(path), new.source(path))
    for qualified, shape in was.items():
        *owners, name = qualified.split(".")
        if (qualified in now and still_fits(shape, now[qualified])) or (name.startswith("__") and owners):
            continue
        if qualified.startswith("*") or qualified == "__getattr__":
            yield module
            continue
        use = (rf"\.{name}" if owners else name) + (_CALLED if qualified in now else r"\b")
        hints = (rf"{owners[-1]}\b",) if owners else _taking(name, path, from_here=shape == IMPORTED)
        yield _Loss(name, use, hints, is_common=shape == IMPORTED)
        for subclass in _subclasses(name, now) if qualified in now else ():  # It may inherit the constructor.
            yield _Loss(subclass, subclass + _CALLED, _taking(subclass, path, from_here=False))


def _subclasses(name: str, definitions: dict[str, Shape]) -> set[str]:
    found = {name}
    for other, shape in definitions.items():
        if any(part.startswith("(") and not found.isdisjoint(words_in(part)) for part in shape):
            found.add(other.rpartition(".")[2])
    return found - {name}


def _edited_definitions(old: Source, new: Source) -> list[dict[str, Shape]]:
    """Each side's definitions, less the functions that both have."""
    cut = [Source(abridged(a.text, dropped=unedited(a.text, b.text))) for a, b in ((old, new), (new, old))]
    return [each.definitions for each in ((old, new) if any(each.outline.has_error for each in cut) else cut)]


def _users(loss: _Loss, candidates: list[str], project: Project) -> list[str]:
    users = [user for user in candidates if re.search(loss.use, project.source(user).text)]
    if len(users) > _MANY_USERS or loss.is_common:  # Most files say `get` or `os`, and mean another.
        users = [user for user in users if any(re.search(hint, project.source(user).text) for hint in loss.hints)]
    return users


def _taking(name: str, path: str, *, from_here: bool) -> tuple[str, ...]:
    """Patterns for the ways to get at a module's name. Unless `from_here`, another module may pass it on.

    Each begins with a literal, which is sought many times faster than a choice.
    """
    module = re.escape(name_of(stem_of(path)))
    holders = [module] if from_here else map(re.escape, stem_of(path).split("/"))
    sources = (rf"{module}\s+", r"\.\s+") if from_here else ("",)
    imports = (rf"{source}import\s*(?:\*|(?:\([^)]*|(?:.*\\\n)*.*)\b{name}\b)" for source in sources)
    return (*imports, *(rf"{holder}\.{name}\b" for holder in holders), f"{module} as ")
