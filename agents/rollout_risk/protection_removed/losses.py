"""Pairs the units before and after a change, and finds the protection that they lost and did not get elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from agents.evidence.code.syntax import GRAMMARS, line_of, text_of
from agents.rollout_risk.protection_removed import names
from agents.rollout_risk.protection_removed.helpers import MAX_CHARACTERS, Side, without_idle_bodies
from agents.rollout_risk.protection_removed.names import Kind, Level
from agents.rollout_risk.protection_removed.outline import guarded_code, read_units
from agents.rollout_risk.protection_removed.units import Form, Guard, Shape, Unit, Waiver, last_name
from agents.rollout_risk.scan import Scan
from arbitration.change import FileChange
from arbitration.paths import extension_of
from arbitration.paths.hints import is_development

_SAME_CODE = 0.6
"""The share of their identifiers that two units of different names must have in common to be one, renamed."""
_BOILERPLATE = names.word_set(
    "def func function class async await return const if self this request req res ctx err nil"
)
_MAX_COMPARISONS = 200_000
_MINIFIED = 300
"""Characters in an average line."""


@dataclass(frozen=True)
class Loss:
    kind: Kind
    path: str
    line: int
    unit: str
    """Empty at the top of a module."""
    guards: tuple[str, ...] = ()
    """What was removed. The line is then one of the base."""
    is_condition: bool = False
    replacement: str = ""
    """A guard that lets more people through, put in their place."""
    waiver: str = ""
    """What was added to turn the protection off."""
    is_certain: bool = True


def losses(scan: Scan) -> Iterator[Loss]:
    before, after = Side(scan.evidence.base), Side(scan.evidence.head)
    files = [file for file in scan.change.files if extension_of(file.path) in GRAMMARS]
    files = [file for file in files if scan.is_deployed(file.path)]
    read = [file for file in files if _may_matter(scan, file) and _read(scan, file, before, after)]
    # A handler that moves without its guard leaves no word of one in its new file.
    still_there = {unit.title for unit in after.changed}
    gone = {
        unit.name.split()[-1] for unit in before.changed if unit.guards and unit.name and unit.title not in still_there
    }
    for file in files:
        if gone and not _may_matter(scan, file) and any(last_name(name) in _edited(file) for name in gone):
            read += [file] if _read(scan, file, before, after) else []
    for loss in _Comparison(before, after, {file.base_path: file.path for file in read}).losses():
        if (loss.kind is Kind.ACCESS and not loss.waiver) or not _is_for_development(scan, loss):
            yield loss


def _is_for_development(scan: Scan, loss: Loss) -> bool:
    owner = loss.unit.partition(".")[0]
    return scan.is_local(loss.path) or (owner.endswith(("Config", "Settings")) and is_development(owner))


def _edited(file: FileChange) -> str:
    return "\n".join(line for hunk in file.hunks for line in hunk.lines if line[0] != " ")


def _may_matter(scan: Scan, file: FileChange) -> bool:
    """An edit that names no guard can still take a route from under one, or drop the call of a helper that has one."""
    if names.MENTION.search(_edited(file).lower()):
        return True
    old = scan.evidence.old_text(file) if file.deletions else None
    return old is not None and names.STRONG_MENTION.search(old.lower()) is not None


def _read(scan: Scan, file: FileChange, before: Side, after: Side) -> bool:
    old, new = scan.evidence.old_text(file), scan.evidence.new_text(file)
    if old is None or new is None:
        if scan.evidence.patch_only and file.deletions:
            scan.disclose(file.path, "A patch does not show whether its code lost a guard.")
        return False
    if any(len(text) > _MINIFIED * (text.count("\n") + 20) for text in (old, new)) and file.path.endswith("js"):
        scan.disclose(file.path, "Its guards were not compared: it is minified.")
        return False
    problem = f"it is over {MAX_CHARACTERS:,} characters"
    if max(len(old), len(new)) <= MAX_CHARACTERS:
        try:
            was, now = _units(file, old, new)
            before.add(file.base_path, old, was)
            after.add(file.path, new, now)
            return True
        except RecursionError:
            problem = "it is nested too deeply"
    may_have_lost = old and new and names.STRONG_MENTION.search(_edited(file).lower())
    report = scan.could_not_read if may_have_lost else scan.disclose
    report(file.path, f"Its guards were not compared: {problem}.")
    return False


def _units(file: FileChange, old: str, new: str) -> tuple[list[Unit], list[Unit]]:
    if extension_of(file.base_path) == extension_of(file.path) == "py":
        was, now = map(read_units, (file.base_path, file.path), map(without_idle_bodies, (old, new), (new, old)))
        if not (was[0].node.has_error or now[0].node.has_error):
            return was, now
    was = read_units(file.base_path, old) if extension_of(file.base_path) in GRAMMARS else []
    return was, read_units(file.path, new)


class _Comparison:
    def __init__(self, before: Side, after: Side, moved_to: dict[str, str]) -> None:
        self._before, self._after, self._moved_to = before, after, moved_to
        self._successor = _paired(before.changed, after.changed, moved_to)
        self._predecessor = {new: old for old, new in self._successor.items()}
        self._gains = {
            new: gained
            for new in after.changed
            if (gained := _minus(new.guards, old.guards if (old := self._predecessor.get(new)) else []))
        }

    def losses(self) -> Iterator[Loss]:
        waived = set()
        for unit, waiver, is_certain in self._new_waivers():
            waived.add((unit, waiver.kind))
            yield Loss(
                waiver.kind, unit.path, line_of(waiver.node), unit.title, waiver=waiver.name, is_certain=is_certain
            )
        reported: set[Guard] = set()
        for old, new in sorted(self._successor.items(), key=lambda pair: (pair[0].path, pair[0].node.start_byte)):
            for kind in Kind:
                lost = [guard for guard in self._lost(old, new, kind) if guard not in reported]
                if lost and (new, kind) not in waived and (loss := self._judge(old, new, lost)):
                    reported.update(lost)
                    yield loss

    def _new_waivers(self) -> Iterator[tuple[Unit, Waiver, bool]]:
        """Leaves out those that only moved, into new code or out of code that is gone."""
        departed: Counter[str] = Counter()
        orphaned: Counter[str] = Counter()
        for unit in self._before.changed:
            new = self._successor.get(unit)
            left = Counter(each.name for each in unit.waivers) - Counter(w.name for w in (new.waivers if new else ()))
            (departed if new else orphaned).update(left)
        for unit in self._after.changed:
            old = self._predecessor.get(unit)
            known = Counter(waiver.name for waiver in old.waivers) if old else Counter()
            for waiver in unit.waivers:
                may_move = old is None or unit.shape is Shape.MODULE
                pools = (known, orphaned, departed) if may_move else (known, orphaned)
                if pool := next((pool for pool in pools if pool[waiver.name] > 0), None):
                    pool[waiver.name] -= 1
                elif waiver.kind is Kind.ACCESS and old and _is_first_guard(old, unit):
                    continue  # It was open, and stays so under a new guard.
                elif old or waiver.kind is not Kind.ACCESS or waiver.name.startswith("verify"):
                    # A new webhook has no use for a CSRF token, and a new cookie may be meant for scripts.
                    may_be_meant = waiver.kind is Kind.CSRF or waiver.name.lower() == "httponly"
                    was_on = old is not None and (waiver.kind is Kind.CSRF or _has(old.guards, waiver.name))
                    yield unit, waiver, not waiver.is_conditional and (was_on or not may_be_meant)

    def _lost(self, old: Unit, new: Unit, kind: Kind) -> list[Guard]:
        had = [*old.guards, *(old.inherited() if old.router or old.shape is Shape.ROUTE else ())]
        had += self._dropped_helpers(old, new) if kind is Kind.ACCESS else []
        had = [guard for guard in had if guard.sort.kind is kind]
        if kind is Kind.COOKIE:
            had = [guard for guard in had if guard.form is Form.WRAPPER and _is_still_set(guard, new)]
        if not had:
            return []
        inherited = new.inherited()
        lost = _minus(had, [*new.guards, *inherited])
        # One guard above makes any number of copies beneath it needless, and so does a copy that stays.
        kept = {(guard.name, guard.detail) for guard in (*inherited, *new.guards) if guard.form is not Form.REFUSAL}
        if lost:
            classes = (unit for unit in new.lineage() if unit.shape is Shape.CLASS)
            behind = (self._after.guards_behind(base, unit) for unit in classes for base in unit.wrappers)
            kept |= {(guard.name, guard.detail) for guards in behind for guard in guards if guard.form is Form.WRAPPER}
        return [
            guard for guard in lost if (guard.name, guard.detail) not in kept and _leaves_code_open(guard, old, new)
        ]

    def _dropped_helpers(self, old: Unit, new: Unit) -> list[Guard]:
        """Guards that the unit reached through a name that it no longer uses, each as if it stood in that place."""
        found = []
        if text_of(old.node) == text_of(new.node) and old.wrappers.keys() == new.wrappers.keys():
            return []
        for name, node in (*old.wrappers.items(), *old.calls.items()):
            is_wrapper = name in old.wrappers
            if name in new.wrappers or name in new.calls or _has(old.guards, last_name(name)):
                continue
            if not (is_wrapper or names.only_checks(last_name(name)) or self._was_inlined(name, old, new)):
                continue
            behind = [each for each in self._before.guards_behind(name, old) if each.form is not Form.EARLY_RETURN]
            if guard := next((each for each in behind if each.sort.kind is Kind.ACCESS), None):
                form = Form.WRAPPER if is_wrapper else Form.CALL
                found.append(replace(guard, name=last_name(name), node=node, form=form, detail=""))
        return found

    def _was_inlined(self, name: str, old: Unit, new: Unit) -> bool:
        """Whether a helper is gone and its caller now does its work."""
        arrived = new.calls.keys() - old.calls.keys()
        helpers = (unit for unit in self._before.changed if unit.path == old.path and unit not in self._successor)
        return any(last_name(unit.name) == last_name(name) and arrived & unit.calls.keys() for unit in helpers)

    def _judge(self, old: Unit, new: Unit, lost: list[Guard]) -> Loss | None:
        kind = lost[0].sort.kind
        level = max(guard.sort.level for guard in lost)
        weaker = None
        for guard in self._replacements(old, new):
            if guard.sort.kind is kind:
                if guard.sort.level >= level or guard.form in (Form.REFUSAL, Form.EARLY_RETURN):
                    return None
                weaker = max(weaker or guard, guard, key=lambda each: each.sort.level)
        is_implied = level is Level.LOGIN and any(guard.name in names.IMPLY_LOGIN for guard in new.guards)
        if is_implied:
            return None
        is_certain = any(guard.form is not Form.EARLY_RETURN for guard in lost)
        if not is_certain and new.path.endswith("x"):  # A component that shows nothing.
            return None
        first = min(lost, key=lambda guard: (guard.form is Form.EARLY_RETURN, guard.node.start_byte))
        is_condition = first.form in (Form.REFUSAL, Form.EARLY_RETURN)
        alike = (guard.name for guard in lost if (guard.form in (Form.REFUSAL, Form.EARLY_RETURN)) == is_condition)
        return Loss(
            kind,
            self._moved_to[old.path],
            line_of(first.node),
            old.title,
            tuple(dict.fromkeys(alike)),
            is_condition,
            weaker.name if weaker else "",
            is_certain=is_certain,
        )

    def _replacements(self, old: Unit, new: Unit) -> Iterator[Guard]:
        """The guards that the change put on, inside, around or in front of a unit."""
        yield from _minus([*new.guards, *new.inherited()], [*old.guards, *old.inherited()])
        yield from self._behind_new_names(new)
        own_names = {last_name(unit.name) for unit in new.lineage() if unit.shape in (Shape.FUNCTION, Shape.CLASS)}
        used = {last_name(name) for unit in new.lineage() for name in unit.wrappers} | set(map(last_name, new.calls))
        own_names, used = own_names - names.METHODS, used - names.METHODS
        for unit, gained in self._gains.items():
            if unit is new:
                continue
            is_inside = new in unit.lineage() and (new.shape is not Shape.MODULE or unit.router)
            is_caller = _names_any(unit, own_names)
            is_used = any(last_name(each.name) in used for each in (unit, unit.parent) if each and each.name)
            if is_inside or is_used or (is_caller and unit.shape is not Shape.MODULE):
                yield from gained
            elif unit.path != new.path or not new.router or new.router in (*unit.calls, *unit.wrappers):
                yield from self._shared(unit, gained)

        for caller in self._predecessor:
            if caller is not new and caller.shape is not Shape.MODULE and _names_any(caller, own_names):
                yield from self._behind_new_names(caller)

    def _behind_new_names(self, new: Unit) -> Iterator[Guard]:
        old = self._predecessor[new]
        for name in sorted((new.wrappers.keys() - old.wrappers.keys()) | (new.calls.keys() - old.calls.keys())):
            if not _has(new.guards, last_name(name)):
                yield from self._after.guards_behind(name, new)

    def _shared(self, unit: Unit, gained: list[Guard]) -> list[Guard]:
        """Those of a unit's new guards that stand before code in other places: middleware, defaults and mounts."""
        if _is_mount(unit) or (unit.shape is not Shape.MODULE and names.MIDDLEWARE.search(f"{unit.path} {unit.title}")):
            return gained
        routers = {guard: router for each in unit.lineage() for router, _, guard in each.middleware}
        on_routers = [each for each in gained if each in routers and not self._is_new_router(unit.path, routers[each])]
        return on_routers + [each for each in gained if each not in routers and unit.shape is Shape.MODULE]

    def _is_new_router(self, path: str, router: str) -> bool:
        """Whether it serves new routes alone, and so cannot have taken over a guard."""
        routes = [unit for unit in self._after.changed if unit.path == path and unit.router == router]
        routes = [unit for unit in routes if names.REQUEST_HOOKS.isdisjoint(map(last_name, unit.wrappers))]
        return bool(routes) and not any(unit in self._predecessor or _is_mount(unit) for unit in routes)


