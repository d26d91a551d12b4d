"""Files that are named like prose, a picture or a test, and do more than that."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from agents.evidence import Evidence
from arbitration.change import Content, FileChange, FileStatus, text_of_lines
from arbitration.paths import (
    PathKind,
    classify,
    extension_of,
    folder_of,
    is_code,
    is_in_docs,
    is_test,
    is_test_name,
    name_of,
)
from arbitration.stamp.case import ChangedFile
from arbitration.stamp.size import IMAGES
from arbitration.text import words
from releaseguard.stamp.territory import whole_texts

_MAX_IMPORTERS = 5000
_JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
_TEXTS = ("md", "mdx", "markdown", "rst", "adoc", "txt")
_FORGE_FOLDERS = (".github/", ".gitlab/", ".gitea/", ".forgejo/", ".changeset/")
_READ_BY_PROGRAMS = {"prompt", "prompts", "template", "templates", "instructions", "skills", "emails", "resources"}
_SCRIPT = re.compile(r"(?i)<(script|iframe)\b|<\?php|\]\(javascript:|^\.\. raw::|^```+ ?\{(r|python|code-cell)\b", re.M)
_RUNS = {
    **dict.fromkeys(_TEXTS, _SCRIPT),
    **dict.fromkeys(IMAGES, re.compile(r"(?i)[(;]|<\?php|<script")),  # A real one is binary, and has no lines.
    "svg": re.compile(r"(?i)<(script|foreignObject)|\son[a-z]+\s*=|javascript:"),
    "mdx": re.compile(r"(?m)^(import|export) |<script|\{[^}\n]*\("),
}
_ONLY_EVER_A_TEST = re.compile(r"_test\.(go|exs|dart)$|\.(test|spec)(-d)?\.[cm]?[jt]sx?$|\.(snap|ambr)$")
_NAMED_TEST = re.compile(
    r"\b(def|func|function|fn|fun|void|sub) [tT]est|\b(it|test|describe|context|specify)(\.\w+)?[ (]+[\"'`A-Z]"
)
_FRAMEWORK = re.compile(
    r"[@\[](\w*Test\w*|Fact|Theory|test)\b|\b(TestCase|pytest|unittest|RSpec|XCTest|junit|scalatest|kotest|gtest)\b"
    r"|\bTEST(_\w+)?\("
)
_ASSERTS = re.compile(r"(?i)\b(assert|expect|should|refute|must_|require\.|t\.(error|fatal))")
_IMPORTS = re.compile(r"\A(?:\s*(?:(?:import|from|using|use|require)\b|#|//).*\s*)++\Z")
_SERVED = re.compile(
    r"(^|/)src/main/|(^|/)(pages|routes|controllers|handlers|views)/(.+/)?test/"
    r"|(^|/)app/(.+/)?tests?/(.+/)?(route|page|layout)\.\w+$|/\+(page|server|layout)[.\w]+$"
)
_SETS_UP_TESTS = re.compile(r"(?i)conftest\.py|(spec|test|rails)_helper\.\w+|.*set_?up.*|.*\.config\.\w+")
_STEERS_TESTS = re.compile(
    r"(?i)\.(sh|bash|ps1|bat|ini|cfg|toml)$|^[^.]*$|^\.|known|fail(s|ures|ing)|skip|ignore|exclu|flak|quarantin|suppress"
    r"|baseline|(allow|deny|black|white)_?list"
)
_SKIPS = re.compile(
    r"(?i)\b(skip|skipif|skipunless|skiptest|skipf|skipnow|xfail|xit|xdescribe|fit|fdescribe|markTestSkipped)"
    r"\b ?[(:=\"']|\.(skip|only|todo|xfail)\b|[@\[](Disabled|Ignore)\b"
    r"|^[ \t]*(return;?|skip|pending|/\*|=begin|#if 0)\s*$|^//go:build|__test__ = False",
    re.MULTILINE,
)


def changed_file(file: FileChange, evidence: Evidence) -> ChangedFile:
    """Describe a file for the gates, with what its content and surroundings say against its name."""
    if is_test(file.path):
        return replace(ChangedFile.of(file), is_product=_is_product(file, evidence), may_weaken=_may_weaken(file))
    is_read = any(_is_text_for_a_program(path, evidence) for path in file.paths)
    has_shebang = extension_of(file.path) in _RUNS and whole_texts(file, evidence)[1].startswith("#!")
    return replace(ChangedFile.of(file), is_product=is_read or has_shebang or gains_script(file))


def gains_script(file: FileChange) -> bool:
    """Whether prose or a picture gains something that a browser, a server or a site's build would run."""
    runs = _RUNS.get(extension_of(file.path))
    return bool(runs and runs.search(text_of_lines(file.added_lines())))


