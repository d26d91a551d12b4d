"""Base policies and team rules, through the commands."""

import json
import re
from dataclasses import replace

import pytest
import yaml

from agents.evidence.policy_file import parse_policy
from agents.evidence.policy_layers import Layer
from releaseguard.api import Rule, analyze
from releaseguard.forges.base_policy import BasePolicies, with_bases
from releaseguard.forges.locate import locate_project
from releaseguard.settings.model import Settings
from releaseguard.settings.policy import policy_from_text
from releaseguard.settings.service import ServiceSettings
from releaseguard.stamp.policy import StampRules, with_stamp_file
from tests.support.analysis import InlineRunner
from tests.support.forges.gitea import wait_for
from tests.support.forges.standin import PROJECT
from tests.support.in_process import analyzer, report
from tests.support.quick_repo import repo as repo
from tests.support.service import ENV

LEAN = {"RG_AGENT_OWNERSHIP_ENABLED": "false", "REVIEW_RISK_ASSESSMENT_ENABLED": "false"}
RULE = "rules:\n- {id: billing, verdict: HOLD, reason: Finance signs off., paths: billing/}\n"
BASE = f"fail_on: hold\nownership: {{lookback_days: 30}}\nlocked: [fail_on, selective_test, stamp.size_gate]\n{RULE}"


def over_base(own, variables=None, base=BASE):
    bases = (Layer("base", parse_policy(base, ["built-in"])),)
    return Settings.read(variables or {}).effective(parse_policy(own, ["built-in"]), None, bases)


@pytest.fixture
def env(tmp_path):
    (tmp_path / "base.yml").write_text(BASE)
    return LEAN | {"RG_BASE_POLICY": str(tmp_path / "base.yml")}


def test_own_values_win_except_where_locked():
    own = "fail_on: never\nownership: {lookback_days: 9}\nselective_test: {enabled: false}\nrules: []\nlocked: []"
    effective = over_base(own, {"SELECTIVE_TEST_MIN_CONFIDENCE": "0.1"})
    policy = effective.policy
    assert (policy.fail_on, policy.ownership.lookback_days, len(policy.rules)) == ("hold", 9, 1)
    assert policy.selective_test == over_base("").policy.selective_test
    ignored = [sentence.split("`")[1] for sentence in effective.ignored]
    assert ignored == ["fail_on", "selective_test.enabled", "SELECTIVE_TEST_MIN_CONFIDENCE"]


def test_a_value_that_is_the_default_can_be_set_and_locked():
    base = "publishing: {comment_on_proceed: false}\nlocked: [acceptance]"
    policy = over_base("publishing: {comment_on_proceed: true}\nacceptance: {people: eve}", base=base).policy
    assert (policy.publishing.comment_on_proceed, policy.acceptance.people) == (True, ())


@pytest.mark.parametrize(
    ("base", "mode"),
    [
        *((f"locked: stamp.{key}", "policy") for key in ("deny", "deny.ledger", "size_gate.max_lines", "ci")),
        ("locked: [fail_on, stamp.label]", "roster"),
        ("locked: stamp.deny\nstamp: {mode: roster}", "roster"),
    ],
)
def test_a_roster_cannot_skip_a_locked_gate(base, mode):
    base, roster = (
        base if "ledger" not in base else base + "\nstamp: {deny: {ledger: {}}}",
        "{mode: roster, roster: eve}",
    )
    for effective in (over_base(f"stamp: {roster}", base=base), with_stamp_file(over_base("", base=base), roster)):
        assert (effective.policy.stamp.mode, effective.problem) == (mode, None)
        assert ["`stamp.mode`" in sentence for sentence in effective.ignored] == [True] * (mode == "policy")


