"""Holds each newly required variable against the files that deploy the program."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from agents.evidence.code.sources import folders_above
from agents.evidence.code.words import files_mentioning
from agents.rollout_risk.environment.reads import Read, may_read, required_reads
from agents.rollout_risk.scan import Scan
from arbitration.change import FileChange, FileStatus
from arbitration.findings import Severity
from arbitration.paths import extension_of, folder_of, is_env_file, is_manifest, name_of, rendered_path
from arbitration.paths.environments import family_of
from arbitration.paths.hints import is_development, is_production, is_test_helper
from arbitration.text import words

_FROM_THE_PLATFORM = re.compile(
    r"HOME|PATH|PWD|USER(NAME|PROFILE)?|SHELL|LANG|TERM|TMPDIR|TEMP|HOSTNAME|(LOCAL)?APPDATA|PORT|CI|DYNO|NODE_ENV"
    r"|(CI|RUNNER|KUBERNETES|AWS_LAMBDA|FLY|VERCEL|XDG|RELEASE)_\w+|AWS_REGION|K_(SERVICE|REVISION)|VIRTUAL_ENV"
    r"|GITHUB_(OUTPUT|ENV|SHA|REF\w*|REPOSITORY|EVENT_\w+|WORKSPACE|STEP_SUMMARY|RUN_\w+|ACTOR)"
)
_BY_HAND = re.compile(
    r"(^|/)(\.\w+|scripts?|hack|benchmarks?|spec|management/commands|lib/(mix/)?tasks|seed\w*)/"
    r"|^(bin|tools|tooling)/|(^|/)(setup|noxfile|fabfile|seeds?|(playwright|cypress|drizzle)\.config)\.\w+$"
)
_DEPLOYMENT_EXTENSIONS = (
    "yml",
    "yaml",
    "json",
    "toml",
    "tf",
    "tfvars",
    "hcl",
    "nomad",
    "service",
    "tpl",
    "bicep",
    "sh",
)
_SETS_VARIABLES = re.compile(
    r"(?m)^[ \t\"-]*+(containers|containerDefinitions|environment(_variables)?|(extra)?[eE]nv(Vars|_variables|From)?"
    r"|env_file|app_settings|variables)\"?\s*+[:={]|^\[env\]|^Environment(File)?=|^kind: \w*(ConfigMap|Secret)\b"
    r"|^(configMap|secret)Generator:|^\s*+export [A-Z]"
)
_RUNS_A_PROGRAM = re.compile(r"(?m)^[ \t\"-]*+(containers|containerDefinitions|services)\"?:|^\[env\]|^ExecStart=")
_RUNS_THE_CHECKOUT = re.compile(r"""- ["']?\./?:/|\btarget: dev|\benv_file:[\s-]++\S*\bdev(elopment)?\b""")
_SHARES_VARIABLES = re.compile(r"(?m)^kind: \w*(ConfigMap|Secret)\b|^(configMap|secret)Generator:")
_TAKES_SHARED = re.compile(r"\b(envFrom|env_file|EnvironmentFile)\b")
_PIPELINE = re.compile(r"(^|/)\.[^/]+/|\.gitlab-ci|azure-pipelines|^\.\w+\.ya?ml$")
_IMAGE = re.compile(r"""\bimage"?\s*[:=]\s*["']?(?:[^\s"']*/)?([\w.-]+)""")
_STOCK_IMAGES = re.compile(r"postgres\w*|postgis|mysql|mariadb|redis|valkey|mongo|memcached|rabbitmq|nginx|busybox")
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9]*+(?:_[A-Z0-9]++)++\b")
_CREDENTIAL = re.compile(r"""(?:export )?([A-Z0-9_]{1,99}_(?:SECRET|KEY|TOKEN|PASSWORD|SALT))=["']?[^\s"']""")
_DEFAULTS = ("values.yaml", "docker-compose.yml", "docker-compose.yaml", "compose.yml", "compose.yaml")
_RUNS_AT_START = frozenset({"config", "settings", "env", "main", "cmd", "app", "server", "program", "startup"})
_MAX_FILES = 2000
_MAX_BYTES = 500_000


class Unset(NamedTuple):
    path: str
    line: int
    names: tuple[str, ...]
    lacking: tuple[str, ...]
    """The deployment files that should set them. Empty if the repository has none for this program."""
    severity: Severity | None


