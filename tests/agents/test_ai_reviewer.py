import json

import pytest

from agents.ai_reviewer import prompt
from agents.ai_reviewer.agent import AiReviewerAgent
from releaseguard.changes.git import git_change
from tests.support.analysis import on_repo, run_agent
from tests.support.command import agent_of, report
from tests.support.model_server import KEY, ModelServer

BUG = {
    "severity": "critical",
    "confidence": "high",
    "category": "security",
    "title": "Shell injection",
    "body": "The name reaches a shell.",
    "suggestion": "Pass a list.",
    "file": "app.py",
    "line": 40,
    "quote": "os.system(name)",
}


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def change(repo):
    return repo.propose({"app.py": "import os\n"}, {"app.py": "import os\nos.system(name)\n"})


def test_a_grounded_critical_finding_holds_the_change(server, change):
    server.reply_with(BUG)
    env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url, "RG_AI_MODEL": "claude-haiku-4-5"}
    result = report(cwd=change.path, env=env)
    reviewer = agent_of(result, "ai_reviewer")
    assert (result["decision"], result["triggered_signals"][0]["kind"]) == ("HOLD", "critical_finding")
    assert reviewer["findings"][0]["location"]["line_start"] == 2
    assert reviewer["metadata"] == {"model": "claude-haiku-4-5", "input_tokens": 120, "output_tokens": 30}
    assert [request["model"] for request in server.requests] == ["claude-haiku-4-5"]


def test_a_hanging_model_is_timed_out_and_named(server, change):
    server.answering.clear()
    env = {"AI_PROVIDER_KEY": KEY, "ANTHROPIC_BASE_URL": server.url, "AGENT_TIMEOUT_SEC": "4"}
    result = report(cwd=change.path, env=env)
    assert result["decision"] == "REVIEW"
    assert [agent["status"] for agent in result["agents"]] == ["ok", "ok", "ok", "timed_out"]
    assert "ai_reviewer" in result["unexamined"][0]["reason"]


@pytest.mark.parametrize(
    "invented", [{"file": "other.py"}, {"quote": "eval(x)"}, {"quote": "import os"}, {"quote": ""}]
)
def test_an_ungrounded_finding_cannot_hold(server, change, invented):
    server.reply_with(BUG | invented)
    [finding] = on_repo(AiReviewerAgent(KEY, server.url), change).findings
    assert not finding.can_hold


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ({"status": 401}, "rejected the key"),
        ({"status": 529}, "overloaded"),
        ({"stop_reason": "refusal"}, "refused"),
        ({"stop_reason": "max_tokens"}, "cut short"),
        ({"text": "Approved!"}, "not a valid review"),
    ],
)
def test_failures_are_named_and_never_a_clean_review(server, change, script, phrase):
    vars(server).update(script)
    result = on_repo(AiReviewerAgent(KEY, server.url), change)
    assert result.status == "failed" and phrase in result.summary


def test_secrets_withheld_paths_and_untracked_files_are_not_sent(server, repo):
    token = "ghp_" + "a1B2" * 9
    head = {
        "app.py": f'password = "hidden-1"\nuse("{token}")\nurl = "db://u:hidden-2@h"\ntoken = load()\n',
        "app.yaml": "api_key: hidden-3\n",
        "config/secrets.yaml": "anything: hidden-4\n",
        "private/plan.py": "hidden-5\n",
    }
    repo.propose({}, head).write({"hidden-name.py": "hidden-6\n"})
    with git_change(repo.path) as change:
        result = run_agent(AiReviewerAgent(KEY, server.url), change, {"ai_reviewer": {"withhold": "private/"}})
    sent = json.dumps(server.requests)
    assert "hidden" not in sent and token not in sent and "token = load()" in sent
    assert (result.status, len(result.unexamined)) == ("ok", 3)


def test_a_huge_file_does_not_crowd_out_the_rest_and_is_named(server, repo):
    repo.propose({}, {"a.py": "x = 1\n" * (prompt.MAX_DIFF_CHARACTERS // 6), "z.py": "the_bug()\n"})
    result = on_repo(AiReviewerAgent(KEY, server.url), repo)
    assert "the_bug()" in json.dumps(server.requests)
    assert (result.status, [gap.path for gap in result.unexamined]) == ("partial", ["a.py"])


def test_the_data_of_a_kubernetes_secret_is_not_sent(server, repo):
    secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  dsn: {}\n"
    repo.propose({"k8s/db.yaml": secret.format("hidden-old")}, {"k8s/db.yaml": secret.format("hidden-new")})
    on_repo(AiReviewerAgent(KEY, server.url), repo)
    sent = json.dumps(server.requests)
    assert "dsn: [redacted]" in sent and "hidden" not in sent
