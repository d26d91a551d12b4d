"""What the AI reviewer did: that each specialist ran, what it was given, what was dropped, and the cost."""

from collections.abc import Iterator
from typing import cast

from arbitration.decision import Decision
from arbitration.findings import AgentName, AgentStatus
from arbitration.metadata.ai_reviewer import ModelReview, PassRun
from arbitration.text import code, count, listing
from releaseguard.render.headline import Point
from releaseguard.render.sections.section import Section

_MAX_NAMES = 10


def review(decision: Decision) -> Iterator[Section]:
    result = decision.result_of(AgentName.AI_REVIEWER)
    facts = cast(ModelReview | None, decision.metadata_of(AgentName.AI_REVIEWER))
    if not result or not facts:
        return
    points = [Point("", _pass(run), (run["summary"],) if run["summary"] else ()) for run in facts["passes"]]
    for label, names in (("Guidance", facts["guidance"]), ("Retrieved", facts["passages"])):
        if names:
            points.append(Point("", f"{label}: {listing(map(code, names), _MAX_NAMES)}"))
    if facts["retrieval_note"]:
        points.append(Point("", facts["retrieval_note"]))
    points += [
        Point("", f"{finding.title.rstrip('.')}: cites {listing(map(code, finding.references), _MAX_NAMES)}")
        for finding in result.findings
        if finding.references
    ]
    points.append(Point("", _usage(facts)))
    points += [Point("dropped", str(each["finding"]["title"]), (each["reason"],)) for each in facts["dropped"]]
    states = ", ".join(map(_state, facts["passes"]))
    yield Section("AI review", f"{states}{_cost(facts)}", points)


def _state(run: PassRun) -> str:
    words = {AgentStatus.OK: "ran", AgentStatus.PARTIAL: "ran in part"}
    return f"{run['name'].replace('_', ' ')} {words.get(run['status'], run['status'].replace('_', ' '))}"


def _pass(run: PassRun) -> str:
    tools = f", with {count(run['tool_calls'], 'tool call')}" if run["tool_calls"] else ""
    return f"{_state(run).capitalize()}{tools}{'; its stored answer was reused' if run['reused'] else ''}."


def _usage(facts: ModelReview) -> str:
    cached = facts["cache_read_tokens"]
    sent = facts["input_tokens"] + facts["cache_write_tokens"] + cached
    tokens = f"{sent:,} tokens in{f' ({cached:,} cached)' if cached else ''}, {facts['output_tokens']:,} out"
    parts = f" The diff was read in {facts['parts']} parts." if facts["parts"] > 1 else ""
    return f"{code(facts['model'])}: {count(facts['calls'], 'call')}, {tokens}{_cost(facts)}.{parts}"


def _cost(facts: ModelReview) -> str:
    if not (cost := facts["cost_usd"]):
        return ""
    return f"; about ${cost:.2f}" if cost >= 0.01 else "; under a cent"
