"""Finds where a file reads an environment variable and fails without it."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from arbitration.paths import extension_of, name_of

if TYPE_CHECKING:
    from tree_sitter import Node

_NAME = r"(?P<name>[A-Z][A-Z0-9_]{1,99})"
_QUOTED = rf"""\s*+["']{_NAME}["']\s*+"""
_ALONE = rf"\({_QUOTED},?\s*+\)"
_JAVASCRIPT = "js mjs cjs ts mts cts tsx jsx"
_PROGRAMS = f"py rb ex exs go java cs php {_JAVASCRIPT}"
_OPTIONAL = (
    rf"""(?:\b(?:(?:process|Bun)\.env\.|process\.env\[["'])|\bENV\[["']"""
    rf"""|(?:(?i:get_?env|LookupEnv|GetEnvironmentVariable|\benv)|\benviron\.get|\.env\.get)\(\s*+["'])"""
    rf"""{_NAME}(?:["']\s*+[\])]|\b(?!["']))"""
)
_FAILS = r"(?:raise\b|throw\b|abort\b|panic\(|\w+\.(?:Fatal|Panic)|(?:sys|process|os)\.[eE]xit\()"
_THEN_FAILS = rf"[ )]*+[:{{]?\s*+(?:(?:console|log\w*|fmt)\..*+\s*+|print.*+\s*+)?{_FAILS}"
_MAY_BE_LEFT_OUT = re.compile(r"\.(optional|default|prefault|nullish|catch)\(|\bdefault:")


class _Form(NamedTuple):
    extensions: str
    pattern: str
    context: str = ""
    """A pattern that the file must match too."""


_FORMS = (
    _Form("py", rf"(?<!del os\.)\benviron\[{_QUOTED}\](?!\s*+=[^=])"),
    _Form(
        "py",
        rf"\b(?:env|config)(?:\.(?:str|int|bool|float|list|json|url|db|db_url|cache))?"
        rf"\({_QUOTED}(?:,\s*+cast=[\w.()]+)?\)",
        r"(?m)^(import|from) (environs?|decouple|starlette\.config)\b|^from [\w.]+ import .*\benv\b",
    ),
    _Form("rb yml yaml erb ru", rf"\bENV\.fetch{_ALONE}(?![ \t]*+(?:\{{|do\b|rescue\b)(?!\s*+{_FAILS}))"),
    _Form("ex exs", rf"\bSystem\.fetch_env!{_ALONE}"),
    _Form(
        _PROGRAMS,
        rf"(?i:\b(?:must|required?)_?(?:get_?)?env\w*"
        rf"|\b(?:get_?)?env_?(?:var_?)?or_?(?:throw|die|fail|panic)){_ALONE}",
    ),
    _Form(_JAVASCRIPT, rf"\.getOrThrow(?:<\w+>)?{_ALONE}"),
    _Form(_JAVASCRIPT, rf"\benv\.get{_ALONE}\s*+\.required\(\)(?!\s*+\.default)"),
    _Form("ts mts cts tsx", rf"\bprocess\.env\.{_NAME}!(?!=)"),
    _Form("java", rf"\brequireNonNull\(\s*+System\.getenv{_ALONE}"),
    # An optional read, and then a check that fails.
    _Form(_PROGRAMS, rf"{_OPTIONAL}\s*+(?:\?\?|\|\||\?:|or\b)\s*+{_FAILS}"),
    _Form(_PROGRAMS, rf"\bif[ (]++(?:!|not )[\w.]*?{_OPTIONAL}{_THEN_FAILS}"),
    _Form(_PROGRAMS, rf"""\bif[ (]++[\w.]*?{_OPTIONAL} (?:===? (?:""|null|undefined)|is None){_THEN_FAILS}"""),
    _Form(
        _PROGRAMS,
        rf"(?<![\w$])(?P<v>\$?\w++)(?:: [\w |]++)? ?:?= [\w.]*?{_OPTIONAL}[;\s]++(?:if[ (]++)?"
        rf"""(?:(?:!|not )(?P=v)|(?P=v) (?:===? (?:""|null|undefined)|is None))"""
        rf"(?:{_THEN_FAILS}| \{{\s*+return .*(?:Errorf|errors\.New)\()",
    ),
    _Form(_JAVASCRIPT, rf"\bif \(!{_NAME}{_THEN_FAILS}", r"\} = process\.env\b"),
    _Form("go", rf"\b(?P<v>\w++) :?= os\.LookupEnv{_ALONE}[;\s]++(?:if )?!(?P=v){_THEN_FAILS}"),
    # Declared settings.
    _Form(
        "go",
        rf'`(?![^`\n]*[dD]efault:)(?=[^`\n]*(?:required(?!:"false)|notEmpty))'
        rf'[^`\n]*?\benv(?:config)?:"{_NAME}[",]',
    ),
    _Form(
        _JAVASCRIPT,
        rf"(?m)^[ \t]++{_NAME}: (?:z\s*+\.(?!any|unknown|preprocess)"
        rf"|(?:str|num|bool|port|url|host|email)\(|Joi(?=.*required\())",
        r"\b(createEnv|cleanEnv|ConfigModule)\b|[pP]arse\(\s*+process\.env\b",
    ),
    _Form("java", rf'@Value\("\$\{{{_NAME}\}}'),
    _Form("spring", rf"(?<!:)\$\{{{_NAME}\}}"),
)
_MARKS = ("env", "Env", "ENV", "${", "getOrThrow")
"""Each form without a context has one of these."""
_LONGEST_FORM = 500
_SPRING_SETTINGS = re.compile(
    r"(^|/)src/main/resources/(config/)?(application|bootstrap)(-prod\w*)?\.(ya?ml|properties)$"
)
_SETTINGS_CLASS = re.compile(r"(?m)^class \w+\([^()]*\bBaseSettings\b[^()]*\):.*+\n((?:[ \t)].*+\n|\n)*+)")
_SETTINGS_FIELD = re.compile(
    r"(?m)^    (?P<name>[a-zA-Z]\w*+): (?!ClassVar|.*\[$)[^=\n#]++"
    r"(?:= Field\((?:\.\.\.|(?=\w+=))(?!.*default)(?P<field>.*)\))?(?: *#.*)?$"
)
# The file sets the variable itself, or declares a default for it as django-environ does.
_SETS_A_DEFAULT = (
    r"""(?:environ\.setdefault|put_env|Setenv)\(["'](\w++)|\b([A-Z]\w++)=\("""
    r"""|(?i:\benv(?:iron)?)(?:\[["']|\.)(\w++)(?:["']\])? (?:\|\||\?\?)?= """
)
_BRANCHES = re.compile(r"(if|elif|unless|case|when|switch|match|conditional|ternary)(_\w+)?|boolean_operator")
_FOR_PRODUCTION = re.compile(r"(?i)prod|\bnot \w*debug|__main__")
_FOR_DEVELOPMENT = re.compile(r"(?i)(?<![a-z])(debug|dev|development|test|testing|ci)(?![a-z])")
_EXTENSIONS = frozenset(extension for form in _FORMS for extension in form.extensions.split())


class Read(NamedTuple):
    name: str
    line: int
    conditions: tuple[int, ...] = ()
    """The line of each condition that it depends on, other than being in production."""
    is_in_function: bool = False
    is_checked: bool = False
    """Whether the code tests it and raises an error of its own."""


def may_read(path: str) -> bool:
    return _kind(path) in _EXTENSIONS


def required_reads(path: str, text: str, suspects: Collection[str] = ()) -> Iterator[Read]:
    """Yield each read that fails if its variable is unset, except where the code first looks or catches the failure.

    For `suspects` any read counts that gives no default and that nothing tests, as through a helper of the project's.
    """
    kind, text = _kind(path), text.replace("\r\n", "\n")
    near_marks = _near_marks(text)
    places = [
        (match["name"], match.start("name"), re.search(_FAILS, match[0]) is not None)
        for form in _FORMS
        if kind in form.extensions.split() and re.search(form.context, text)
        for start, end in ([(0, len(text))] if form.context else near_marks)
        for match in _compiled(form.pattern).finditer(text, start, end)
    ]
    places += _declared_settings(text) if kind == "py" and "BaseSettings" in text else ()
    for name in (name for name in suspects if name in text and kind in _PROGRAMS.split()):
        if not re.search(
            rf"\b(if|unless)\b.*{name}|{name}\W{{0,4}}(\?|\|\||&&|or\b|[!=]=|\.(present|blank|nil))", text
        ):
            reads = re.finditer(rf"""["']({name})["'],?\s*+[\])]|\benv\.({name})\b""", text)
            places += ((name, match.start(match.lastindex or 0), False) for match in reads)
    defaults = {"".join(groups) for groups in _compiled(_SETS_A_DEFAULT).findall(text)} if places else set()
    root = None
    if places and kind in _PROGRAMS.split():
        from agents.evidence.code.calls import parse

        root = parse(path, text)
    for name, position, is_checked in places:
        above = text[:position]
        if re.match(r"\s*+(#|//|/?\*)", above.rpartition("\n")[2]) or name in defaults:
            continue
        at = len(above.encode(errors="replace"))
        node = root.named_descendant_for_byte_range(at, at + 1) if root else None
        conditions = _conditions(node, name) if root else []
        if conditions is not None:
            yield Read(name, above.count("\n") + 1, tuple(conditions), _is_in_function(node), is_checked)


def _near_marks(text: str) -> list[tuple[int, int]]:
    """The stretches of whole lines in which a form without a context can match. Its pattern is slow on all the rest."""
    places = sorted(match.start() for mark in _MARKS for match in re.finditer(re.escape(mark), text))
    stretches: list[tuple[int, int]] = []
    for place in places:
        if stretches and min(place + _LONGEST_FORM, len(text) - 1) < stretches[-1][1]:
            continue
        start = text.rfind("\n", 0, max(place - _LONGEST_FORM, 0)) + 1
        end = text.find("\n", place + _LONGEST_FORM) + 1 or len(text)
        stretches.append((stretches.pop()[0] if stretches and start <= stretches[-1][1] else start, end))
    return stretches


def _kind(path: str) -> str:
    return "spring" if _SPRING_SETTINGS.search(path) else "rb" if name_of(path) == "config.ru" else extension_of(path)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def _declared_settings(text: str) -> Iterator[tuple[str, int, bool]]:
    """The fields of pydantic's settings that have no default."""
    for settings in _SETTINGS_CLASS.finditer(f"{text}\n"):
        prefix = "".join(re.findall(r"""env_prefix ?= ?["'](\w*)""", settings[1])[:1])
        body = re.sub(r'(?s)""".*?"""', lambda docstring: " " * len(docstring[0]), settings[1])
        for field in _SETTINGS_FIELD.finditer(body):
            alias = re.search(r"""(?:alias|env) ?= ?["'](\w+)""", field["field"] or "")
            name = alias[1] if alias else prefix + field["name"]
            yield name.upper(), settings.start(1) + field.start("name"), False


def _is_in_function(node: "Node | None") -> bool:
    while node and not re.match(r"(singleton_)?(function|method)(_de\w+)?$", node.type):
        node = node.parent
    return node is not None


def _conditions(node: "Node | None", name: str) -> list[int] | None:
    """The lines of the conditions under which a read happens in production. None if it cannot fail there."""
    from agents.evidence.code.calls import call_at
    from agents.evidence.code.syntax import line_of, text_of

    conditions = []
    is_prose = node is not None and ("comment" in node.type or "\n" in text_of(node))
    is_optional = node and node.type == "property_identifier" and _MAY_BE_LEFT_OUT.search(text_of(node.parent))
    if node is None or is_prose or is_optional:
        return None
    while parent := node.parent:
        call = call_at(parent)
        condition = None
        if parent.type in ("try_statement", "begin") and re.search(
            r"(except|rescue)\b.*KeyError|except:", text_of(parent)
        ):
            if not re.search(_FAILS, text_of(parent)):
                return None
        elif call and call.name in ("if", "unless", "case") and call.arguments:
            condition = call.arguments[0]
        elif _BRANCHES.fullmatch(parent.type) and parent.named_children:
            middle = parent.named_children[parent.type == "conditional_expression" and parent.named_child_count > 1]
            condition = parent.child_by_field_name("condition") or middle
        if condition and node != condition and node != parent.child_by_field_name("initializer"):
            text, is_else = text_of(condition), node == parent.child_by_field_name("alternative") or "else" in node.type
            is_negated = is_else != bool(
                re.search(r"!(?!\()|\bnot\b", text) or "unless" in (parent.type[:6], call and call.name)
            )
            if name in text:
                return None
            if _FOR_DEVELOPMENT.search(text) and not _FOR_PRODUCTION.search(text):
                if not is_negated:
                    return None
            elif not _FOR_PRODUCTION.search(text):
                conditions.append(line_of(condition))
        node = parent
    return conditions