def _paired(before: list[Unit], after: list[Unit], moved_to: dict[str, str]) -> dict[Unit, Unit]:
    """Each unit's successor: of its name in its file, else of its name in another file, else much the same code."""
    pairs: dict[Unit, Unit] = {}
    taken: set[Unit] = set()

    def pair(olds: list[Unit], news: list[Unit], least: float) -> None:
        if len(olds) * len(news) > _MAX_COMPARISONS:
            scored = [(1.0, old, new) for old, new in zip(olds, news, strict=False) if not least]
        elif len(olds) == len(news) == 1 and not least:
            scored = [(1.0, olds[0], news[0])]
        else:
            scored = [(_likeness(old, new), old, new) for old in olds for new in news]
        for likeness, old, new in sorted(scored, key=lambda entry: (-entry[0], _place(entry[1]) != _place(entry[2]))):
            if likeness >= least and old not in pairs and new not in taken:
                pairs[old] = new
                taken.add(new)

    for fields, least in ((slice(0, 3), 0.0), (slice(1, 3), _SAME_CODE / 2), (slice(2, 3), _SAME_CODE)):
        groups: defaultdict[object, tuple[list[Unit], list[Unit]]] = defaultdict(lambda: ([], []))
        for old in before:
            if old not in pairs and (old.guards or old.waivers or old.router or fields.start < 2):
                groups[(moved_to[old.path], old.title, old.shape)[fields]][0].append(old)
        for new in after:
            if new not in taken:
                groups[(new.path, new.title, new.shape)[fields]][1].append(new)
        for olds, news in groups.values():
            pair(olds, news, least)
    return pairs


