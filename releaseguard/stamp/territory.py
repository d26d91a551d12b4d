"""Files that are risky territory by what they hold, before or after a change, wherever they lie.

Their text is searched, not parsed, so that templates, patches and files that do not parse count too. No list could
name every setting that matters, so config is taken to be production's unless it is known to be for something else.
"""

import re
from collections.abc import Iterator

from agents.evidence import Evidence
from agents.evidence.documents import format_of
from agents.rollout_risk.config.recognise import (
    is_data,
    is_for_a_tool,
    is_helm_template,
    is_named_as_config,
    may_be_config,
)
from agents.rollout_risk.openapi.recognise import has_spec_mark
from agents.rollout_risk.scan import Scan
from arbitration.change import Change, FileChange, FileStatus, text_of_lines
from arbitration.paths import (
    PathKind,
    classify,
    extension_of,
    folder_of,
    is_code,
    is_licence,
    is_lockfile,
    is_manifest,
    name_of,
    rendered_path,
    sensitive_categories,
)
from arbitration.paths.environments import is_production_named
from arbitration.paths.hints import Use
from arbitration.stamp.size import IMAGES
from arbitration.text import words

_SQL, _DEPLOYMENT, _ACCESS, _DEPENDENCIES = "SQL", "a deployment manifest", "an access policy", "dependencies"
_AGENTS = "an agent's instructions or settings"
_CONFIG, _SETTINGS = "production config", "config that production may read"
_CONTRACT, _LICENCE = "an API contract", "licence terms"
# Where each kind counts even if nothing in the repository deploys it. People apply such files by hand.
_COUNTS_EVEN_AS = {
    **dict.fromkeys((_SQL, _DEPLOYMENT, _CONTRACT, _AGENTS, _CONFIG), (Use.DOCS,)),
    **dict.fromkeys((_ACCESS, _LICENCE), (Use.DOCS, Use.EXAMPLE, Use.GENERATED, Use.VENDORED)),
}


def _key(names: str) -> str:
    """A pattern for one of these keys, in YAML, JSON, TOML or HCL."""
    return rf"""(?:^[ \t-]{{0,80}}|[{{,][ \t]{{0,80}})["']?(?:{names})["']?[ \t]{{0,80}}[:=]"""


