"""Which files are API specifications, and which files they are made of. Nothing here needs a parser."""

import posixpath
import re
from urllib.parse import unquote

from agents.evidence.documents import format_of
from agents.evidence.trees import Tree
from agents.rollout_risk.api_breaks import is_contract_path
from arbitration.paths import folder_of, is_lockfile, is_manifest
from arbitration.text import words

MAX_CANDIDATES = 2000
SPEC_WORDS = frozenset({"openapi", "swagger", "oas", "api", "apis", "spec", "specs"})

_SPEC_SUFFIXES = (".yaml", ".yml", ".json", ".jsonc")
_VERSION_KEY = re.compile(r"""(?:openapi["']?\s*:\s*["']?3|swagger["']?\s*:\s*["']?2)(?:\.\d|["']|\s*$)""", re.M)
_FILE_REF = re.compile(r"""\$ref["']?\s*+:\s*+(?:[>|][-+]?\s++)?+(?:"([^"#\n]+)|'([^'#\n]+)|([^"'#,}\n]+))""")
_REMOTE = re.compile(r"[A-Za-z][\w+.-]*:|//")


def may_hold_spec(path: str) -> bool:
    return format_of(path) in ("yaml", "json") and not is_manifest(path) and not is_lockfile(path)


def is_named_as_spec(path: str) -> bool:
    return not {"openapi", "swagger"}.isdisjoint(words(path))


def has_spec_mark(text: str | None) -> bool:
    """A version key that can be at the top level: unindented in YAML, or anywhere in JSON."""
    if not text or ("openapi" not in text and "swagger" not in text):
        return False
    is_json = text.lstrip().startswith(("{", "//", "/*"))
    starts = (match.start() for match in _VERSION_KEY.finditer(text))
    indent = re.search(r"^( *)[\w\"']", text, re.M)
    margin = indent[1] if indent else ""
    return any(is_json or text[text.rfind("\n", 0, at) + 1 : at].rstrip("\"'") == margin for at in starts)


def spec_candidates(tree: Tree) -> list[str]:
    """Files that could be specifications, likeliest first."""
    paths = [path for path in tree.paths_ending(_SPEC_SUFFIXES) if may_hold_spec(path) and is_contract_path(path)]
    return sorted(paths, key=lambda p: (not is_named_as_spec(p), SPEC_WORDS.isdisjoint(words(p)), p.count("/")))


def specs_among(tree: Tree, candidates: list[str]) -> list[str]:
    return [path for path in candidates[:MAX_CANDIDATES] if has_spec_mark(tree.text(path))]


def ref_path(source: str, address: str) -> str | None:
    """The file that the part of a `$ref` before its `#` names; None if that is outside the repository."""
    if not address:
        return source
    path = posixpath.normpath(posixpath.join(folder_of(source), unquote(address)))
    return None if _REMOTE.match(address) or path.startswith(("/", "../")) else path


def files_of(tree: Tree, spec: str) -> set[str]:
    """A specification and every file that it reaches through `$ref`s, whether or not they exist."""
    reached, waiting = {spec}, [spec]
    while waiting:
        source = waiting.pop()
        for groups in set(_FILE_REF.findall(tree.text(source) or "")):
            path = ref_path(source, "".join(groups).strip().replace("\\/", "/"))
            if path and path not in reached:
                reached.add(path)
                waiting.append(path)
    return reached
