"""Small packages whose tests a plain coverage map would miss.

In `blind_spots/`, `<<base|head>>` is the edit, and `<<recorded|base|head>>` one that the map predates. A file that
comes out empty does not exist. Each test named `test_broken*` fails at head.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from agents.selective_test.selection import prefixes_of
from tests.support.command import clean_environment
from tests.support.repo import Repo
from tests.support.shop import PYTEST, record, select

RECORDED, BASE, HEAD = 0, -2, -1
UNBOUNDED = {
    "generated_globals",
    "globals_made_by_a_function",
    "through_a_shell",
    "environment_set_by_a_function",
    "library_configured_by_a_function",
    "template_kept_by_its_engine",
}


def sections(text, marker):
    parts = re.split(rf"^{marker} (.+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


GROUPS = {path.stem: sections(path.read_text(), "#") for path in Path(__file__).with_name("blind_spots").iterdir()}
CASES = {name: text for _, group in sorted(GROUPS.items()) for name, text in group.items()}


def files_of(names, stage):
    files = {}
    for name in names:
        files[f"{name}/__init__.py"] = ""
        for path, template in sections(CASES[name], "---").items():
            text = re.sub("<<(.*?)>>", lambda edit: edit[1].split("|")[stage], template)
            if path == "test":
                path, text = "test_it.py", f"from . import lib\ndef test_any_importer(): pass\n{text}"
            files[f"{name}/{path}"] = text if text.strip() or not template.strip() else None
    return files


def put(repo, names, stage):
    files = files_of(names, stage)
    repo.write({path: text for path, text in files.items() if text is not None or (repo.path / path).exists()})


def broken_in(name):
    tests = sections(CASES[name], "---")["test"]
    owner = "".join(f"{found}::" for found in re.findall(r"class (Test\w+)", tests))
    return {f"{name}/test_it.py::{owner}{test}" for test in re.findall(r"test_broken\w*", tests)}


def project(factory, names):
    environment = clean_environment(factory.mktemp("home")) | {"PYTHONDONTWRITEBYTECODE": "1"}
    repo = Repo.init(factory.mktemp("blind") / "repo")
    for stage in (RECORDED, BASE):
        put(repo, names, stage)
        repo.git("add", "-A", env=environment)
        repo.git("commit", "--allow-empty", "-qm", "stage", env=environment)
        if stage == RECORDED:
            done = record(repo, "--assert=plain", env=environment)
            assert done.returncode == 0, done.stdout
    return repo


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return project(tmp_path_factory, CASES.keys() - GROUPS["carried"].keys())


@pytest.fixture(scope="module")
def carried(tmp_path_factory):
    return project(tmp_path_factory, GROUPS["carried"])


@pytest.mark.parametrize("name", CASES)
def test_every_broken_test_is_selected(request, name):
    repo = request.getfixturevalue("carried" if name in GROUPS["carried"] else "fresh")
    put(repo, [name], HEAD)
    try:
        plan = select(repo).metadata
    finally:
        put(repo, [name], BASE)
    assert plan["run_all"] == (name in UNBOUNDED), plan["reason"]
    if not plan["run_all"]:
        assert not [test for test in broken_in(name) if {test, *prefixes_of(test)}.isdisjoint(plan["required"])]
        assert len(plan["skippable"]) > 2 * len(plan["required"])


def test_the_edits_do_break_those_tests(repo):
    put(repo, CASES, HEAD)
    command = [*PYTEST, "--disable-plugin-autoload", "--assert=plain", "--tb=no", "-rf"]
    done = subprocess.run(command, cwd=repo.path, env=os.environ, capture_output=True, text=True)
    assert set(re.findall(r"^FAILED ([\w/.:]+)", done.stdout, re.MULTILINE)) == set().union(*map(broken_in, CASES))
