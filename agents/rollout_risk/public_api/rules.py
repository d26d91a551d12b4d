"""The rules on a published package's exports."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from importlib import import_module

from agents.rollout_risk.api_breaks import Found, api_rule, deduplicate_and_cap
from agents.rollout_risk.public_api.compare import REMOVED, Break, breaks_between
from agents.rollout_risk.public_api.model import Api, Ecosystem, Package, Place, Promise
from agents.rollout_risk.public_api.releases import (
    Release,
    is_announced,
    latest_release,
    next_may_break,
    when_version_was_set,
)
from agents.rollout_risk.rule import Detector, Hit
from agents.rollout_risk.scan import Scan
from arbitration.change import FileStatus
from arbitration.findings import WHOLE_CHANGE, Confidence, Severity
from arbitration.paths import extension_of, folder_of, name_of
from arbitration.paths.hints import is_production
from arbitration.text import code, listing

_ECOSYSTEMS = {
    "python": ("py", "pyi"),
    "npm": ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "package.json"),
    "go": ("go",),
}
"""Each module of this package that has an `ECOSYSTEM`, with the extensions and names of its files."""

_REMOVED = api_rule(
    "export-removed",
    Severity.HIGH,
    reason="The package is published and this is not a major version, so an ordinary upgrade breaks code that uses "
    "the name.",
    remedy="Keep the old name as a deprecated alias, or raise the major version. If nobody installs the package, "
    "mark it as private in a change of its own.",
)
_CHANGED = api_rule(
    "export-signature-changed",
    Severity.HIGH,
    reason="The package is published and this is not a major version, so an ordinary upgrade breaks calls that fit "
    "today.",
    remedy="Keep accepting the old calls, as with an optional last parameter or a second function, or raise the "
    "major version.",
)
_DEPRECATED = api_rule(
    "export-deprecated-removed",
    Severity.MEDIUM,
    reason="Users were warned, but those who still use it break on an upgrade that is not a major version.",
    remedy="Check that the notice has run for as long as the project promises, and name the removal in the release "
    "notes.",
)
_MAY_BREAK = api_rule(
    "export-may-break",
    Severity.MEDIUM,
    reason="Code that uses the package may break. The version or the package promises less here, or not every use "
    "is affected.",
    remedy="If others use it, keep the old form as a deprecated alias, or name the break in the release notes and "
    "raise the version to match.",
)


def _subjects(scan: Scan) -> Iterator[Found]:
    paths = [file.base_path for file in scan.change.files if file.status is not FileStatus.ADDED]
    for module, marks in _ECOSYSTEMS.items():
        own = [
            path for path in paths if (extension_of(path) in marks or name_of(path) in marks) and is_production(path)
        ]
        if own and scan.evidence.patch_only:
            scan.disclose(WHOLE_CHANGE, "A package's exports cannot be compared from a patch.")
        elif own:
            ecosystem: Ecosystem = import_module(f"{__package__}.{module}").ECOSYSTEM
            samples = {folder_of(path): path for path in own}
            packages = {folder: ecosystem.package_of(scan.evidence.base, path) for folder, path in samples.items()}
            for package in filter(None, dict.fromkeys(packages.values())):
                inside = [path for path in own if packages[folder_of(path)] == package]
                yield from deduplicate_and_cap(_judge(scan, ecosystem, package, inside))


def _judge(scan: Scan, ecosystem: Ecosystem, package: Package, paths: Collection[str]) -> Iterator[Found]:
    evidence = scan.evidence
    now = ecosystem.package_in(evidence.head, package.folder)
    # Under a new name, or with none, nothing replaces what users have installed.
    if now.name != package.name if now else not any(path in evidence.head for path in paths):
        return
    old, new = (ecosystem.api(evidence, tree, package) for tree in (evidence.base, evidence.head))
    paths = [path for path in paths if old.outline(path) != new.outline(path)]
    modules = sorted(old.modules_showing(paths)) if paths else []
    for module in modules:
        before, after = old.module(module), new.module(module)
        if before and after and before.kind == "module" and after.kind == "unknown" and after.places:
            scan.disclose(
                after.places[0].path, f"The exports of {code(module)} could not be read, so were not compared."
            )
    if not (breaks := list(_breaks(old, new, modules))):
        return
    release = latest_release(evidence, ecosystem, package)
    if next_may_break(evidence, ecosystem, package, release):
        return
    if release.tree is not None:
        breaks = _felt_since(ecosystem.api(evidence, release.tree, package), new, breaks)
    elif guessed := when_version_was_set(evidence, ecosystem, package):
        felt = _felt_since(ecosystem.api(evidence, guessed, package), new, breaks)
        breaks = [each if each in felt else each._replace(is_certain=False) for each in breaks]
    if breaks:
        yield from _graded(
            scan, _distinct(_with_manual(old, each) for each in breaks), _doubt(scan, package, old, release)
        )


def _felt_since(released: Api, new: Api, breaks: list[Break]) -> list[Break]:
    """What was never released has no users. Where an earlier change broke it too, this one may not be to blame."""
    felt = {(each.module, each.names): each.what for each in _breaks(released, new, {each.module for each in breaks})}
    return [
        each if felt[each.module, each.names] == each.what else each._replace(is_certain=False)
        for each in breaks
        if (each.module, each.names) in felt
    ]


def _doubt(scan: Scan, package: Package, api: Api, release: Release) -> str:
    """Why no break of this package is high, if none is."""
    if release.version is None and not any(major > 1 for major in package.majors):
        return "no release was found"
    if release.version and not release.is_stable:
        return f"version {release.version} promises no compatibility"
    if release.tree is None and not api.has_users_elsewhere():
        return "the package may have no users outside this repository"
    return "the change is marked as breaking" if is_announced(scan.change, scan.evidence) else ""


def _graded(scan: Scan, breaks: list[Break], doubt: str) -> Iterator[Found]:
    lesser: dict[str, list[Break]] = defaultdict(list)
    for each in breaks:
        if each.is_deprecated:
            lesser[_DEPRECATED.id].append(each)
        elif doubt or each.promise is not Promise.DECLARED or not each.is_certain:
            lesser[_MAY_BREAK.id].append(each)
        else:
            yield Found((_REMOVED if each.what == REMOVED else _CHANGED).id, _hit(scan, each, [], ""))
    for rule, (first, *others) in lesser.items():
        yield Found(rule, _hit(scan, first, others, doubt if rule == _MAY_BREAK.id else "deprecated first"))


def _breaks(old: Api, new: Api, modules: Collection[str]) -> Iterator[Break]:
    for module in modules:
        if before := old.module(module):
            yield from breaks_between(module, before, new.module(module))


def _with_manual(api: Api, found: Break) -> Break:
    is_documented = found.promise is Promise.IMPLIED and api.is_documented(found.module, found.names)
    return found._replace(promise=Promise.DECLARED) if is_documented else found


def _distinct(breaks: Iterator[Break]) -> list[Break]:
    """One for each definition, however many modules export it and classes inherit it, under its best-known name."""
    distinct: dict[object, Break] = {}
    for each in sorted(
        breaks,
        key=lambda each: (-each.promise, not each.is_certain, len(each.module), each.old.is_inherited, each.names),
    ):
        distinct.setdefault((each.old.places[-1:], each.names[-1:], each.what), each)
    return list(distinct.values())


def _hit(scan: Scan, found: Break, others: list[Break], note: str) -> Hit:
    """Medium breaks of one package are one finding, so that a tidy-up over three files does not ask for a review."""
    is_member_removed = found.names and found.what == REMOVED
    title = (
        f"{_name(found, found.module)} {REMOVED} from {code(found.module)}"
        if is_member_removed
        else f"{_name(found)} {found.what}"
    )
    if others:
        title += f"; also affected: {listing(dict.fromkeys(_name(each, found.module) for each in others))}"
    place, side = _place(scan, found)
    return Hit(
        place.path,
        place.line,
        f"{title} ({note})" if note else title,
        key=f"{found.module} {'.'.join(found.names)}",
        side="base" if side == "base" else "head",
        confidence=Confidence.HIGH if found.is_certain else Confidence.MEDIUM,
        matched_values=frozenset(f"{_name(each)} {each.what}" for each in (found, *others)),
    )


def _name(found: Break, known_module: str = "") -> str:
    if not found.names:
        return code(found.module)
    name = code(".".join(found.names))
    return name if found.module == known_module else f"{name} in {code(found.module)}"


def _place(scan: Scan, found: Break) -> tuple[Place, str]:
    """The new definition, or else the line that the change took out."""
    if found.new and found.new.places:
        return found.new.places[-1], "head"
    files = {file.base_path: file for file in scan.change.files}
    changed = [place for place in reversed(found.old.places) if place.path in files]
    removed = (
        place for place in changed if any(line.number == place.line for line in files[place.path].removed_lines())
    )
    return next(removed, (changed or found.old.places)[0]), "base"


DETECTOR = Detector("public API", _subjects, (_REMOVED, _CHANGED, _DEPRECATED, _MAY_BREAK))
