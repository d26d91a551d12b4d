"""Request handlers that changed while the API specification beside them did not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agents.evidence.trees import Tree
from agents.rollout_risk.rule import Detector, Hit, rule
from agents.rollout_risk.scan import Scan
from arbitration.change import FileChange
from arbitration.findings import Severity
from arbitration.paths import PathKind, classify, extension_of, folder_of
from arbitration.text import code, count, words

_HANDLER_WORDS = re.compile(r"\b(handlers?|controllers?|routes?|routers?|endpoints?|api)\b")
_SERVER_EXTENSIONS = frozenset({"go", "py", "js", "mjs", "ts", "rb", "java", "kt", "cs", "rs", "php", "ex", "scala"})
_CLIENT_WORDS = frozenset({"client", "clients", "frontend", "ui", "components", "sdk"})
_SPEC_WORDS = frozenset({"openapi", "swagger", "oas", "api", "apis", "spec", "specs"})
_SPEC_FOLDERS = _SPEC_WORDS | {"doc", "docs", "schema", "schemas", "contracts", "static", "public", "resources"}
_SPEC_MARK = re.compile(r"""(^|[{,]\s*)["']?(openapi|swagger)["']?\s*:\s*["']?[23]\.""", re.MULTILINE)
_COMMENT_OR_BLANK = re.compile(r"\s*($|//|#(?!\[)|/\*|\*(\s|/|$))")
_MAX_SPEC_CANDIDATES = 200


@dataclass(frozen=True, slots=True)
class Drift:
    spec: str
    handlers: list[FileChange]


def drifts(scan: Scan) -> Iterator[Drift]:
    handlers = [file for file in scan.production_files() if _is_handler(file.path) and _code_changed(file)]
    if not handlers:
        return
    specs = _specs(scan.evidence.head)
    served: dict[str, list[FileChange]] = {}
    for handler in handlers:
        # In a monorepo a handler answers to the nearest spec, not to another service's.
        if roots := [root for root in specs if handler.path.startswith(root)]:
            served.setdefault(max(roots, key=len), []).append(handler)
    for root, files in served.items():
        if not any(_is_part_of(spec, file.path) for spec in specs[root] for file in scan.change.files):
            yield Drift(specs[root][0], files)


def _is_handler(path: str) -> bool:
    named = words(path)
    return (
        extension_of(path) in _SERVER_EXTENSIONS
        and _HANDLER_WORDS.search(" ".join(named)) is not None
        and _CLIENT_WORDS.isdisjoint(named)
    )


def _code_changed(file: FileChange) -> bool:
    before, after = (
        "".join("".join(line.text.split()) for line in lines if not _COMMENT_OR_BLANK.match(line.text))
        for lines in (file.removed_lines(), file.added_lines())
    )
    return before != after


def _specs(tree: Tree) -> dict[str, list[str]]:
    """Specifications by the folder of the service that they describe."""
    candidates = [
        path
        for path in tree.paths
        if extension_of(path) in ("yaml", "yml", "json")
        and not _SPEC_WORDS.isdisjoint(words(path))
        and classify(path) not in (PathKind.TEST, PathKind.EXAMPLE, PathKind.GENERATED)
    ]
    candidates.sort(key=lambda path: ({"openapi", "swagger"}.isdisjoint(words(path)), path.count("/")))
    specs: dict[str, list[str]] = {}
    for path in candidates[:_MAX_SPEC_CANDIDATES]:
        if _SPEC_MARK.search(tree.text(path) or ""):
            specs.setdefault(_service_root(path), []).append(path)
    return specs


def _service_root(spec: str) -> str:
    root = ""
    for folder in spec.split("/")[:-1]:
        if folder.lower() in _SPEC_FOLDERS or folder == "src":
            break
        root += f"{folder}/"
    return root


def _is_part_of(spec: str, path: str) -> bool:
    """A spec with a folder of its own is often split over the files in it."""
    folder = f"{folder_of(spec)}/"
    has_own_folder = folder not in ("/", _service_root(spec))
    return path == spec or (
        has_own_folder and path.startswith(folder) and extension_of(path) in ("yaml", "yml", "json")
    )


@rule(
    "handler-without-spec",
    "spec_code_drift",
    Severity.MEDIUM,
    reason="If requests or responses changed, clients and docs built from the specification are now wrong.",
    remedy="Update the specification in this change, or confirm that the contract is the same.",
)
def handler_without_spec(drift: Drift) -> Iterator[Hit]:
    first = drift.handlers[0]
    title = f"{count(len(drift.handlers), 'handler file')} changed, but {code(drift.spec)} did not"
    if added := next(first.added_lines(), None):
        yield Hit(first.path, added.number, title, drift.spec)
    else:
        yield Hit(first.path, next(first.removed_lines()).number, title, drift.spec, side="base")


DETECTOR = Detector("spec drift", drifts, (handler_without_spec,))
