"""The manual's links lead somewhere, and its commands are ones that the command line takes."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from releaseguard.cli import analyzer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Bare, by its path, or after a prompt, a pipe, variables or `run:`. The rest of the line follows.
INVOCATION = re.compile(r"(?:^|[\s(/])analyzer(?= |$)(?=(.*))", re.MULTILINE)


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    spans = (span for token in tokens(page) for span in token.children or ())
    targets = (span.attrs.get("href") or span.attrs.get("src") for span in spans)
    return [target for target in targets if target and not re.match(r"\w+:", target)]


def anchors(page):
    parsed = tokens(page)
    titles = (parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def command_lines(page):
    blocks = (token for token in tokens(page) if token.type in ("fence", "code_block") and token.info != "mermaid")
    for block in blocks:
        for rest in INVOCATION.findall(block.content.replace("\\\n", " ")):
            # A synopsis has its optional flags in brackets.
            words = shlex.shlex(re.sub(r"[][]", "", rest), posix=True, punctuation_chars=True)
            words.whitespace_split = True
            yield list(takewhile(lambda word: word.strip("();<>|&"), words))


def objection(words):
    context = click.Context(analyzer)
    try:
        if words and not words[0].startswith("-"):
            name, command, arguments = analyzer.resolve_command(context, words)
            command.make_context(name, arguments, context)
        else:
            analyzer.make_context("analyzer", list(words))
    except click.UsageError as error:
        return f"analyzer {shlex.join(words)}: {error.format_message()}"
    except click.exceptions.Exit:  # `--help` and `--version` answer while they are parsed.
        pass
    return None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve_and_commands_parse(page, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda _, path, *__: path)  # An example's files need not exist.

    assert [link for link in links(page) if not resolves(page, link)] == []
    assert list(filter(None, map(objection, command_lines(page)))) == []


def test_a_dead_link_and_a_wrong_command_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `--title`\n\n[a](#a---title) [b](#b) [c](gone.md)\n\n"
        "```sh\nanalyzer demo && .venv/bin/analyzer analyse\nx=$(analyzer tests --format go) # note\n```\n\n"
        "    git diff | analyzer analyze [--colour] > out\n"
    )

    assert [link for link in links(page) if not resolves(page, link)] == ["#b", "gone.md"]
    assert [(words, bool(objection(words))) for words in command_lines(page)] == [
        (["demo"], False),
        (["analyse"], True),
        (["tests", "--format", "go"], False),
        (["analyze", "--colour"], True),
    ]