_NAMES = {
    _SQL: r".*\.(p?sql|sqlx|cypher|pgsql|plsql|tsql|ddl|dml|cql|hql)",
    _ACCESS: r".*\.(cedar|polar|sentinel|zed|fga|acl|ldif)|pg_hba\.conf|hosts\.(allow|deny)"
    r"|.*((allow|deny|white|black|block)[_-]?list|admins|trusted).*\.(txt|list|csv)",
    _DEPLOYMENT: r".*\.(service|timer|hcl|cron)|crontab|app(spec|runner)\.ya?ml|railway\.(json|toml)",
    _DEPENDENCIES: r".*\.(cabal|nimble|rockspec|opam|podspec|nuspec|sbt|zon|nix|wrap)|(cart|brew|cpan|berks|puppet)file"
    r"|conanfile\.\w+|deps\.edn|project\.clj|rebar\.config|paket\.(dependencies|references)|workspace(\.bazel)?"
    r"|stack\.yaml|dune-project|(apt|packages|runtime|bindep)\.txt|aptfile|import_?map\.json|libman\.json"
    r"|gradle\.properties|.*[._-]deps\.\w+",
    _SETTINGS: r"(robots|security|(app-)?ads)\.txt|.*\.(zone|vcl|rules|entitlements|xcconfig)",
}
# In a file that is neither code nor prose. Each kind has alternatives, and every pattern of one has to be found.
_MARKS: dict[str, tuple[tuple[str, ...], ...]] = {
    _AGENTS: ((_key("mcpServers|mcp_servers|context_servers|allowedTools"),), (_key("hooks"), _key("command"))),
    _ACCESS: (
        (_key("Effect"), _key("(?:Not)?(?:Action|Principal)")),
        (_key("Statement|PolicyDocument|[aA]ssignableScopes|acls|\\.read|\\.write|AllowedOrigins"),),
        (_key("roles?"), _key("members|bindings|permissions|users|groups")),
        (_key("capabilities"), r'^path "'),
        (r"^(?:permit|forbid) ?\(|^\[policy_effect\]|^p, ?[^,\n]+,[^,\n]+,",),
        (r"<security-constraint|\ballow (?:read|write)[\w, ]*: if ",),
    ),
    _DEPLOYMENT: (
        (_key("apiVersion"), _key("kind")),
        (_key("containers|containerDefinitions|AWSTemplateFormatVersion|replicaCount|replicas"),),
        (_key("services"), _key("image|build")),
        (_key("image"), _key("repository|tag")),
        (_key("hosts"), _key("tasks|roles")),
        (r"\bAWS::\w+::|deploymentTemplate\.json|^ExecStart=|^\[program:",),
        (r"^[ \t]{0,80}(?:proxy_pass|server_name) |<VirtualHost",),
        (r"^(?:[\d*/,-]{1,40} ){4}\* \S",),
        (r"^FROM \S", r"^(?:RUN|CMD|COPY|ENTRYPOINT) "),
    ),
    _DEPENDENCIES: (
        (_key("(?:dev[_-]?)?[dD]ependencies|build-depends|extra-deps|lib_deps"),),
        (r"^\[(?:deps|dependencies|requires)\]|<(?:Package(?:Reference|Version)|dependency)\b|^(?:Imports|Depends):",),
    ),
    _SQL: ((r"(?i)\A\s*(?:--.*\n\s*)*+(?:(?:create|alter|drop) \w+ |insert into |delete from |update \S+ set )",),),
    _CONFIG: (
        (_key("prod|production"),),
        (r"""(?i)(?:env|environment|stage|profiles?|namespace)["']?[ \t]*[:=][ \t]*["']?prod|^\[(?:\w+\.)?prod""",),
        (_key("alert"), _key("expr")),
    ),
}
# In a changed line of a program.
_LINES = {
    _SQL: r"\b(?:DELETE FROM|DROP (?:TABLE|DATABASE|SCHEMA)|TRUNCATE TABLE|ALTER TABLE|UPDATE \S+ SET|GRANT \w+ ON) "
    r"""|(?i:["'`](?:delete from \w+(?: where |[;"'`])|drop table |truncate table |alter table |update \w+ set """
    r"""|insert into \w+ ?\(|select (?:\*|[\w., ]{1,200}) from \w+ (?:where|join|order by) ))""",
    _ACCESS: r"""["'](?:Principal|Effect)["']\s*:""",
    _DEPENDENCIES: r"\b(?:FetchContent_Declare|ExternalProject_Add|CPMAddPackage|http_archive|Mix\.install)\(|@Grab\("
    r"|^\s*GIT_(?:TAG|REPOSITORY) |^# dependencies = \[|^//> using dep|^#r \"nuget:|\"@\w+//"
    r"""|\b(?:from|import)[ (]["'](?:https?|npm|jsr):"""
    r"|^[ \t]{0,80}(?:sudo )?(?:pip3?|npm|gem|cargo|go|apt(?:-get)?) install [\w-]",
}
_LICENCE_NOTICE = re.compile(
    r"(?i)SPDX-License-Identifier:|\b(licen[cs]ed|released|distributed) under\b.{0,80}\b(licen[cs]e|terms|[AL]?GPL|MIT)"
    r"|\bGNU (\w+ )?General Public License|Permission is hereby granted"
)
_LICENCE_FIELD = re.compile(r"""(?i)\blicen[cs]es?([-_]?(files?|expression))?["']?[ \t]{0,80}[:=>]""")
_IAM_EFFECT = re.compile(rf"""{_key("Effect")}[ \t]{{0,80}}["']?(?:Allow|Deny)\b""", re.MULTILINE)
_QUERY = re.compile(r"\b(?:SELECT\s[^;]{1,500}?\sFROM|INSERT INTO|DELETE FROM|UPDATE \S+\s+SET)\s")
_CLAUSE = re.compile(r"\b(?:SELECT|INSERT INTO|FROM|WHERE|AND|OR|JOIN|SET|VALUES|LIMIT|HAVING)\b")
_REMOTE_SCRIPT = re.compile(r"""<script\b[^>]{0,500}\bsrc=["']?(?:https?:)?//""")
_SETTINGS_FORMATS = ("xml", "config", "json5", "cnf", "jsonnet", "cue", "plist", "dhall", "pkl", "edn", "ron")
_MAIN_SETTINGS = re.compile(r"(app|application|appsettings|base|common|config|defaults?|settings|values|web)\.\w+")
_SETTINGS_MODULE = re.compile(r"(^|/)(settings(/(?!__init__)\w+)?\.py|config/(runtime|config)\.exs)$")
_ASSIGNS_SETTING = re.compile(r"^[A-Z][A-Z_]+ ?[+:]?=|^config ", re.MULTILINE)
_GUARDED_SETTING = re.compile(
    r"\b(mfa|2fa|auth\w*|admins?|roles?|allow\w*|deny\w*|(white|black|block)list|trusted|public|anonymous|tls|ssl"
    r"|verify|secure|insecure|encrypt\w*|cors|csrf|debug|hosts?|url|uri|dsn|endpoint|bucket|database|limit|quota"
    r"|retention|enabled?|disabled?|require[ds]?|flags?|rollout)\b"
)
_TRANSLATIONS = re.compile(
    r"(?i)(^|/)((locali[sz]ations?|res/(values|layout|drawable)[\w-]*)/|messages/[a-z]{2}([_-]\w+)?\.json$)"
)
_SETTINGS_WORDS = {"config", "conf", "configuration", "settings"}
_SETS_LITERAL = re.compile(r"""[\w"'\]] {0,40}(=>|[=:]) ?([\d"'`\[]|true\b|false\b)""", re.IGNORECASE)
_GUARDED_CONSTANT = re.compile(
    r"\b(?=\w{0,40}(MFA|2FA|AUTH(?!OR)|ADMIN|ALLOW|TRUST|TLS|SSL|VERIFY|SECURE|ENCRYPT|CORS|CSRF|DEBUG|RATE_LIMIT))"
    r"""[A-Z][A-Z\d_]{2,80}(: \w+)? = ([\d"'\[]|[Tt]rue|[Ff]alse)"""
)
_COMMENT = re.compile(r"\s*((#|;|//).*|<!--[^>]*-->\s*)?")
_CONTENT = re.compile(r"(^|/)(data|assets|content|schemas?|themes?|icons?|spec|e2e|benchmarks?)/")
_READS_IMPORTS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/CLAUDE.md")
_NOT_SETTINGS = IMAGES | {"html", "css", "scss", "snap", "po", "pot"}


