"""Package arguments that `go test` accepts in a folder, whichever build tags and platform it is run with."""

import os
import re
from pathlib import Path

from agents.evidence.code.go_mod import read_directives
from agents.evidence.documents import ParseError
from agents.selective_test.naming import go_tests_in
from arbitration.paths import folder_of
from arbitration.text import decode

_CONSTRAINED_TEXT = re.compile(rb'^(//go:build|// *\+build)\s|^\s*(import\s+)?"C"', re.MULTILINE)
_CONSTRAINED_NAME = re.compile(
    r"_(aix|android|darwin|dragonfly|freebsd|hurd|illumos|ios|js|linux|nacl|netbsd|openbsd|plan9|solaris|wasip1|windows"
    r"|zos|386|amd64\w*|arm(64)?(be)?|loong64|mips\w*|ppc\w*|riscv(64)?|s390x?|sparc(64)?|wasm)(_test)?\."
)
_PLACEHOLDER_PACKAGE = "unsafe"
"""A standard package without tests. `go test` fails when its patterns match nothing at all."""


def buildable(arguments: list[str], folder: Path) -> list[str]:
    """Return the arguments without packages outside the build of `folder`; empty if no package is left.

    Go fails on a named package whose files are all excluded, but passes over one that a pattern matches.
    """
    own, members = _nearest("go.mod", folder), _workspace_members(folder)
    flags = [word for word in arguments if word.startswith("-")]
    packages = []
    for package in arguments[len(flags) :]:
        if package == "./...":  # It stops at the edge of a module, even in a workspace.
            inner = sorted(member for member in members if folder in member.parents)
            packages += [package] * (own is not None or not inner)
            packages += [f"./{member.relative_to(folder).as_posix()}/..." for member in inner]
        elif not why_left_out(package, folder):
            packages.append(package if _always_builds(folder / package) else f"{package}/...")
    if "./..." not in arguments and packages and all(package.endswith("/...") for package in packages):
        packages.append(_PLACEHOLDER_PACKAGE)
    return [*flags, *packages] if packages else []


def why_left_out(package: str, folder: Path) -> str | None:
    """Say why a package is outside the build of `folder`, and where to run it. None if it is inside."""
    module = _nearest("go.mod", folder / package)
    if module and module not in (_nearest("go.mod", folder), *_workspace_members(folder)):
        return f"it is in another module. Run this command in {os.path.relpath(module, folder)} too"
    return f"go.mod ignores it. Run `go test {package}` here" if _ignores(module, folder / package) else None


def tests_of_package(test: str, folder: Path) -> list[str]:
    """Spell out a test file as the tests of its package, so that one `-run` pattern can still narrow the others."""
    package = folder_of(test)
    files = sorted((folder / package).glob("*_test.go")) if test.endswith("_test.go") else ()
    names = [name for file in files if file.is_file() for name in go_tests_in(decode(file.read_bytes()))]
    return [f"{package or '.'}::{name}" for name in names] or [test]


def _always_builds(package: Path) -> bool:
    files = (file for file in package.glob("[!._]*.go") if file.is_file())
    return any(not (_CONSTRAINED_NAME.search(f.name) or _CONSTRAINED_TEXT.search(f.read_bytes())) for f in files)


def _ignores(module: Path | None, package: Path) -> bool:
    """Whether `go.mod` ignores a package: a path with `./` counts from the module's root, any other at any depth."""
    if module is None:
        return False
    place = f"./{package.relative_to(module).as_posix()}/"
    paths = (path.rstrip("/") for path in _values(module / "go.mod", "ignore"))
    return any(place.startswith(f"{path}/") or f"/{path}/" in place for path in paths)


def _workspace_members(folder: Path) -> set[Path]:
    chosen, found = os.environ.get("GOWORK", ""), _nearest("go.work", folder)
    file = Path(chosen) if chosen not in ("", "auto") else found and found / "go.work"
    if chosen == "off" or not file or not file.is_file():
        return set()
    return {(file.parent / path).resolve() for path in _values(file, "use")}


def _nearest(name: str, start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if (folder / name).is_file()), None)


def _values(file: Path, verb: str) -> list[str]:
    try:
        directives = read_directives(decode(file.read_bytes()))
    except ParseError:  # Go itself will say what is wrong.
        return []
    return [each.arguments[0] for each in directives if each.verb == verb and each.arguments]