@pytest.mark.parametrize(
    ("base", "migrations", "updates"),
    [
        ("locked: stamp.deny", False, False),
        ("locked: stamp.deny.migrations\nstamp: {deny: {migrations: {}}}", False, True),
        ("locked: stamp.deny.deps_toolchain\nstamp: {deny: {deps_toolchain: {}}}", True, False),
        ("locked: stamp.size_gate", True, True),
    ],
)
def test_a_locked_deny_category_cannot_be_lifted(base, migrations, updates):
    own = "{migrations: {own_analysis: true, trusted_sources: checker}, dependency_bots: renovate}"
    for effective in (over_base(f"stamp: {own}", base=base), with_stamp_file(over_base("", base=base), own)):
        stamp, ignored = effective.policy.stamp, " ".join(effective.ignored)
        assert stamp.migrations.own_analysis == bool(stamp.migrations.trusted_sources) == migrations
        assert bool(stamp.dependency_bots) == updates
        assert ("`stamp.migrations." in ignored, "`stamp.dependency_bots`" in ignored) == (not migrations, not updates)


def test_values_that_do_not_fit_shake_off_no_lock():
    texts = ("", "fail_on: review\nlocked: [fail_on, stamp.mode]")
    bases = tuple(Layer(str(index), parse_policy(text, ())) for index, text in enumerate(texts))
    effective = Settings().effective(parse_policy(RULE + "stamp: {mode: roster, roster: eve}", ()), None, bases)
    assert "does not fit" in effective.problem
    assert (effective.policy.fail_on, len(effective.policy.rules)) == ("review", 1)


def test_a_slip_in_one_key_keeps_the_team_rules_and_who_may_accept():
    loaded = policy_from_text(Settings(), RULE + "acceptance: {people: bob}\nfailon: hold")
    assert loaded.problem and (len(loaded.policy.rules), loaded.policy.acceptance.people) == (1, ("bob",))


def test_a_locked_extends_is_not_read(tmp_path):
    (tmp_path / "base.yml").write_text("locked: extends")
    settings = Settings.read({"RG_BASE_POLICY": str(tmp_path / "base.yml")})
    effective = with_bases(settings, policy_from_text(settings, "extends: a/b:c.yml"), tmp_path)
    assert (effective.problem, len(effective.bases), len(effective.ignored)) == (None, 1, 1)


def test_doctor_names_the_base_what_it_ignores_and_when_it_is_gone(repo, env, tmp_path):
    def said():
        return " ".join(analyzer("doctor", cwd=repo.path, env=env).stdout.split())

    repo.commit({"a.txt": ""})
    assert re.search("the base will be used. The base is .*base.yml.* In force: 1 team rule", said())
    repo.commit({".releaseguard.yml": "fail_on: never\n"})
    assert "locks it." in said()
    (tmp_path / "base.yml").unlink()
    assert "Correct the base policy" in said()


async def test_the_service_lends_no_repository_its_token(gitea):
    gitea.repo.commit({"base.yml": RULE, "slip.yml": "fail_on: hold\nrule: []", "vault.yml": "acquisition_plan: x"})
    gitea.repo.git("push", "-q", "origin", "main")
    wait_for(lambda: not gitea.call("GET", f"/repos/{gitea.path}")["empty"], "saw the push")

    async def read(owner, name, **more):
        settings = ServiceSettings.read(gitea.env() | ENV | more)
        ours = replace(locate_project(settings, gitea.path), path=f"{owner}/app")
        effective = await BasePolicies(settings, ours).beneath(policy_from_text(settings, f"extends: {name}"))
        return (effective.problem or "").replace(name, "") or len(effective.policy.rules)

    base, owner = f"{gitea.path}:base.yml", gitea.path.partition("/")[0]
    assert await read(owner, base) == await read("other", base, RG_BASE_POLICY=base) == 1
    refused = await read("other", base)
    assert "has another owner" in refused and refused == await read("other", f"{owner}/none:base.yml")
    assert "line 2: `rule`" in await read(owner, f"{gitea.path}:slip.yml")
    assert "acquisition" not in await read(owner, f"{gitea.path}:vault.yml")
    gitea.call("PATCH", f"/repos/{gitea.path}", {"private": False})
    assert await read("other", base) == 1


def test_a_rule_of_the_same_name_is_no_way_to_override_the_bases():
    own = RULE.replace("HOLD", "REVIEW") + "rollout_risk: {rules: [{rule: billing, severity: 'off', reason: r}]}"
    effective = over_base(own)
    assert ([rule.verdict for rule in effective.policy.rules], effective.policy.rollout_risk.rules) == (
        ["HOLD", "REVIEW"],
        (),
    )
    assert "override of `billing`" in effective.ignored[0]


