"""Which packages a tree declares, and whether one of them may provide an imported name."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from agents.evidence.code.sources import is_within
from agents.evidence.documents import ParseError
from agents.evidence.trees import Tree
from agents.rollout_risk.broken_code.language import is_python_manifest
from arbitration.paths import PathKind, classify, folder_of, is_lockfile, name_of
from arbitration.paths.hints import is_production
from arbitration.text import words

_LOCKED = re.compile(r'^name = "([\w.-]+)"|^ {8}"([\w.-]+)": \{', re.MULTILINE)
_PACKAGE = re.compile(r"[A-Za-z][\w.-]*")
_COMMENT = re.compile(r"#.*")
_IN_SCRIPT = re.compile(r"""(?:[\[,]|append\()\s*["']([\w.-]+)["'](?=\s*[,\])])|([\w.-]+)(?:\[.*\])? ?(?:[<>=~!]=|;)""")
_EXTRAS = re.compile(r"\w\[([\w, -]+)\]")
_SUFFIXES = (".txt", ".in", ".toml", "setup.cfg", "setup.py", ".lock", "pipfile", "environment.yml", "environment.yaml")
_AFFIXES = re.compile(r"^(python3?|py|django|flask|apache)|(python3?|py|binary|client|sdk|lib|\d+)$")

# Imported names that do not resemble their package's.
_IMPORTED_AS = {
    "attrs": "attr",
    "beautifulsoup4": "bs4",
    "biopython": "Bio",
    "djangorestframework": "rest_framework",
    "djangorestframeworksimplejwt": "rest_framework_simplejwt",
    "dnspython": "dns",
    "googleapipythonclient": "googleapiclient apiclient",
    "grpcio": "grpc",
    "matplotlib": "mpl_toolkits pylab",
    "mysqlclient": "MySQLdb",
    "opencvcontribpython": "cv2",
    "opencvpython": "cv2",
    "opencvpythonheadless": "cv2",
    "pillow": "PIL",
    "protobuf": "google",
    "pycryptodome": "Crypto",
    "pycryptodomex": "Cryptodome",
    "pygobject": "gi",
    "pymongo": "bson gridfs",
    "pymupdf": "fitz",
    "pytest": "_pytest py",
    "pywin32": "win32api win32con win32com win32file win32event win32process pywintypes pythoncom",
    "scikitimage": "skimage",
    "scikitlearn": "sklearn",
}
# What common packages always install with them. Only a lockfile would say so.
_BRINGS = {
    "aiohttp": "yarl multidict attr attrs",
    "alembic": "sqlalchemy mako",
    "anthropic": "httpx pydantic anyio",
    "beautifulsoup4": "soupsieve",
    "boto3": "botocore s3transfer jmespath dateutil urllib3",
    "celery": "kombu billiard vine amqp click dateutil",
    "django": "asgiref sqlparse",
    "djangorestframework": "django",
    "djangorestframeworksimplejwt": "jwt",
    "fastapi": "starlette pydantic anyio",
    "flask": "werkzeug jinja2 click itsdangerous markupsafe blinker",
    "flaskmigrate": "alembic",
    "flasksqlalchemy": "sqlalchemy",
    "googleapipythonclient": "httplib2",
    "httpx": "httpcore anyio certifi idna",
    "ipython": "traitlets pygments prompt_toolkit",
    "jinja2": "markupsafe",
    "matplotlib": "numpy PIL cycler dateutil pyparsing",
    "openai": "httpx pydantic anyio tqdm",
    "opencvcontribpython": "numpy",
    "opencvpython": "numpy",
    "opencvpythonheadless": "numpy",
    "pandas": "numpy dateutil pytz",
    "pydantic": "pydantic_core annotated_types",
    "pytest": "pluggy",
    "requests": "urllib3 certifi idna charset_normalizer",
    "rich": "pygments markdown_it",
    "scikitimage": "numpy scipy",
    "scikitlearn": "numpy scipy joblib",
    "scipy": "numpy",
    "sphinx": "docutils jinja2 pygments babel",
    "sqlmodel": "sqlalchemy pydantic",
    "transformers": "huggingface_hub tokenizers numpy tqdm yaml",
    "typer": "click rich",
}
_OPTIONAL = {"test", "tests", "dev", "doc", "docs", "extra", "extras", "optional"}
_NEARLY_EVERYWHERE = ("setuptools", "pkg_resources", "pip", "wheel", "packaging", "typing_extensions")


class Packages:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._providers: dict[str, set[str]] = {}

    @cached_property
    def by_manifest(self) -> dict[str, frozenset[str]]:
        """The names in each manifest and lockfile, in lower case and with hyphens between their words."""
        paths = filter(is_python_manifest, self._tree.paths_ending(_SUFFIXES))
        return {path: _names_in(path, self._tree.text(path) or "") for path in paths}

    @cached_property
    def names(self) -> set[str]:
        return {name for names in self.by_manifest.values() for name in names}

    def have(self, top: str) -> bool:
        """Whether a declared package is known to provide the name, or to bring one that does."""
        return any(_canonical(top) == name or top in _listed(name, _IMPORTED_AS, _BRINGS) for name in self.names)

    def provide(self, top: str, importer: str) -> bool:
        """Whether a declared package may provide the name to this file."""
        return top in _NEARLY_EVERYWHERE or bool(self.providing(top, importer))

    def providing(self, top: str, importer: str) -> tuple[str, ...]:
        """The manifests that have such a package."""
        if top not in self._providers:
            self._providers[top] = {name for name in self.names if may_provide(name, top) or brings(name, top)}
        return tuple(
            manifest
            for manifest, names in self.by_manifest.items()
            if any(self._reaches(package, manifest, top, importer) for package in names & self._providers[top])
        )

    def _reaches(self, package: str, manifest: str, top: str, importer: str) -> bool:
        """An example's manifest is for that example, and the product cannot rely on what an optional one brings."""
        if classify(manifest) is PathKind.EXAMPLE and not is_within(importer, folder_of(manifest)):
            return False
        is_optional = is_production(importer) and not _OPTIONAL.isdisjoint(words(manifest))
        return may_provide(package, top) or not is_optional or package in (self._tree.text(importer) or "")


def brings(package: str, top: str) -> bool:
    return top in _listed(package, _BRINGS)


@lru_cache(maxsize=65536)
def may_provide(package: str, top: str) -> bool:
    """`PyYAML` may provide `yaml`, `django-cors-headers` `corsheaders`, and `google-cloud-storage` `google`."""
    name, whole = _squashed(top), _squashed(package)
    cores = {name, name.removesuffix("s"), _AFFIXES.sub("", name)} - {""}
    if top in _listed(package, _IMPORTED_AS) or not cores.isdisjoint(
        (whole, _AFFIXES.sub("", whole), *package.split("-"))
    ):
        return True
    return 3 < len(name) < len(whole) - 1 and (whole.startswith(name) or whole.endswith(name))


def _listed(package: str, *tables: dict[str, str]) -> list[str]:
    return [name for table in tables for name in table.get(_squashed(package), "").split()]


@lru_cache(maxsize=32)
def _names_in(path: str, text: str) -> frozenset[str]:
    return frozenset(map(_canonical, _declared(path, text)))


def _declared(path: str, text: str) -> Iterator[str]:
    from agents.rollout_risk.dependencies.manifests import reader_of

    if is_lockfile(path):
        yield from (toml or json for toml, json in _LOCKED.findall(text))
        return
    # An extra is usually named for what it installs, as in `celery[redis]`.
    yield from (name for extras in _EXTRAS.findall(text) for name in _PACKAGE.findall(extras))
    try:
        manifest = reader.whole(text) if (reader := reader_of(path)) else None
    except ParseError:
        manifest = None
    if manifest is None:
        yield from _PACKAGE.findall(_COMMENT.sub("", text))
        return
    yield from (dependency.name for dependency in manifest.dependencies)
    if name_of(path) == "setup.py":  # Its lists may reach `setup` in any way.
        yield from (listed or pinned for listed, pinned in _IN_SCRIPT.findall(text))


@lru_cache(maxsize=8192)
def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _squashed(name: str) -> str:
    return _canonical(name).replace("-", "")
