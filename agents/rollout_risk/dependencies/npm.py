"""`package.json`, `pnpm-workspace.yaml`, and the registries in npm's and Yarn's settings."""

import re
from collections.abc import Iterable, Iterator

from agents.evidence.documents import Document, KeyPath, parse_one
from agents.evidence.documents.fragments import read_fragment
from agents.rollout_risk.dependencies.model import Dependency, Manifest, Script, members
from agents.rollout_risk.dependencies.sources import npm_source, source_of
from arbitration.change import Line, numbered_lines

_GROUPS = {"dependencies": "", "optionalDependencies": "", "devDependencies": "dev", "peerDependencies": "peer"}
_OVERRIDES = (("overrides",), ("resolutions",), ("pnpm", "overrides"))
_HOOKS = ("preinstall", "install", "postinstall")
# These run only in a checkout, and nearly always build or set up git hooks. They count when they download.
_CHECKOUT_HOOKS = ("prepare", "preprepare", "postprepare", "prepublish")
_DOWNLOADS = re.compile(r"\b(curl|wget)\b|https?://")
_REGISTRY = re.compile(r"""\s*+"?(?:(?:@[\w.-]+:)?registry|npmRegistryServer)"?[\s:=]++["']?([^\s"']+)""")
_ALIAS = re.compile(r"npm:(@?[^@]+)@?(.*)")
_LOOKS_LIKE_SPEC = re.compile(
    r"[~^<>=v ]*\d|(npm|workspace|github|gitlab|git[\w+]*):|https?:.*\.(tgz|tar\.gz|git)\b|\w[\w.-]*/[\w.-]+#\S+$"
)
_NOT_PACKAGES = frozenset({"version", "node", "npm", "pnpm", "yarn", "url", "repository", "homepage", "description"})


def read_package(text: str) -> Manifest:
    return _manifest(parse_one(text, "json"))


def read_workspace(text: str) -> Manifest:
    return _manifest(parse_one(text, "yaml"))


def read_hunk(lines: list[Line], heading: str) -> Manifest:
    document = read_fragment(lines, heading)
    manifest = _manifest(document)
    # Entries whose section begins above the hunk.
    loose = [(path, value) for path, value in members(document) if isinstance(value, str)]
    manifest.scripts += _hooks(document, loose)
    for path, spec in loose:
        if path[-1] not in _NOT_PACKAGES and _LOOKS_LIKE_SPEC.match(spec):
            manifest.dependencies += _dependencies(document, path, spec, "")
    return manifest


def read_settings(text: str) -> Manifest:
    return read_settings_hunk(numbered_lines(text), "")


def read_settings_hunk(lines: list[Line], _heading: str) -> Manifest:
    """The registries that npm's or Yarn's settings name."""
    named = ((match[1], line.number) for line in lines if (match := _REGISTRY.match(line.text)))
    return Manifest(indexes={source: line for address, line in named if (source := source_of(address))})


def _manifest(document: Document) -> Manifest:
    sections: dict[KeyPath, str] = {(name,): group for name, group in _GROUPS.items()}
    sections |= dict.fromkeys(_OVERRIDES, "override") | {("catalog",): ""}
    sections |= {path: "" for path, _ in members(document, "catalogs")}
    manifest = Manifest(scripts=list(_hooks(document, members(document, "scripts"))))
    for section, group in sections.items():
        for path, spec in members(document, *section):
            manifest.dependencies += _dependencies(document, path, spec, group)
    for prefix in ((), ("pnpm",)):
        for field in ("onlyBuiltDependencies", "trustedDependencies", "allowBuilds"):
            for path, value in members(document, *prefix, field):
                if value is not False:
                    name = path[-1] if value is True else value
                    manifest.scripts.append(Script(str(name), "", document.line_of(path), of_package=True))
    return manifest


def _dependencies(document: Document, path: KeyPath, spec: object, group: str) -> Iterator[Dependency]:
    if isinstance(spec, dict):
        for inner, value in members(document, *path):
            yield from _dependencies(document, inner, value, group)
    elif isinstance(spec, str | int | float):
        name, text = str(path[-2] if path[-1] == "." else path[-1]), str(spec).strip()
        if alias := _ALIAS.fullmatch(text):
            name, text = alias.groups()
        yield Dependency(name, text, document.line_of(path), npm_source(text), group)


def _hooks(document: Document, scripts: Iterable[tuple[KeyPath, object]]) -> Iterator[Script]:
    for path, command in scripts:
        if command and (path[-1] in _HOOKS or (path[-1] in _CHECKOUT_HOOKS and _DOWNLOADS.search(str(command)))):
            yield Script(str(path[-1]), " ".join(str(command).split()), document.line_of(path))
