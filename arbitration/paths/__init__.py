"""What kind of file a path names. Every agent and gate asks this package, and keeps no list of its own."""

import re
from enum import StrEnum
from functools import lru_cache

from arbitration.paths.environments import SHARED_ENVIRONMENTS
from arbitration.paths.sensitive import categories_of_path
from arbitration.text import words


class PathKind(StrEnum):
    SOURCE = "source"
    TEST = "test"
    DOCS = "docs"
    EXAMPLE = "example"
    GENERATED = "generated"
    LOCKFILE = "lockfile"
    MANIFEST = "manifest"
    OTHER = "other"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SOURCE_EXTENSIONS = _names(
    "py pyi pyx go js jsx mjs cjs ts tsx mts cts vue svelte rb rs java kt kts scala groovy cs fs php swift m mm "
    "c h cc cpp cxx hpp ex exs erl clj dart lua pl pm r sh bash zsh ps1 sql proto tf"
)
_DOC_EXTENSIONS = _names("md mdx markdown rst adoc asciidoc")
_DOC_STEMS = _names("readme changelog changes history license licence copying notice authors contributors contributing")
_LICENCE_NAME = re.compile(
    r"(.+[-_.])?(un)?licen[cs]es?|licen[cs]e[-_.]([al]?gpl|apache|mit|bsd|mpl|v?\d).*"
    r"|copying\d?|copyright|notice|patents|eula"
)
_DOC_FOLDERS = _names("doc docs documentation releasenotes release-notes api-ref api-guide")
_TEST_FOLDERS = _names(
    "test tests _test _tests __tests__ __mocks__ __snapshots__ __fixtures__ testdata test_data test-data fixtures e2e "
    "unittests"
)
_EXAMPLE_FOLDERS = _names("example examples _examples sample samples demo demos playground")
_TEMPLATE_EXTENSIONS = _names("j2 jinja jinja2 tpl tmpl gotmpl erb in jsonnet")
_EXAMPLE_MARKS = _names("example sample dist template")
_GENERATED_FOLDERS = _names("generated __generated__ vendor _vendor vendored _vendored third_party node_modules")
_LOCKFILES = _names(
    "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb go.sum go.work.sum packages.lock.json "
    "gems.locked conda-lock.yml conda-lock.yaml .terraform.lock.hcl package.resolved pylock.toml"
)
_TOOL_LOCKFILE = re.compile(
    r"(^|/)(\.?mise([./][\w.-]+)?\.lock|dev(box|env)\.lock|\.flox/.*\.lock|\.?devcontainer-lock\.json"
    r"|brewfile\.lock\.json|lazy-lock\.json|aqua-checksums\.json)$"
)
_MANIFESTS = _names(
    "package.json pnpm-workspace.yaml pyproject.toml setup.py setup.cfg pipfile go.mod go.work cargo.toml gemfile "
    "gems.rb composer.json pom.xml mix.exs pubspec.yaml package.swift podfile build.sbt pixi.toml packages.config "
    "directory.packages.props directory.build.props directory.build.targets"
)
_MANIFEST_ENDINGS = (".gemspec", ".gradle", ".gradle.kts", ".versions.toml", ".csproj", ".fsproj", ".vbproj")
_CONDA_ENVIRONMENT = re.compile(r"(^|[/_.-])(environment|conda|envs?(?=/)|env(?=\.))([/_.-][^/]*)?\.ya?ml$")
_REQUIREMENTS = re.compile(r"(^|/)(([^/]*[-_.])?(requirements|constraints)([-_.][^/]*)?|requirements/[^/]+)\.(txt|in)$")
_TEST_NAME = re.compile(
    r"^test_.*\.(py|rb|c|cc|cpp|sh)$|^(conftest|tests)\.py$|[._](test|spec)(-d)?\.\w+$|\.(snap|ambr)$"
    r"|[a-z0-9]Tests?\.(java|kt|scala|cs|php|swift)$"
)
_SPEC_FILE_EXTENSIONS = _names("yaml yml json")  # `api.spec.yaml` is a specification, not a test.
_GENERATED_NAME = re.compile(r"\.(min\.(js|css)|pb(\.gw)?\.go|(js|css)\.map)$|_pb2(_grpc)?\.pyi?$|[._]generated[._]")
_SECRET_FILE_WORDS = _names("secret secrets credential credentials creds passwords")
_JVM_PACKAGE = re.compile(r"(^|/)src/main/(java|kotlin|scala)/")


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def extension_of(path: str) -> str:
    """Return the extension in lower case, without the dot; empty for `Makefile` and `.env`."""
    stem, _, extension = name_of(path).rpartition(".")
    return extension.lower() if stem else ""


def is_code(path: str) -> bool:
    return extension_of(path) in _SOURCE_EXTENSIONS


def is_template(path: str) -> bool:
    return extension_of(path) in _TEMPLATE_EXTENSIONS


def rendered_path(path: str) -> str:
    """Return the path that a template produces, such as `app.yaml` for `app.yaml.j2`. Any other path is its own."""
    return path.rpartition(".")[0] if is_template(path) else path


def is_test_name(path: str) -> bool:
    return _TEST_NAME.search(name_of(path)) is not None and extension_of(path) not in _SPEC_FILE_EXTENSIONS