def _place(unit: Unit) -> list[str]:
    return [each.name for each in unit.lineage()]


def _likeness(old: Unit, new: Unit) -> float:
    """Of their code without their guards and their own names."""
    ignored = {*_BOILERPLATE, *(f"{old.name}.{new.name}".split(".") if old.shape is not Shape.ROUTE else ())}
    for guard in (*old.guards, *new.guards):
        ignored.update(guard.detail.split() if guard.form is Form.WRAPPER else guard.name.split())
    first, second = old.identifiers - ignored, new.identifiers - ignored
    return len(first & second) / (len(first | second) or 1)


def _minus(guards: list[Guard], others: list[Guard]) -> list[Guard]:
    """The guards that have no counterpart among the others: first an equal one, then one of the same name."""
    for fields in (slice(0, 2), slice(0, 1)):
        left, unused = [], defaultdict(list)
        for other in others:
            unused[(other.name, other.detail)[fields]].append(other)
        for guard in guards:
            if matches := unused[(guard.name, guard.detail)[fields]]:
                matches.pop()
            else:
                left.append(guard)
        guards, others = left, [other for rest in unused.values() for other in rest]
    return guards


def _is_first_guard(old: Unit, new: Unit) -> bool:
    return not (old.guards or old.inherited()) and bool(new.guards or new.inherited())


