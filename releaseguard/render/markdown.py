"""The Markdown report, written for a comment on a pull or merge request."""

import html
import re
from collections.abc import Iterator

from arbitration.decision import Decision
from arbitration.verdict import Verdict
from releaseguard.render.headline import Point, headline, not_checked, scope
from releaseguard.render.sections import Section, gap_sections, sections
from releaseguard.render.spans import spans

MARKER = "ReleaseGuard recommendation:"

_ICONS = {Verdict.HOLD: "🔴", Verdict.REVIEW: "🟡", Verdict.PROCEED: "✅"}
_PUNCTUATION = re.compile(r"[\\`*_\[\]<>|~&$!#]|^[-+=/]|(?<=^\d)[.)]")
# Forges turn these into mentions, references and links even when escaped; a zero-width space stops them.
_ACTIVE = re.compile(r"(?<=[@#!%~&$])(?=\w)|(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=\bGH)(?=-\d)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


def render_markdown(decision: Decision) -> str:
    return "\n\n".join(markdown_blocks(decision)) + "\n"


def markdown_blocks(decision: Decision, *, concise: bool = False) -> list[str]:
    """Render the report as Markdown blocks. `concise` leaves out all detail but what was not examined."""
    top = headline(decision)
    why = inline(top.why) if decision.verdict is Verdict.PROCEED else f"**Why:** {inline(top.why)}"
    blocks = [f"## {_ICONS[decision.verdict]} {MARKER} {decision.verdict}", why]
    if top.points:
        more = [f"- and {top.more:,} more {'in the JSON report' if concise else 'below'}"] if top.more else []
        blocks.append("\n".join([*(line for point in top.points for line in _bullet(point)), *more]))
    if top.next_step:
        blocks.append(f"**Next:** {inline(top.next_step)}")
    if decision.verdict is Verdict.PROCEED and decision.change.files and (unchecked := not_checked(decision)):
        blocks.append(f"**Not checked:** {inline(unchecked)}")

    detail = gap_sections(decision) if concise else sections(decision)
    if decision.verdict is Verdict.PROCEED and detail:
        body = "\n\n".join(f"**{part.title}**\n\n{_body(part)}" for part in detail)
        blocks.append(_collapsed(f"Details: {_html(scope(decision))}", body))
    else:
        blocks += [_collapsed(f"<b>{part.title}:</b> {_html(part.gist)}", _body(part)) for part in detail]
        blocks.append(f"<sub>{inline(scope(decision))}</sub>")
    return blocks


def _collapsed(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _body(section: Section) -> str:
    lines = [line for point in section.points for line in _bullet(point)]
    if section.table:
        headings, *rows = (f"| {' | '.join(inline(cell, in_table=True) for cell in row)} |" for row in section.table)
        lines += ["", headings, "|" + "---|" * len(section.table[0]), *rows]
    return "\n".join(lines)


def _bullet(point: Point) -> Iterator[str]:
    label = f"**{point.label[0].upper()}{point.label[1:]}** " if point.label else ""
    yield f"- {label}{inline(point.text)}"
    yield from (f"  - {inline(note)}" for note in point.notes)


def inline(text: str, *, in_table: bool = False) -> str:
    """Escape others' text for Markdown, so that it cannot add markup, mention anyone or repeat our first line."""
    rendered = ""
    for run, is_name in _safe_spans(text):
        # Two code spans that touch would read as one with a doubled backtick.
        gap = _ZERO_WIDTH_SPACE if rendered.endswith("`") else ""
        # In a table, a bar ends the cell even inside a code span.
        name = run.replace("|", "\\|") if in_table else run
        rendered += f"{gap}`{name}`" if is_name else _PUNCTUATION.sub(r"\\\g<0>", run)
    return rendered


def _html(text: str) -> str:
    """Escape text as `inline` does, but for a `<summary>`, where Markdown is not read."""
    return "".join(
        f"<code>{html.escape(run)}</code>" if is_name else html.escape(run) for run, is_name in _safe_spans(text)
    )


def _safe_spans(text: str) -> Iterator[tuple[str, bool]]:
    text = text.strip().replace(MARKER, MARKER.replace(" ", "\N{NO-BREAK SPACE}"))
    for run, is_name in spans(text.replace("<!-- releaseguard", "<!--\N{NO-BREAK SPACE}releaseguard")):
        yield run if is_name else _ACTIVE.sub(_ZERO_WIDTH_SPACE, run), is_name