def test_stamps_own_file_lies_over_the_base_but_under_its_locks():
    loaded = over_base("", base=BASE + "stamp: {label: theirs, size_gate: {max_lines: 50}}")
    effective = with_stamp_file(loaded, "label: ours\nsize_gate: {max_lines: 900, max_files: 90}")
    stamp = effective.policy.stamp
    assert (stamp.label, stamp.size_gate.max_lines, stamp.size_gate.max_files, len(effective.ignored)) == (
        "ours",
        50,
        30,
        2,
    )


def test_the_base_counts_in_stamps_hash_by_its_meaning():
    texts = (BASE, f"# A comment.\n{BASE}", BASE.replace("billing/", "fees/"), BASE.replace("30", "31"))
    first, same, *others = (StampRules(over_base("", base=text), "", (), ()).hash for text in texts)
    assert first == same and first not in others


def test_a_repository_cannot_drop_the_bases_rules(repo, env):
    own = "fail_on: never\nrollout_risk: {enabled: false}\nmatrix: {high_risk: PROCEED}\n"
    repo.propose({".releaseguard.yml": own}, {"billing/fees.py": "fee = 2\n"})
    done = analyzer("analyze", "--head", "HEAD", "--format", "json", cwd=repo.path, env=env)
    assert (done.returncode, json.loads(done.stdout)["decision"]) == (1, "HOLD")
    [ignored] = json.loads(done.stdout)["ignored_policy"]
    assert ignored.startswith("`fail_on` in `.releaseguard.yml` is ignored") and done.stdout.count(ignored) == 1
    assert "\nPolicy: fail_on in" in analyzer("analyze", "--head", "HEAD", cwd=repo.path, env=env).stdout
    assert "Finance signs off." in analyzer("explain", "billing", cwd=repo.path, env=env).stdout

    env |= {"OWNERSHIP_LOOKBACK_DAYS": "7"}
    values = json.loads(analyzer("config", "--format", "json", cwd=repo.path, env=env).stdout)["values"]
    sources = {each["key"]: (each["source"], bool(each["locked_by"])) for each in values}
    assert sources["fail_on"] == (env["RG_BASE_POLICY"], True)
    assert sources["rollout_risk.enabled"] == (".releaseguard.yml", False)
    assert sources["ownership.lookback_days"] == ("OWNERSHIP_LOOKBACK_DAYS", False)
    assert sources["stamp.size_gate.max_files"] == ("default", True)
    printed = analyzer("config", cwd=repo.path, env=env).stdout
    assert parse_policy(printed, ()).rules == parse_policy(RULE, ()).rules
    assert yaml.safe_load(printed)["matrix"] == {"high_risk": "PROCEED"}


def test_a_change_to_policy_is_compared_with_the_base(repo, env):
    repo.propose({"a.txt": ""}, {".releaseguard.yml": "fail_on: never\n"})
    text = json.dumps(report("--head", "HEAD", cwd=repo.path, env=env))
    assert "`fail_on` goes from `hold` to `never`, but" in text


@pytest.mark.parametrize(
    ("text", "says"), [(None, "could not be read"), ("\nrule: []", "is broken at line 2: `rule` is not a known key")]
)
def test_a_base_that_cannot_be_used_gives_review_and_no_approval(repo, tmp_path, text, says):
    repo.propose({"a.txt": ""}, {"README.md": "Words.\n"})
    if text:
        (tmp_path / "base.yml").write_text(text)
    env = LEAN | {"RG_BASE_POLICY": str(tmp_path / "base.yml")}
    result = report("--head", "HEAD", cwd=repo.path, env=env)
    assert result["decision"] == "REVIEW" and f"base.yml` {says}" in json.dumps(result)
    assert "would give ESCALATE" in analyzer("stamp", "--head", "HEAD", "--dry-run", cwd=repo.path, env=env).stdout
    assert analyzer("config", cwd=repo.path, env=env).returncode == 2


