"""`go.mod` and `go.work`."""

import re
from collections.abc import Iterable

from agents.evidence.documents import ParseError
from agents.rollout_risk.dependencies.model import Dependency, Manifest
from arbitration.change import Line, numbered_lines

_VERBS = ("module", "go", "toolchain", "godebug", "require", "replace", "exclude", "retract", "tool", "ignore", "use")
_MAJOR_SUFFIX = re.compile(r"[/.]v\d+$")


def read_module(text: str) -> Manifest:
    return _read(numbered_lines(text), "", strict=True)


def read_hunk(lines: list[Line], heading: str) -> Manifest:
    return _read(lines, heading.partition(" ")[0] if heading.endswith("(") else "require", strict=False)


def _read(lines: Iterable[Line], block: str, strict: bool) -> Manifest:
    manifest, opened_at = Manifest(), 1
    for number, text, _ in lines:
        statement, _, comment = text.partition("//")
        fields = statement.replace('"', " ").replace("(", " ( ").split()
        if not fields or fields[-2:] == ["(", ")"]:
            continue
        if fields == [")"] or (fields[-1] == "(" and not (strict and block)):
            block, opened_at = "" if fields == [")"] else fields[0], number
            continue
        verb, arguments = (fields[0], fields[1:]) if fields[0] in _VERBS or not block else (block, fields)
        if dependency := _dependency(verb, arguments, number, "indirect" if "indirect" in comment else ""):
            manifest.dependencies.append(dependency)
        elif strict and (verb not in _VERBS or verb in ("require", "replace")):
            raise ParseError("not a valid go.mod line", number)
    if strict and block:
        raise ParseError("a block has no closing bracket", opened_at)
    return manifest


def _dependency(verb: str, arguments: list[str], line: int, group: str) -> Dependency | None:
    """A module's name leaves out `/v2`, so that a new major version is an upgrade of the same module."""
    if "=>" in arguments[1:-1]:
        name, target = _MAJOR_SUFFIX.sub("", arguments[0]), arguments[arguments.index("=>") + 1 :]
        fork = _MAJOR_SUFFIX.sub("", target[0])
        if len(target) == 1:
            return Dependency(name, f"path:{target[0]}", line, "", "override")
        return Dependency(name, target[1], line, "" if fork == name else fork.lower(), "override")
    if verb == "require" and len(arguments) == 2:
        return Dependency(_MAJOR_SUFFIX.sub("", arguments[0]), arguments[1], line, "", group)
    return None
