"""Runs `ty` on copies of source files, where no config, environment or comment of the change can reach it."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ty import find_ty_bin

from agents.rollout_risk.broken_code.language import CannotCheck

SYNTAX = "invalid-syntax"
UNDEFINED = "unresolved-reference"
NO_MODULE = "import-not-found"
NO_MEMBER = "missing-module-member"
NO_ATTRIBUTE = "missing-attribute"
CALLS = {
    "missing-argument": "lacks an argument for {}",
    "too-many-positional-arguments": "has too many positional arguments",
    "unknown-argument": "passes {}, which is not a parameter",
    "parameter-already-assigned": "passes {} twice",
    "positional-only-parameter-as-kwarg": "passes {} by name, though it is positional-only",
}

_NEWEST_PYTHON = "3.15"
_FILES_PER_RUN = 200  # Windows takes a command line of 32,000 characters.
_DIAGNOSTIC = re.compile(r"^(?:error|fatal)\[([\w-]+)\]: (.*)\n((?:.+\n)*)", re.MULTILINE)
_PLACE = re.compile(r"^ *--> (.+):(\d+):(\d+)$", re.MULTILINE)
_NOTE = re.compile(r"^info: (.*)$", re.MULTILINE)
# Ignore comments, a script's inline config, and a decorator that turns checks off. No edit moves a line or column.
_DIRECTIVES = (
    (re.compile(r"(#[^\S\n]*)ty([^\S\n]*:)"), r"\1--\2"),
    (re.compile(r"^# /// ", re.MULTILINE), "# --- "),
    (re.compile(r"^([ \t]*)@(?=(?:\w+\.)?no_type_check[ \t]*\r?$)", re.MULTILINE), r"\1#"),
)
# Behind these decorators `ty` no longer knows a function's parameters, though calls must still fit them.
_KEEPS_SIGNATURE = re.compile(
    r"@(?<![^ \t\n]@)(?=(?:(?:functools\.)?(?:lru_)?cache|transaction\.atomic)(?:\([^()\n]*\))?[ \t]*\r?$)",
    re.MULTILINE,
)


class Diagnostic(NamedTuple):
    rule: str
    message: str
    path: str
    line: int
    column: int
    """In characters, from 1."""
    declared_in: str
    """The file of the function that a call does not fit, if `ty` names one."""
    notes: tuple[str, ...]


def check(texts: Mapping[str, str], runs: Mapping[tuple[str, ...], Sequence[str]], seconds: float) -> list[Diagnostic]:
    """`runs` maps each search path to the files to check with it. `texts` has those, and all that they import.

    The child stays in our process group, so it ends with the worker.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="releaseguard-") as temporary:
            folder = Path(temporary).resolve()
            _write(folder, texts, {path for paths in runs.values() for path in paths})
            return [
                diagnostic
                for roots, paths in runs.items()
                for start in range(0, len(paths), _FILES_PER_RUN)
                for diagnostic in _run(folder, roots, paths[start : start + _FILES_PER_RUN], seconds)
            ]
    except subprocess.TimeoutExpired:
        raise CannotCheck("Python was not checked: `ty` ran out of time.") from None
    except OSError as error:
        raise CannotCheck(f"Python was not checked: {error.strerror or '`ty` is not installed'}.") from None


def can_be_checked(path: str) -> bool:
    """Git's object format allows names that would lead out of the folder, or that no report line could hold."""
    if path.endswith("__builtins__.pyi"):  # `ty` would take its names as defined everywhere.
        return False
    return path.isprintable() and "\\" not in path and {"", ".", ".."}.isdisjoint(path.split("/")) and path[1:2] != ":"


def _write(folder: Path, texts: Mapping[str, str], checked: set[str]) -> None:
    # Without an environment of its own, `ty` would take ours, and resolve whatever we happen to depend on.
    packages = "Lib/site-packages" if os.name == "nt" else f"lib/python{_NEWEST_PYTHON}/site-packages"
    (folder / "environment" / packages).mkdir(parents=True)
    for parent in {path.rpartition("/")[0] for path in texts}:
        (folder / "tree" / parent).mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        text = _KEEPS_SIGNATURE.sub("#", text)
        for pattern, harmless in _DIRECTIVES if path in checked else ():
            text = pattern.sub(harmless, text)
        (folder / "tree" / path).write_bytes(text.encode())


def _run(folder: Path, roots: Sequence[str], paths: Sequence[str], seconds: float) -> Iterator[Diagnostic]:
    search_path = [str(folder / "tree" / root) for root in roots if (folder / "tree" / root).is_dir()]
    (folder / "ty.toml").write_text(
        f"environment.root = {json.dumps(search_path or [str(folder / 'environment')], ensure_ascii=False)}\n"
        "analysis.respect-type-ignore-comments = false\n",
        encoding="utf-8",
    )
    command = [
        *(find_ty_bin(), "check", "--config-file", str(folder / "ty.toml"), "--python", str(folder / "environment")),
        *("--python-version", _NEWEST_PYTHON, "--python-platform", "all", "--no-respect-ignore-files"),
        *("--output-format", "full", "--color", "never", "--no-progress", "--ignore", "all"),
        *(f"--error={rule}" for rule in (UNDEFINED, NO_MODULE, NO_MEMBER, NO_ATTRIBUTE, *CALLS)),
        *("--", *paths),
    ]
    environment = {name: value for name, value in os.environ.items() if name.upper() == "SYSTEMROOT"}
    done = subprocess.run(
        command, cwd=folder / "tree", env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
    )
    if done.returncode not in (0, 1):
        raise CannotCheck(f"Python was not checked: `ty` stopped with status {done.returncode}.")
    # Only the full format says where a function is declared, and whether the callee is one of several.
    for rule, message, rest in _DIAGNOSTIC.findall(done.stdout.decode(errors="replace")):
        places = [(path.replace("\\", "/"), int(line), int(column)) for path, line, column in _PLACE.findall(rest)]
        if not places:
            raise CannotCheck(f"Python was not checked: `ty` stopped with `{rule}`.")
        declared_in = places[1][0] if places[1:] else ""
        yield Diagnostic(rule, message, *places[0], declared_in, tuple(_NOTE.findall(rest)))