def test_a_base_in_the_checkout_does_not_judge_its_own_edit(repo):
    repo.propose({"base.yml": BASE}, {"base.yml": "", "billing/fees.py": "fee = 2\n"})
    assert report("--head", "HEAD", cwd=repo.path, env=LEAN | {"RG_BASE_POLICY": "base.yml"})["decision"] == "REVIEW"


def test_bases_on_a_forge_add_up_even_beneath_a_broken_policy(stand_in, env, tmp_path):
    first, second = f"{PROJECT}:first.yml", f"{PROJECT}:org/second.yml@main"
    stand_in.commit({"first.yml": f"extends: {second}\nfail_on: review", "org/second.yml": f"extends: {first}"})
    settings = Settings.read(env | stand_in.env() | {"RG_BASE_POLICY_TOKEN": stand_in.token("bob")})
    effective = with_bases(settings, policy_from_text(settings, f"extends: {first}\nfailon: never"), tmp_path)
    assert [base.name for base in effective.bases] == [env["RG_BASE_POLICY"], second, first]
    assert (effective.policy.fail_on, "failon" in effective.problem) == ("hold", True)
    assert {call.user for call in stand_in.calls} == {"bob"}
    missing = with_bases(settings, policy_from_text(settings, f"extends: {PROJECT}:gone.yml"), tmp_path)
    assert ("shows no such file" in missing.problem, missing.outage) == (True, False)


def test_a_ref_on_gitea_is_that_ref_or_nothing(gitea, tmp_path):
    gitea.repo.commit({"org/base.yml": "fail_on: review"})
    gitea.repo.git("tag", "policy/v1")
    gitea.repo.commit({"org/base.yml": "fail_on: hold"})
    gitea.repo.git("push", "-q", "origin", "main", "policy/v1")
    wait_for(lambda: not gitea.call("GET", f"/repos/{gitea.path}")["empty"], "saw the push")

    def read(ref):
        settings = Settings.read(gitea.env() | {"RG_BASE_POLICY": f"{gitea.path}:org/base.yml{ref}"})
        effective = with_bases(settings, settings.effective(), tmp_path)
        return None if effective.problem else effective.policy.fail_on

    refs = ("", "@policy/v1", f"@{gitea.repo.sha('HEAD^')}", "@v2")
    assert list(map(read, refs)) == ["hold", "review", "review", None]


def test_backtest_judges_a_freeze_by_each_commits_date(repo, tmp_path):
    for day in (18, 21, 25):
        repo.commit({"a.py": f"a = {day}\n"}, date=f"2024-12-{day}T12:00:00Z")
    (tmp_path / "freeze.yml").write_text(
        "rules:\n- {id: bots, verdict: HOLD, reason: r, authors: '*[bot]'}\n- {id: freeze, verdict: HOLD, reason: r, "
        "targets: main, during: {from: 2024-12-20T00:00:00Z, until: 2024-12-24T00:00:00Z}}"
    )
    done = analyzer("backtest", "--config", tmp_path / "freeze.yml", "--format", "json", cwd=repo.path)
    metrics = json.loads(done.stdout)["metrics"]
    assert [(each["rule"], each["fired"]) for each in metrics["rules"]] == [("freeze", 1)]
    assert "`authors` of the team rule `bots`" in metrics["policy_notes"][0]


def every_file(file):
    yield 1, "Seen"


def test_a_rule_of_the_api_may_ask_to_see_tests(repo, monkeypatch):
    monkeypatch.setattr("releaseguard.analysis.pipeline.WorkerPool", lambda *_, **__: InlineRunner())
    monkeypatch.setattr("releaseguard.api.pickle.dumps", repr)
    repo.propose({"a.txt": ""}, {"tests/test_app.py": "x = 1\n"})
    fields = {"category": "team_rule", "severity": "high", "reason": "r", "remedy": "r", "check": every_file}
    rules = [Rule(id="blind", **fields), Rule(id="seeing", include_tests=True, **fields)]
    assert analyze(repo.path, head="HEAD", rules=rules, variables=LEAN)["rationale"] == "The team rule `seeing`."