def _names_any(unit: Unit, sought: set[str]) -> bool:
    named = {part for name in (*unit.calls, *unit.wrappers) for part in name.split(".")}
    return not sought.isdisjoint(named - {unit.router})


def _has(guards: Iterable[Guard], name: str) -> bool:
    return any(guard.name == name for guard in guards)


def _leaves_code_open(guard: Guard, old: Unit, new: Unit) -> bool:
    """A guard in a branch may go when the rest of that branch does. A refusal may be reworded."""
    if guard.form in (Form.REFUSAL, Form.EARLY_RETURN) and 0 < old.exits[guard.detail] <= new.exits[guard.detail]:
        return False
    if re.search(r" (==|!=|is not)", guard.name):  # A comparison with the owner may move into the query.
        was, now = (names.calls_given_caller(text_of(unit.node)) for unit in (old, new))
        if now > was:
            return False
    if guard.form is Form.WRAPPER or (followed_by := guarded_code(guard, old)) is None:
        return True
    return len(followed_by & new.identifiers) >= 0.8 * len(followed_by)


def _is_still_set(flag: Guard, new: Unit) -> bool:
    """Whether the cookie that a flag was for is still there."""
    return new.shape is Shape.MODULE or any("cookie" in name.lower() for name in new.identifiers)


def _is_mount(unit: Unit) -> bool:
    """Whether it puts the routes of other code under an address."""
    is_named_so = unit.shape is Shape.ROUTE and unit.name.partition(" ")[0].lower() in (*names.GROUPS, "use")
    return is_named_so or any("include" in name for name in unit.wrappers)