def is_test(path: str) -> bool:
    """Whether a path is a test. Stricter than `classify`, for gates: an application may well load its `fixtures/`."""
    return bool(_folder_names(path) & (_TEST_FOLDERS - {"fixtures", "e2e"})) or is_test_name(path)


def is_in_docs(path: str) -> bool:
    return not _DOC_FOLDERS.isdisjoint(folder_of(path).lower().split("/"))


def is_licence(path: str) -> bool:
    """Whether a path holds licence terms: `LICENSE`, `COPYING.LESSER` or `LICENSES/MIT.txt`, but not `license.py`."""
    name = name_of(path)
    is_text = extension_of(path) in (*_DOC_EXTENSIONS, "txt", "rtf", "")
    stem = name.rpartition(".")[0] if is_text and extension_of(path) else name
    # In capitals, it may have any suffix.
    is_marked = re.match(r"(LICEN[CS]E|COPYING)[-_.]", name) is not None
    is_listed = is_text and name_of(folder_of(path)).lower() in ("licenses", "licences")
    return not is_code(path) and (is_marked or is_listed or _LICENCE_NAME.fullmatch(stem.lower()) is not None)


def is_lockfile(path: str) -> bool:
    return name_of(path).lower() in _LOCKFILES or extension_of(path) in ("lock", "lockfile") or is_tool_lockfile(path)


def is_tool_lockfile(path: str) -> bool:
    """Whether a lockfile pins developers' own tools, as `mise.lock` does, and nothing that the product ships."""
    return _TOOL_LOCKFILE.search(path.lower()) is not None


def is_manifest(path: str) -> bool:
    name = name_of(path).lower()
    return name in _MANIFESTS or name.endswith(_MANIFEST_ENDINGS) or _REQUIREMENTS.search(path.lower()) is not None


def may_be_conda_environment(path: str) -> bool:
    """Whether it is named like `environment.yml`. Settings often are too, so only the content can tell."""
    return _CONDA_ENVIRONMENT.search(path.lower()) is not None and not is_lockfile(path)


def is_env_file(path: str) -> bool:
    return not is_code(path) and "env" in name_of(path).lower().split(".")[1:]


def is_secrets_path(path: str) -> bool:
    """Whether a path holds secrets (`secrets.yaml`, `db-creds.prod.json`, `secrets/db.yml`; not `secret-scan.yml`)."""
    if is_code(path):
        return False
    for part in (*name_of(path).split("."), name_of(folder_of(path))):
        named = [word for word in words(part) if word not in (*SHARED_ENVIRONMENTS, "local")]
        if named and named[-1] in _SECRET_FILE_WORDS and "external" not in named:
            return True
    return False


@lru_cache(maxsize=65536)
def classify(path: str) -> PathKind:
    """Return the kind of file. Its folder outranks its name: a `package.json` under `tests/` is a test file."""
    folders = _folder_names(path)
    if folders & _GENERATED_FOLDERS or _GENERATED_NAME.search(name_of(path)):
        return PathKind.GENERATED
    if folders & _TEST_FOLDERS or is_test_name(path):
        return PathKind.TEST
    if folders & _EXAMPLE_FOLDERS or _is_example_name(path):
        return PathKind.EXAMPLE
    if folders & _DOC_FOLDERS or _is_doc_name(path):
        return PathKind.DOCS
    if is_lockfile(path):
        return PathKind.LOCKFILE
    if is_manifest(path):
        return PathKind.MANIFEST
    return PathKind.SOURCE if is_code(path) else PathKind.OTHER


def is_prose(path: str) -> bool:
    """Whether a path is documentation that is not also a program, as `docs/conf.py` is."""
    return classify(path) is PathKind.DOCS and not is_code(path)


@lru_cache(maxsize=65536)
def sensitive_categories(path: str) -> frozenset[str]:
    """Return a path's sensitive categories. Unlike `classify`, it makes no allowance for tests, docs or examples."""
    pins_dependencies = is_lockfile(path) or _REQUIREMENTS.search(path.lower())
    return frozenset(categories_of_path(path) | ({"deps_toolchain"} if pins_dependencies else set()))


def is_security_sensitive(path: str) -> bool:
    return not sensitive_categories(path).isdisjoint(("auth", "crypto_secrets"))


def folders_of(path: str) -> list[str]:
    """Return a path's folders in lower case, down to any JVM package: com.example.demo says nothing of its purpose."""
    package = _JVM_PACKAGE.search(path) if "src/main/" in path else None
    return (path[: package.start()] if package else folder_of(path)).lower().split("/")


def _folder_names(path: str) -> set[str]:
    return set(folders_of(path))


def _is_example_name(path: str) -> bool:
    parts = name_of(path).lower().split(".")
    if is_code(path):
        return "example" in parts[1:]
    return bool(_EXAMPLE_MARKS.intersection(parts[1:])) or words(parts[0])[-1:] in (["example"], ["sample"])


def _is_doc_name(path: str) -> bool:
    extension = extension_of(path)
    stem = name_of(path).lower().removesuffix(".txt")
    return extension in _DOC_EXTENSIONS or stem in _DOC_STEMS