def territory_of(change: Change, evidence: Evidence) -> dict[str, str]:
    """Say what each risky file is. Fixtures, examples and local files count only if something deploys them."""
    scan, found = Scan(change, evidence, {}), {}
    for file in change.files:
        for path in file.paths:
            kinds = _kinds(rendered_path(path), file, evidence)
            if kind := next((kind for kind in kinds if _counts(kind, path, scan)), None):
                found[path] = "CI or infrastructure" if "infra_cicd" in sensitive_categories(path) else kind
            elif _instructs_agents(path, evidence):
                found[path] = _AGENTS
            elif scan.fixtures.use_of(path) is Use.VENDORED and classify(name_of(path)) is not PathKind.DOCS:
                found[path] = _DEPENDENCIES
    return found | dict.fromkeys(_with_changed_dependencies(scan), _DEPENDENCIES)


def _counts(kind: str, path: str, scan: Scan) -> bool:
    is_deployed = scan.is_deployed(path, even_as=_COUNTS_EVEN_AS.get(kind, ()))
    return is_deployed and not (kind in (_CONFIG, _SETTINGS, _DEPLOYMENT) and scan.is_local(path))


def whole_texts(file: FileChange, evidence: Evidence) -> tuple[str, str]:
    """Return the file before and after or, failing that, as much as its hunks show."""
    old, new = evidence.old_text(file), evidence.new_text(file)
    return (
        text_of_lines(line for hunk in file.hunks for line in hunk.old_lines()) if old is None else old,
        text_of_lines(line for hunk in file.hunks for line in hunk.new_lines()) if new is None else new,
    )


def _kinds(path: str, file: FileChange, evidence: Evidence) -> Iterator[str]:
    name, extension = name_of(path).lower(), extension_of(path)
    changed = text_of_lines((*file.removed_lines(), *file.added_lines()))
    if is_licence(path) or _changes_licence(file, changed):
        yield _LICENCE
    if is_manifest(path) and evidence.patch_only and re.search("(?i)dependencies|require", changed):
        yield _DEPENDENCIES  # A hunk may show too little for the readers.
    if _REMOTE_SCRIPT.search(changed) and classify(name) is not PathKind.DOCS:
        yield _DEPENDENCIES
    if is_manifest(path) or is_lockfile(path) or extension in _NOT_SETTINGS or classify(name) is PathKind.DOCS:
        return
    yield from (kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, name))
    if re.fullmatch(r"\.\w+ignore", name) and _stops_ignoring_secrets(file):
        yield "a rule that kept credentials out"
    yield from (kind for kind, pattern in _LINES.items() if re.search(pattern, changed, re.MULTILINE))
    if is_code(path):
        if _CLAUSE.search(changed) and _QUERY.search(_shown(file)):
            yield _SQL
        is_named = is_production_named(name) and (is_named_as_config(folder_of(path)) or "config" in words(name))
        modules = whole_texts(file, evidence) if _SETTINGS_MODULE.search(path) else ()
        if is_named or any(map(_ASSIGNS_SETTING.search, modules)):
            yield _CONFIG
        elif _is_settings_code(path, changed) or _GUARDED_CONSTANT.search(changed):
            yield _SETTINGS
    elif extension == "csv" or not (is_data(path) or _TRANSLATIONS.search(path)):
        yield from _declared_kinds(path, whole_texts(file, evidence), changed)
    elif any(map(_IAM_EFFECT.search, whole_texts(file, evidence))):  # Data may have the other marks as labels.
        yield _ACCESS