def _may_weaken(file: FileChange) -> bool:
    """Whether a change to a test could make the suite check less, other than by removing lines."""
    if file.status in (FileStatus.RENAMED, FileStatus.DELETED) or file.content is not Content.TEXT:
        return True
    sets_up = _SETS_UP_TESTS.fullmatch(name_of(file.path)) and not name_of(file.path).startswith("test_")
    if sets_up or _SKIPS.search(text_of_lines(file.added_lines())):
        return True
    if not is_test_name(file.path) and _STEERS_TESTS.search(name_of(file.path)):
        return True
    # What is put before existing code can change what that checks, unless it is itself a test, a check or an import.
    inserted = _inserted(file) if is_code(file.path) else ()
    return any(
        not any(mark.search(text) for mark in (_FRAMEWORK, _NAMED_TEST, _ASSERTS, _IMPORTS)) for text in inserted
    )


def _inserted(file: FileChange) -> Iterator[str]:
    """Yield each run of added lines that some of the old lines follow."""
    for hunk in file.hunks:
        runs = [(is_new, text_of_lines(run)) for is_new, run in groupby(hunk.new_lines(), lambda line: line.changed)]
        yield from (text for is_new, text in runs[:-1] if is_new and text.strip())


def _is_text_for_a_program(path: str, evidence: Evidence) -> bool:
    name = name_of(path)
    is_for_people = (
        is_in_docs(path) or path.startswith(_FORGE_FOLDERS) or name.lower().startswith(("readme", "changelog"))
    )
    if extension_of(path) not in _TEXTS or is_for_people:
        return False
    among_code = not {"src", "app", "lib"}.isdisjoint(folder_of(path).split("/")) and not name.split(".")[0].isupper()
    if among_code or path.startswith(".") or not _READ_BY_PROGRAMS.isdisjoint(words(path)):
        return True
    folders = {folder_of(path), folder_of(folder_of(path))}
    nearby = (each for folder in folders for each in evidence.head.files_in(folder) if is_code(each))
    quoted = re.compile(rf"""["'/]{re.escape(name)}["']""")
    return not name.split(".")[0].isupper() and any(quoted.search(evidence.head.text(each) or "") for each in nearby)


def _is_product(file: FileChange, evidence: Evidence) -> bool:
    path = file.path
    if _ONLY_EVER_A_TEST.search(path):
        return False
    if _SERVED.search(path) and ("src/main/" in path or not is_test_name(path)):
        return True
    is_among_tests = is_test(f"{folder_of(path)}/file")
    if is_among_tests and (is_test_name(path) or not is_code(path)):
        return False
    # As it was, so that a change cannot make a file a test by adding one to it.
    old, new = whole_texts(file, evidence)
    text = new if evidence.patch_only or not old.strip() else old
    if (
        _FRAMEWORK.search(text)
        or (_NAMED_TEST.search(text) and _ASSERTS.search(text))
        or name_of(path) == "conftest.py"
    ):
        return False
    return not is_among_tests or _is_imported(path, evidence)


def _is_imported(path: str, evidence: Evidence) -> bool:
    """Whether the product's own code imports the file. With too many files to read, it is taken to."""
    folder, stem = re.escape(name_of(folder_of(path))), re.escape(name_of(path).partition(".")[0])
    extension = f".{extension_of(path)}"
    named = rf'/{folder}"' if extension == ".go" else rf"\b{folder}([./\\]| import .*){stem}\b"
    imports = re.compile(rf"""^.*\b(import|from|require\w*|use|include)\b.*{named}|^\t(\w+ )?".*{named}$""", re.M)
    alike = evidence.head.paths_ending(_JAVASCRIPT if extension in _JAVASCRIPT else (extension,))
    sources = [each for each in alike if classify(each) is PathKind.SOURCE and "config" not in words(name_of(each))]
    found = re.compile(named)
    texts = (evidence.head.text(each) or "" for each in sources)
    lines = (line for text in texts if found.search(text) for line in text.splitlines() if len(line) < 500)
    return len(sources) > _MAX_IMPORTERS or any(map(imports.search, lines))