def unset_variables(scan: Scan) -> Iterator[Unset]:
    files = [file for file in scan.change.files if file.hunks]
    deployment = _Deployment(scan)
    added = {file.path: {line.number for line in file.added_lines()} for file in files if may_read(file.path)}
    groups: dict[tuple[str, tuple[str, ...], Severity | None], list[Read]] = {}
    for path, read in _newly_required(scan, files):
        setters = deployment.setters(read.name, path)
        if (lacking := deployment.lacking(setters, path)) is None:
            continue
        is_other_environment = not {*map(family_of, setters)}.isdisjoint(filter(None, map(family_of, lacking)))
        may_not_be_reached = setters and read.is_in_function and not is_other_environment  # By the other workloads.
        is_for_new_branch = not added[path].isdisjoint(read.conditions)
        runs_at_start = not _RUNS_AT_START.isdisjoint([*words(name_of(path)), name_of(folder_of(path))])
        is_for_a_feature = read.is_in_function and read.is_checked and not runs_at_start
        severity = None
        if _BY_HAND.search(path):  # Whoever runs it sees the error at once.
            severity = Severity.LOW
        elif scan.evidence.patch_only or is_for_new_branch or is_for_a_feature or may_not_be_reached:
            severity = Severity.MEDIUM
        groups.setdefault((path, lacking, severity), []).append(read)
    for (path, lacking, severity), reads in groups.items():
        yield Unset(path, reads[0].line, tuple(read.name for read in reads), lacking, severity)


def _newly_required(scan: Scan, files: list[FileChange]) -> list[tuple[str, Read]]:
    """The first read of each variable that no program of the same language required before."""
    evidence = scan.evidence
    found: dict[str, tuple[str, Read]] = {}
    suspects = _new_in_development(files)
    for file in (file for file in files if may_read(file.path) and _is_shipped(file.path)):
        reads = list(required_reads(file.path, evidence.new_text(file) or "", suspects))
        if reads and scan.is_deployed(file.path):
            known = {read.name for read in required_reads(file.base_path, evidence.old_text(file) or "", suspects)}
            for read in sorted(reads, key=lambda read: (len(read.conditions), read.line)):
                is_first = read.name not in found or _BY_HAND.search(found[read.name][0])
                if is_first and read.name not in known and not _FROM_THE_PLATFORM.fullmatch(read.name):
                    found[read.name] = (file.path, read)
    if found:
        endings = tuple({f".{extension_of(path)}" for path, _ in found.values()})
        programs = [p for p in evidence.base.paths_ending(endings) if is_production(p) and _is_shipped(p)]
        spellings = {*found, *map(str.lower, found)}  # Declared settings are in lower case.
        for path in files_mentioning(evidence.base, spellings, programs):
            for read in required_reads(path, evidence.base.text(path) or "", suspects):
                if read.name in found and bool(_BY_HAND.search(path)) <= bool(_BY_HAND.search(found[read.name][0])):
                    del found[read.name]
    return sorted(found.values(), key=lambda each: (each[0], each[1].line))


def _new_in_development(files: list[FileChange]) -> set[str]:
    """The credentials that the change had to give to developers. Production will need its own."""
    names: set[str] = set()
    for file in files:
        is_environment = is_env_file(file.path) or name_of(file.path) in ("env", "environment")
        if is_environment and is_production(file.path) and not {"dev", "development"}.isdisjoint(words(file.path)):
            added, removed = (
                {match[1] for line in lines if (match := _CREDENTIAL.match(line.text))}
                for lines in (file.added_lines(), file.removed_lines())
            )
            names |= added - removed if file.status is FileStatus.MODIFIED else set()
    return names


def _is_shipped(path: str) -> bool:
    return not is_test_helper(path) and not is_development(path)


