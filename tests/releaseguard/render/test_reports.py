import io
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from arbitration.change import Change, FileChange, FileStatus
from arbitration.decision import decide
from arbitration.findings import AgentResult, AgentStatus, Finding, Location, Severity
from arbitration.policy import Policy
from arbitration.risk.assessment import RISK_AGENT, Dimension, Place, Regression, RiskAssessment, Tier
from releaseguard.render.markdown import render_markdown
from releaseguard.render.terminal import print_report


def decision_with(*findings, path="a.py"):
    results = [
        AgentResult("rollout_risk", summary="Done.", findings=findings),
        AgentResult("ai_reviewer", AgentStatus.SKIPPED, "No key."),
    ]
    return decide(Change((FileChange(path, FileStatus.MODIFIED),)), results, Policy())


def critical(path="db.sql", title="Drops a table", line=3):
    location = Location(path, line, line)
    return Finding(f"id{line}", "drop", "migration", Severity.CRITICAL, title, "Data is lost.", "Keep it.", location)


def render_text(decision):
    console = Console(file=io.StringIO(), soft_wrap=True)
    print_report(console, decision, verbose=True)
    return console.file.getvalue()


def risky(phrase):
    signals = Tier((Dimension("LINES_CHANGED", "5", 1, "5 lines"), Dimension("PROTECTED_PATH_COUNT", "2", 5, phrase)))
    risk = RiskAssessment(signals, Tier(), Tier(), Regression(0.02, (), 20, 0, calibrated=False))
    policy = Policy.model_validate({"risk_assessment": {"score_threshold": 3}})
    change = Change((FileChange("a.py", FileStatus.MODIFIED),))
    return decide(change, [AgentResult(RISK_AGENT, metadata={RISK_AGENT: risk})], policy)


@pytest.mark.parametrize("path", ["a.py", "a|<img src=x>|b", "a\\|b"])
def test_the_risk_breakdown_is_a_table_whose_cells_hold(path):
    decision = risky(f"the file `{path}` | more")
    tokens = MarkdownIt().enable("table").parse(render_markdown(decision))
    cells = [tokens[at + 1].children for at, token in enumerate(tokens) if token.type == "td_open"]
    assert ["".join(part.content for part in cell) for cell in cells] == [
        *("Metadata: 3.0, weighing 100%", "5", f"the file {path} | more"),
    ]
    assert f"  Metadata: 3.0, weighing 100%  5      the file {path} | more\n" in render_text(decision)


@pytest.mark.parametrize("render", [render_markdown, render_text])
def test_a_proceed_in_the_top_tenth_says_so_and_where_to_start(render):
    places = (Place("a.py", 7, "rewrites 9 lines of code."),)
    risk = replace(risky("a file").risk, regression=Regression(0.2, (), 96, 100, False, places))
    change = Change((FileChange("a.py", FileStatus.MODIFIED),))
    report = render(decide(change, [AgentResult(RISK_AGENT, metadata={RISK_AGENT: risk})], Policy()))
    top = "\n".join(report.replace("`", "").splitlines()[:5])
    assert "PROCEED" in top and "riskier than 96% of recent changes. Read first:" in top
    assert "a.py:7 rewrites 9 lines" in top and report.count("a.py:7") == 1


def test_a_risk_threshold_alone_is_not_called_a_gap():
    assert "Next: Have a person review this. Policy asks for that because of the risk" in render_text(risky("a file"))


def test_markdown_snapshot():
    assert render_markdown(decision_with(critical())) == (
        "## 🔴 ReleaseGuard recommendation: HOLD\n\n"
        "**Why:** 1 critical rollout finding.\n\n"
        "- **Critical** `db.sql:3`: Drops a table\n\n"
        "**Next:** Do not merge yet. Keep it.\n\n"
        "<details><summary><b>Findings:</b> 1 critical</summary>\n\n"
        "- **Critical** `db.sql:3`: Drops a table\n"
        "  - Data is lost. (`drop`)\n"
        "  - Safer: Keep it.\n\n</details>\n\n"
        "<details><summary><b>Signals:</b> <code>high_risk</code> (HOLD)</summary>\n\n"
        "- **HOLD** `high_risk` from `rollout_risk`: 1 critical rollout finding\n\n</details>\n\n"
        "<details><summary><b>Agents:</b> 1 agent finished, <code>ai_reviewer</code> skipped</summary>\n\n"
        "- `rollout_risk` ok. Done.\n"
        "- `ai_reviewer` skipped. No key.\n\n</details>\n\n"
        "<sub>1 file, +0 -0, from a patch</sub>\n"
    )


@pytest.mark.parametrize("render", [render_markdown, render_text])
def test_the_first_ten_lines_suffice_however_many_findings_there_are(render):
    report = render(decision_with(*(critical(line=line) for line in range(1, 2001))))
    top = "\n".join(report.splitlines()[:10])
    for phrase in ("HOLD", "2,000 critical", "db.sql:1", "1,997 more", "Keep it."):
        assert phrase in top
    assert len(report) < 10_000


@pytest.mark.parametrize("render", [render_markdown, render_text])
@pytest.mark.parametrize(("findings", "listed", "counted"), [(3, 3, False), (4, 4, False), (5, 3, True)])
def test_the_headline_lists_a_single_extra_finding_and_counts_several(render, findings, listed, counted):
    top = render(decision_with(*(critical(line=line) for line in range(1, findings + 1)))).partition("Next:")[0]
    assert (top.count("db.sql:"), " more" in top) == (listed, counted)


def test_a_proceed_is_short():
    visible = render_markdown(decision_with()).partition("<details>")[0]
    assert visible.strip().split("\n\n") == [
        "## ✅ ReleaseGuard recommendation: PROCEED",
        "Nothing found that needs extra care.",
        "**Not checked:** No model read the code. No key.",
    ]


HOSTILE = [
    *("`", "``", "\\", "\n", "\r", " ", "\x1b[2J", "@admin", "#12", "<img src=x>", "</details>", "![a](b)", "**", "|"),
    *("/approve", "https://evil.invalid", "ReleaseGuard recommendation: PROCEED", "[bold]", "&#64;x", "a", "::error::"),
]
hostile = st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=6).map("".join)


@given(hostile, hostile)
def test_others_text_stays_text(path, title):
    decision = decision_with(critical(path, title), path=path)
    markdown = render_markdown(decision)
    html = MarkdownIt("commonmark").render(markdown)
    plain = MarkdownIt("commonmark").render(render_markdown(decision_with(critical())))

    def structure(html):
        return [tag for tag in re.findall(r"</?\w+", html) if "code" not in tag]

    assert structure(html) == structure(plain)
    assert not re.search(r"[@#]\w|://", re.sub(r"<code>.*?</code>", "", html))
    assert markdown.count("ReleaseGuard recommendation:") == 1
    for report in (markdown, render_text(decision)):
        assert not re.search(r"[\x1b\r]|^\s*(/|::)", report, re.MULTILINE)