def _declared_kinds(path: str, texts: tuple[str, str], changed: str) -> Iterator[str]:
    name, extension = name_of(path).lower(), extension_of(path)
    for text in texts:
        if has_spec_mark(text):
            yield _CONTRACT
        for kind, alternatives in _MARKS.items():
            if any(all(re.search(mark, text, re.MULTILINE) for mark in marks) for marks in alternatives):
                yield kind
    if is_helm_template(path):
        yield _DEPLOYMENT
    is_format = bool(format_of(path)) or extension in _SETTINGS_FORMATS
    if is_format and is_production_named(path):
        yield _CONFIG
    # Without an extension, as `hosts` and `_headers` are. Names in capitals are notices, and scripts are code.
    is_bare = not extension and name_of(path).islower() and not any(text.startswith("#!") for text in texts)
    # A hidden file is mostly a tool's, but not if it is named as an application's settings are.
    shown = re.sub(r"^\.config/|^\.(?=platform\.|app\.)", "", path)
    if (is_format or is_bare) and may_be_config(shown if format_of(path) else f"{shown}.json"):
        is_guarded = _GUARDED_SETTING.search(" ".join(words(f"{name} {changed}")))
        is_content = _CONTENT.search(path) and not (is_guarded or is_named_as_config(path) or "config" in name)
        if _MAIN_SETTINGS.fullmatch(name):
            yield _CONFIG
        elif not is_content and not all(map(_COMMENT.fullmatch, changed.splitlines())):
            yield _SETTINGS


def _changes_licence(file: FileChange, changed: str) -> bool:
    """Whether a file that stays has its licence notice or field edited. One that comes or goes takes its own along."""
    if file.status in (FileStatus.ADDED, FileStatus.DELETED) or is_lockfile(file.path):
        return False
    return bool(_LICENCE_NOTICE.search(changed) or (is_manifest(file.path) and _LICENCE_FIELD.search(changed)))


def _shown(file: FileChange) -> str:
    """Return the changed lines with those around them."""
    return text_of_lines(line for hunk in file.hunks for line in (*hunk.old_lines(), *hunk.new_lines()))


def _is_settings_code(path: str, changed: str) -> bool:
    """Whether code is config: all of a framework's `config/`, or a value that is set in a file named for settings."""
    if extension_of(path) in ("rb", "php", "exs") and "config" in folder_of(path).split("/"):
        return True
    names = {name_of(folder_of(path)).lower(), *name_of(path).lower().split(".")}
    is_named = not _SETTINGS_WORDS.isdisjoint(names) and extension_of(path) not in ("tsx", "jsx", "vue", "svelte")
    return is_named and not is_for_a_tool(path) and _SETS_LITERAL.search(changed) is not None


def _instructs_agents(path: str, evidence: Evidence) -> bool:
    """Whether a file is part of a skill, or an agent's instructions import it, as in `@docs/style.md`."""
    folders = path.split("/")[:-1]
    if any("/".join((*folders[: depth + 1], "SKILL.md")) in evidence.base for depth in range(len(folders))):
        return True
    imported = re.compile(rf"(?<!\S)@(\.\.?/)?{re.escape(path)}(?![\w/-])")
    return any(imported.search(evidence.base.text(each) or "") for each in _READS_IMPORTS)


def _stops_ignoring_secrets(file: FileChange) -> bool:
    added = {line.text.strip() for line in file.added_lines()}
    dropped = {line.text.strip() for line in file.removed_lines()} - added
    patterns = [*(p for p in dropped if not p.startswith(("#", "!"))), *(p[1:] for p in added if p.startswith("!"))]
    named = (sensitive_categories(pattern.strip("/").rstrip("*").replace("*", "x")) for pattern in patterns)
    return any(categories & {"auth", "crypto_secrets", "infra_cicd"} for categories in named)


def _with_changed_dependencies(scan: Scan) -> Iterator[str]:
    """Yield the manifests whose dependencies differ, even if the rules that would report it are switched off."""
    if any(is_manifest(file.path) for file in scan.change.files):
        from agents.rollout_risk.dependencies.manifests import manifest_changes

        changes = manifest_changes(scan)
        yield from (each.file.path for each in changes if each.added() or each.removed() or each.updated)
