import re
import subprocess
import sys
from pathlib import Path

import pytest

from releaseguard.api import InputError, Rule, analyze
from tests.support.command import agent_of

MANUAL = Path(__file__).parents[2] / "docs/python.md"
FIELDS = {"id": "mine", "category": "infra", "severity": "low", "reason": "r", "remedy": "r", "check": len}


def test_the_manuals_program_runs_and_its_rule_sees_only_production_files(repo, tmp_path):
    sleep = "import time\ntime.sleep(1)\n"
    repo.propose({"a.txt": ""}, {"app.py": sleep, "tests/test_app.py": sleep})
    program = tmp_path / "gate.py"
    program.write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    done = subprocess.run([sys.executable, program], cwd=repo.path, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("REVIEW 1 high")


def test_a_rule_that_raises_gives_review_and_leaves_the_other_findings(repo):
    repo.propose({"config/app.yaml": "a: 1\nb: 2\n"}, {"config/app.yaml": "a: 1\n"})
    report = analyze(repo.path, rules=[Rule(**FIELDS)], variables={"RG_AGENT_OWNERSHIP_ENABLED": "false"})
    assert report["decision"] == "REVIEW"
    assert "`mine`" in report["unexamined"][0]["reason"]
    assert [finding["rule"] for finding in agent_of(report, "rollout_risk")["findings"]] == ["config-key-removed"]
    assert agent_of(report, "ownership")["status"] == "skipped"


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ({"id": "config-key-removed"}, "taken"),
        ({"severity": "severe"}, "one of"),
        ({"category": "style"}, "one of"),
        ({"check": lambda file: ()}, "top of a module"),
    ],
)
def test_a_bad_rule_is_refused(wrong, says):
    with pytest.raises(InputError, match=says):
        Rule(**FIELDS | wrong)