class _Deployment:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._head = scan.evidence.head

    def setters(self, name: str, program: str) -> list[str]:
        whole = re.compile(rf"(?<!\w){name}(?!\w)")
        return [path for path, text in self._files.items() if whole.search(text) and path != program]

    def lacking(self, setters: list[str], program: str) -> tuple[str, ...] | None:
        """Return the files that run the program without the variable, or None if it is set wherever it runs."""
        if any(self._sets_for_all(path) for path in setters):
            return None
        runners = [path for path in self._runners(program) if path not in setters]
        if setters:
            return tuple(path for path in runners if self._is_left_out(path, setters)) or None
        return tuple(runners)

    @cached_property
    def _files(self) -> dict[str, str]:
        """The text of each deployment file, without its comments."""
        scan, files = self._scan, {}
        changed = {file.path: file for file in scan.change.files}
        paths = [path for path in self._head.paths or changed if _may_deploy(path)]
        for path in sorted(paths, key=lambda path: (path not in changed, path.count("/")))[:_MAX_FILES]:
            is_small = (self._head.size(path) or 0) < _MAX_BYTES
            if is_small and not scan.fixtures.use_of(path) and (_is_pipeline(path) or not scan.fixtures.is_local(path)):
                lines = (line.text for line in changed[path].added_lines()) if scan.evidence.patch_only else ()
                text = re.sub(r"(?m)(^|\s)#.*", "", self._head.text(path) or "\n".join(lines))
                is_known = is_env_file(path) or _is_image(path) or name_of(path).startswith("values")
                is_for_laptops = "compose" in name_of(path) and _RUNS_THE_CHECKOUT.search(text)
                if not is_for_laptops and (is_known or _SETS_VARIABLES.search(text) or _RUNS_A_PROGRAM.search(text)):
                    files[path] = text
        return dict(sorted(files.items()))

    def _sets_for_all(self, path: str) -> bool:
        """Whether every environment gets what the file sets: from the image, a committed `.env` or the deploy job."""
        return _is_image(path) or name_of(path) == ".env" or _is_pipeline(path) or "entrypoint" in name_of(path)

    def _runners(self, program: str) -> list[str]:
        """The files that configure this program: those that set its other variables, or else all that run one."""
        files = {
            p: text for p, text in self._files.items() if not (self._sets_for_all(p) or p.endswith((".sh", program)))
        }
        others = set(_VARIABLE.findall(self._head.text(program) or ""))
        if sharing := [path for path, text in files.items() if not others.isdisjoint(_VARIABLE.findall(text))]:
            plain = [path for path in sharing if len(self._images(path)) < 2]  # Whose image must be the program's.
            return sharing + [p for p in files if p not in sharing and any(self._are_alike(p, s) for s in plain)]
        project = self._project_of(program)
        running = (p for p, text in files.items() if is_env_file(p) or _RUNS_A_PROGRAM.search(text))
        return [
            path
            for path in running
            if (self._images(path) or not _IMAGE.search(files[path]))
            and (not project or name_of(project) in path or name_of(project) in files[path])
        ]

    def _is_left_out(self, path: str, setters: list[str]) -> bool:
        """Whether a file stands beside one that sets the variable, and does not inherit it."""
        for setter in setters:
            is_shared = is_env_file(setter) or _SHARES_VARIABLES.search(self._files[setter])
            is_same_environment = not (family_of(path) and family_of(setter)) or folder_of(path) == folder_of(setter)
            if is_shared and is_same_environment and _TAKES_SHARED.search(self._files[path]):
                return False
            is_default = "base" in setter.split("/") or "templates" in setter.split("/") or name_of(setter) in _DEFAULTS
            if is_default and _home(setter) == _home(path) and not re.search(r"\bbase/", path):
                return False
        return any(self._are_alike(path, setter) for setter in setters)

    def _are_alike(self, one: str, other: str) -> bool:
        """Whether two files run the same image, or are the same file of two environments."""
        is_twin = family_of(one) is not None and family_of(one) == family_of(other)
        return is_twin or not self._images(one).isdisjoint(self._images(other))

    def _images(self, path: str) -> set[str]:
        return {image for image in _IMAGE.findall(self._files[path]) if not _STOCK_IMAGES.fullmatch(image)}

    def _project_of(self, path: str) -> str:
        return next(
            (folder for folder in folders_above(path) if any(map(is_manifest, self._head.files_in(folder)))), ""
        )


def _home(path: str) -> str:
    """The folder of the chart, the kustomizations or the Compose files that a file is one of."""
    return re.sub(r"(^|/)(base|overlays|templates|envs|environments)(/.*)?$", "", folder_of(path))


def _may_deploy(path: str) -> bool:
    if _PIPELINE.search(path) and not _is_pipeline(path) and ".ebextensions/" not in path:
        return False
    is_declaration = extension_of(rendered_path(path)) in _DEPLOYMENT_EXTENSIONS or extension_of(path) == "tpl"
    return is_env_file(rendered_path(path)) or _is_image(path) or (is_declaration and not is_manifest(path))


def _is_pipeline(path: str) -> bool:
    """Whether it is a CI file that deploys."""
    return bool(_PIPELINE.search(path)) and not {"deploy", "cd", "deployment"}.isdisjoint(words(name_of(path)))


def _is_image(path: str) -> bool:
    return not {"dockerfile", "containerfile"}.isdisjoint(words(name_of(path)))
