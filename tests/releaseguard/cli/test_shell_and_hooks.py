import shlex
from pathlib import Path

import pytest
import yaml

from releaseguard import cli
from tests.support import in_process
from tests.support.command import ANALYZER, analyzer, assert_input_error

SECRETS = {"config/secrets.yaml": "password: hunter2\n"}


def test_the_hook_judges_what_would_be_committed(repo):
    (hook,) = yaml.safe_load((Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text())
    command = shlex.join([ANALYZER, *hook["entry"].split()[1:], *hook["args"]])
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\nexec {command} >.git/report\n"})
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    repo.write({"config/secrets.yaml": "", "deploy/secrets.yaml": SECRETS["config/secrets.yaml"]})
    repo.git("add", "config")
    repo.write(SECRETS)
    repo.git("commit", "-m", "Neither the unstaged nor the untracked secret counts")
    first = repo.sha()
    repo.git("commit", "--all", "-m", "This stages it in a temporary index", check=False)
    assert repo.sha() == first
    report = (repo.path / ".git/report").read_text()
    assert "config/secrets.yaml:1" in report
    assert "the staged changes against HEAD" in report


def test_staged_names_the_whole_change():
    assert_input_error(in_process.analyzer("analyze", "--staged", "--head", "HEAD"), "--staged", "--head")


def test_the_shell_completes_commands_and_values():
    def complete(line):
        words = {"_ANALYZER_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return analyzer(env=words).stdout.split()

    assert complete("analyzer backt") == ["plain,backtest"]
    assert complete("analyzer analyze --format sa") == ["plain,sarif"]


def test_no_color_takes_the_colours_off_a_terminal(repo):
    patch = repo.propose({"a.txt": ""}, SECRETS).git("diff", "main")
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm"}
    assert "31m" in analyzer("analyze", "--diff", "-", stdin=patch, env=terminal).stdout
    assert "31m" not in analyzer("analyze", "--diff", "-", stdin=patch, env=terminal | {"NO_COLOR": "1"}).stdout


@pytest.mark.parametrize("name", cli.analyzer.list_commands(None))
def test_help_gives_an_example(name):
    assert f"analyzer {name}" in in_process.analyzer(name, "--help").stdout.partition("Example")[2]


def test_the_help_says_that_policy_gives_the_default_for_fail_on():
    assert "[default: the policy's fail_on, else never]" in " ".join(
        in_process.analyzer("analyze", "--help").stdout.split()
    )
