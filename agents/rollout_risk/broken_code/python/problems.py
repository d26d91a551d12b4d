"""Turns `ty`'s diagnostics into problems, leaving out those that do not fail when the code runs."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

from agents.evidence import Evidence
from agents.evidence.code.sources import join
from agents.evidence.code.syntax import text_of
from agents.evidence.trees import Tree
from agents.rollout_risk.broken_code.language import Kind, Problem
from agents.rollout_risk.broken_code.python import ty
from agents.rollout_risk.broken_code.python.excerpts import Excerpts
from agents.rollout_risk.broken_code.python.focus import Focus
from agents.rollout_risk.broken_code.python.project import Project, files_for, is_standard, project_of
from agents.rollout_risk.broken_code.python.source import (
    Source,
    compiles,
    conditions,
    is_caught,
    is_in_function,
    mentions,
)
from arbitration.paths import folder_of
from arbitration.text import code, listing, printable, shortened

if TYPE_CHECKING:
    from tree_sitter import Node

ATTRIBUTE = "attribute of "
"""Begins the detail of a problem with a class's attribute."""
MEMBER = "member of "
"""Begins the detail of a problem with a name that a module lacks."""

_QUOTED = re.compile(r"`([^`]*)`")
_OWNER = re.compile(r"(?:Object of type `(?:type\[)?|Class `)(\w+)(?:@\w+)?(?:\[.*)?\]?` has no attribute")
_TEMPLATE_PATH = re.compile(r"\{\{|\{%|templates?\b|cookiecutter|skeleton|scaffold|boilerplate", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{|\{%|<%|\$[{\w]|%\(\w+\)s|@\w+@")
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError", "Exception", "BaseException")
_PLATFORM = re.compile(r"TYPE_CHECKING|MYPY|platform|os\.name|version|\bPY\d|(?i:windows|macos|darwin|linux)")
_LOOKS_FIRST = re.compile(r"\b(hasattr|getattr|globals|locals|dir|vars|find_spec)\(")
_PYTHON_2_BUILTINS = {"unicode", "basestring", "long", "xrange", "raw_input", "unichr", "file", "reload", "buffer"}
_FROM_THE_HOST = {
    *("get_ipython", "get_config", "display", "WindowsError", "reveal_type", "__builtins__", "__IPYTHON__"),
    *("__compiled__", "__requires__", "dbutils", "spark", "snakemake"),
}


def problems(
    evidence: Evidence, tree: Tree, paths: Collection[str], foci: Mapping[str, Focus] | None = None
) -> Iterator[Problem]:
    """With a focus for each, only excerpts of the files are checked."""
    project = project_of(evidence, tree)
    checked = {path for path in paths if path in project.paths and not _is_template(path, project)}
    if not checked:
        return
    excerpts = Excerpts(project, {path: foci[path] for path in checked}) if foci else None
    files, roots = excerpts.files() if excerpts else project.with_imports(checked)
    texts = {path: excerpts.text(path) if excerpts else project.source(path).text for path in files}
    limits = evidence.policy.timeouts
    seconds = (limits.agent_sec or limits.analyze_sec) / 2  # The other detectors' findings must outlive a stuck engine.
    by_file: dict[str, list[ty.Diagnostic]] = {}
    for found in ty.check(texts, project.by_search_path(checked, roots), seconds):
        by_file.setdefault(found.path, []).append(found)
    for path in sorted(checked & by_file.keys()):
        error = next((found for found in by_file[path] if found.rule == ty.SYNTAX), None)
        if error and not compiles(texts[path]):
            yield Problem(Kind.SYNTAX, path, error.line, "", f"The file does not parse: {_syntax_hint(error)}")
        elif not path.endswith(".pyi"):
            source = Source(texts[path]) if excerpts else project.source(path)
            relevant = (each for each in by_file[path] if not foci or _may_be_new(each, source, foci[path]))
            yield from filter(None, (_problem(found, source, project, files) for found in relevant))


def _may_be_new(found: ty.Diagnostic, source: Source, focus: Focus) -> bool:
    """Sound code has many imports and attributes that `ty` cannot resolve, and each takes time to judge."""
    if found.rule == ty.NO_ATTRIBUTE and found.message.startswith("Module"):
        parts = ".".join(_QUOTED.findall(found.message)).split(".")[-2:]
        return not mentions(focus.old, ".".join(parts)) or not focus.names.isdisjoint(parts)
    return found.rule not in (ty.NO_MODULE, ty.NO_ATTRIBUTE) or focus.covers(source.line(found.line))


def _is_template(path: str, project: Project) -> bool:
    """A file that is filled in before it is run. Its place alone does not say so."""
    if not _TEMPLATE_PATH.search(path):
        return False
    text = project.source(path).text
    return "{{" in path or (_PLACEHOLDER.search(text) is not None and not compiles(text))


def _syntax_hint(error: ty.Diagnostic) -> str:
    message = shortened(printable(error.message), 120).rstrip(".")
    return message[:1].lower() + message[1:]


def _problem(found: ty.Diagnostic, checked: Source, project: Project, files: Collection[str]) -> Problem | None:
    around = checked.around(found.line, found.column)
    names = _QUOTED.findall(found.message)
    if found.rule in ty.CALLS:
        return _call(found, project, around, files)
    if not names or _is_never_evaluated(around, checked.text):
        return None
    if found.rule == ty.UNDEFINED:
        return _undefined(found, project, around, names[0])
    if found.rule in (ty.NO_MODULE, ty.NO_MEMBER):
        if is_caught(around, *_IMPORT_ERRORS) or any("TYPE_CHECKING" in test for test in conditions(around)):
            return None
        if found.rule == ty.NO_MODULE:
            return _module(found, project, around, names[0])
        statement = next((node for node in around if node.type == "import_from_statement"), None)
        module = text_of(statement.child_by_field_name("module_name")) if statement else names[0]
        return _member(found, project, module, names[-1])
    if found.rule != ty.NO_ATTRIBUTE or is_caught(around, "AttributeError") or _looks_first(around, names[-1]):
        return None
    if found.message.startswith("Module"):
        return _member(found, project, names[0], names[-1])
    return _attribute(found, project, around, names[-1], files)


def _is_never_evaluated(around: list["Node"], text: str) -> bool:
    """In an annotation that is quoted, postponed, or on a function's variable."""
    types = [node.type for node in around]
    if "type" not in types:
        return "string" in types and "interpolation" not in types
    is_local = "assignment" in types and is_in_function(around)
    return is_local or "string" in types or re.search(r"__future__ import .*annotations", text) is not None


def _looks_first(around: list["Node"], name: str) -> bool:
    return any(_LOOKS_FIRST.search(test) and mentions(test, name) for test in conditions(around))


def _undefined(found: ty.Diagnostic, project: Project, around: list["Node"], name: str) -> Problem | None:
    source = project.source(found.path)
    if name in _FROM_THE_HOST or (name == "tags" and found.path.endswith("conf.py")):
        return None
    # Importing a submodule anywhere makes it a name in its package.
    if found.path.endswith("__init__.py") and project.file_of(join(folder_of(found.path), name)):
        return None
    if name in _PYTHON_2_BUILTINS and any(map(_PLATFORM.search, conditions(around))):
        return None
    if is_caught(around, "NameError", "UnboundLocalError") or _looks_first(around, name):
        return None
    # `ty` skips the branches for other versions of Python, and what `TYPE_CHECKING` rules out.
    if name in source.definitions and _is_bound_under_condition(source.text, name):
        return None
    if source.makes_names and re.search(rf"""["'][^"'\n]*\b{name}\b[^"'\n]*["']""", source.text):
        return None
    sources = tuple(_star_sources(project, found.path))
    is_certain = not source.makes_any_name
    message = f"{code(name)} is not defined"
    return Problem(Kind.NAME, found.path, found.line, name, message, sources=sources, is_certain=is_certain)


def _is_bound_under_condition(text: str, name: str) -> bool:
    binding = rf"^[ \t]+(?:(?:def|class) {name}\b|{name}\s*[:=,]|(?:from \S+ )?import .*\b{name}\b)"
    return bool(re.search(r"^if .*(TYPE_CHECKING|version_info)", text, re.M) and re.search(binding, text, re.M))


def _star_sources(project: Project, path: str) -> Iterator[str]:
    for name in project.source(path).definitions:
        if name.startswith("*") and (stem := project.stem(name[1:], path)) is not None:
            yield from files_for(stem)


def _module(found: ty.Diagnostic, project: Project, around: list["Node"], module: str) -> Problem | None:
    top, stem = module.partition(".")[0], project.stem(module, found.path)
    if stem is not None:
        if project.file_of(stem):
            return None
        message = f"The module {code(module)} does not exist"
        return Problem(Kind.IMPORT, found.path, found.line, module, message, sources=files_for(stem))
    if (
        not top
        or is_standard(top)
        or project.packages.provide(top, found.path)
        or any(map(_PLATFORM.search, conditions(around)))
    ):
        return None
    message = f"{code(top)} is imported, but no manifest or lockfile has a package for it"
    is_certain = not conditions(around)
    return Problem(Kind.PACKAGE, found.path, found.line, top, message, is_certain=is_certain)


def _member(found: ty.Diagnostic, project: Project, module: str, name: str) -> Problem | None:
    if (stem := project.stem(module, found.path)) is None or project.file_of(join(stem, name)):
        return None
    file = project.file_of(stem)
    if file and file != found.path and name in project.source(file).definitions:
        return None
    sources = (*files_for(join(stem, name)), *files_for(stem))
    message = f"The module {code(module)} has no {code(name)}"
    detail = MEMBER + module.rpartition(".")[2]
    return Problem(Kind.IMPORT, found.path, found.line, name, message, detail, sources)


def _attribute(
    found: ty.Diagnostic, project: Project, around: list["Node"], name: str, files: Collection[str]
) -> Problem | None:
    if not (match := _OWNER.match(found.message)):
        return None
    owner = match[1]
    if owner == "Self":
        enclosing = next((node for node in around if node.type == "class_definition"), None)
        owner = text_of(enclosing.child_by_field_name("name") if enclosing else None)
    if not (sources := _defining(owner, found.path, project, files)):
        return None
    message = f"{code(owner)} has no attribute {code(name)}"
    return Problem(Kind.NAME, found.path, found.line, name, message, ATTRIBUTE + owner, sources, needs_mention=True)


def _call(found: ty.Diagnostic, project: Project, around: list["Node"], files: Collection[str]) -> Problem | None:
    is_one_of_several = any(note.startswith(("Union variant", "Intersection element")) for note in found.notes)
    if is_one_of_several or is_caught(around, "TypeError"):
        return None
    arguments, _, callee = found.message.rpartition(" of ") if " of " in found.message else (found.message, "", "")
    if found.rule == "too-many-positional-arguments":
        arguments, callee = "", found.message
    spelled = _callee(around, at_start=found.rule == "missing-argument")
    name = "".join(_QUOTED.findall(callee)[-1:]).removesuffix(".__init__").removesuffix(".__new__")
    has_no_constructor = name == "object"
    name = spelled if name in ("", "object") else name
    is_ours = found.declared_in in project.paths
    sources = (found.declared_in,) if is_ours else _defining(spelled, found.path, project, files)
    if not sources or (is_ours and _is_interface(name, project.source(found.declared_in))):
        return None
    shapes = (project.source(path).definitions.get(name, ()) for path in sources)
    if has_no_constructor and any(part.startswith("@") for shape in shapes for part in shape):
        return None  # A package's decorator, such as pydantic's or attrs', may write one.
    fault = ty.CALLS[found.rule].format(listing(map(code, _QUOTED.findall(arguments))))
    # Which parameter is left over changes with any edit to the list, though the call was as wrong before.
    detail = fault if found.rule == "unknown-argument" else found.rule
    return Problem(Kind.CALL, found.path, found.line, name, f"The call to {code(name)} {fault}", detail, sources)


def _is_interface(method: str, source: Source) -> bool:
    """A zope interface declares its methods without `self`, and is never what a call reaches."""
    return "." in method and "zope" in source.text and "self" not in source.definitions.get(method, ())


def _callee(around: list["Node"], *, at_start: bool) -> str:
    """The last name of what is called. `ty` points at the call itself, or at one of its arguments."""
    calls = (outer for inner, outer in pairwise(around) if at_start or inner.type == "argument_list")
    call = next((node for node in calls if node.type == "call"), None)
    return "".join(re.findall(r"\w+$", text_of(call.child_by_field_name("function") if call else None)))


def _defining(name: str, path: str, project: Project, files: Collection[str]) -> tuple[str, ...]:
    """The files with a class of this name, or just the user's own if it has one."""
    if name in project.source(path).classes:
        return (path,)
    return tuple(sorted(file for file in files if name in project.source(file).classes))
