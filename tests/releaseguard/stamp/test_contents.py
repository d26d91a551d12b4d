"""What stamp makes of a file's content and surroundings, whatever its name."""

import json
from dataclasses import replace

import pytest

from arbitration.stamp.classification import classify_change
from releaseguard.changes.git import git_change
from releaseguard.changes.patch import patch_change
from releaseguard.stamp.prepare import case_for
from tests.support.analysis import rules_for
from tests.support.in_process import analyzer

BUCKET = '{"Statement": [{"Effect": "Allow", "Principal": "1"}]}\n'
POD = "apiVersion: v1\nkind: Pod\nimage: web:1\n"
# The `1` in each becomes a `2`.
RISKY = {
    "production config": {
        "config/production.yaml": "workers: 1\n",
        "eu/values.yaml.j2": "workers: {{ n + 1 }}\n",
        "shop/db.yml": "production:\n  pool: 1\n",
        "config/environments/production.rb": "config.workers = 1\n",
        "site/settings.py": "WORKERS = 1\n",
        "Web/appsettings.json": '{"Workers": 1}\n',
    },
    "config that production may read": {
        "etc/gateway.toml": "size = 1\n",
        "shop/constants.py": "REQUIRE_MFA = 1\n",
        ".platform.app.yaml": "disk: 1\n",
        "redis.conf": "maxmemory 1gb\n",
        "data/flags.yml": "checkout: 1\n",
        "inventory/hosts": "web1\n",
        "app/AndroidManifest.xml": '<a b="1"/>\n',
        "config/initializers/throttle.rb": "throttle(1)\n",
        "gunicorn.conf.py": "workers = 1\n",
    },
    "a deployment manifest": {
        "a/web.yaml": POD,
        "a/task.json": '{"containerDefinitions": [1]}\n',
        "a/web.service": "1\n",
        "docs/web.yaml": POD,
    },
    "an access policy": {
        **dict.fromkeys(("b/bucket.json", "docs/bucket.json", "examples/bucket.json", "locales/bucket.json"), BUCKET),
        "b/project.yaml": "bindings:\n- role: roles/owner\n  members: [user1]\n",
    },
    "SQL": {
        "c/tidy.sql": "SELECT 1;\n",
        "docs/tidy.sql": "SELECT 1;\n",
        "c/tidy": "delete from a where b = 1;\n",
        "c/job.py": 'run("DELETE FROM a1")\n',
        "c/find.go": "q := `select * from a where b = 1`\n",
        "c/long.py": 'run("""\n  DELETE FROM a\n  WHERE b = 1\n""")\n',
    },
    "dependencies": {
        "d/package.json": '{"dependencies": {"a": "3.1.0"}}\n',
        "d/vcpkg.json": '{"dependencies": ["a1"]}\n',
        "d/deps.edn": '{:deps {a {:mvn/version "1"}}}\n',
        "d/index.html": '<script src="https://a.example/1.js"></script>\n',
        "d/mod.ts": 'import a from "https://a.example/1.ts"\n',
        "vendor/a.example/b/b.go": "package b1\n",
        "d/CMakeLists.txt": "FetchContent_Declare(a GIT_TAG v1)\n",
    },
    "an agent's instructions or settings": {"e/tools.json": '{"mcpServers": 1}\n'},
    "an API contract": dict.fromkeys(("e/v.yaml", "docs/v.yaml"), "openapi: 3.0.0\ninfo: {version: '1'}\n"),
    "licence terms": {
        **dict.fromkeys(("LICENSE", "docs/Licence.md", "COPYING.LESSER", "MIT-LICENSE.txt", "LICENSES/A.txt"), "1\n"),
        "g/package.json": '{"license": "GPL-1.0"}\n',
        "g/a.c": "// SPDX-License-Identifier: GPL-1.0\n",
        "g/README.md": "Licensed under the Apache License, Version 1.0.\n",
    },
}
ORDINARY = {
    "examples/web.yaml": POD,
    "tests/data/rows.sql": "SELECT 1;\n",
    "docs/guide.md": POD + BUCKET,
    "docs/_data/menu.yml": "size: 1\n",
    "docs/conf.py": "DEBUG = 1\n",
    "tests/data/bucket.json": BUCKET,
    "tests/data/LICENSE": "1\n",
    "shop/license.py": "license = 1\n",
    "docs/license-server.md": "1\n",
    "config/dev.yaml": "host: a1\n",
    "config/logging.yaml": "# 1\nlevel: 3\n",
    "data/rivers.json": '{"nile": 1}\n',
    "app/res/values/strings.xml": "<a>1</a>\n",
    "mkdocs.yml": "a: 1\n",
    "jest.config.js": "module.exports = {a: 1}\n",
    "shop/config.py": "def load():\n    return read(1)\n",
    "locales/en.json": '{"admin": "1", "production": "a"}\n',
    "shop/production.py": "units = 1\n",
    "shop/cart.py": 'hint = "Delete from the list 1 item"\n',
    "f/package.json": '{"version": "1"}\n',
}


def case_of(repo, base, head):
    repo.propose(base, head)
    with git_change(repo.path, "main", "HEAD", ()) as change:
        return case_for(change, rules_for(change))


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["clean", "BOM, CRLF"])
def test_risky_territory_is_known_by_content(repo, saved):
    base = {path: saved(text) for files in (*RISKY.values(), ORDINARY) for path, text in files.items()}
    expected = {path: kind for kind, files in RISKY.items() for path in files}
    assert case_of(repo, base, {path: text.replace("1", "2") for path, text in base.items()}).territory == expected
    patch = patch_change(repo.git("diff", "main"), "patch")
    assert case_for(patch, rules_for(patch)).territory == expected


def test_a_licence_header_may_come_and_go_with_its_file(repo):
    header = "// SPDX-License-Identifier: MIT\n"
    case = case_of(repo, {"a.c": header + "int a;\n" * 9}, {"a.c": None, "b.c": header + "char b;\n" * 9})
    assert (len(case.files), case.territory) == (2, {})


def test_ignoring_less_is_risky_only_for_credentials(repo):
    rules = {"a": "build\n", "b": "*.pem\n.env\n", "c": ".env\n*.pem\nbuild\n!.env\n"}
    base = dict.fromkeys((f"{name}/.gitignore" for name in rules), ".env\n*.pem\nbuild\n")
    case = case_of(repo, base, {f"{name}/.gitignore": text for name, text in rules.items()})
    assert list(case.territory) == ["a/.gitignore", "c/.gitignore"]


TEST = "def test_a():\n    assert 1\n"
# What each file holds, and gains.
T0 = {
    "guide/start.md": ("Words.\n", "More.\n"),
    "app/README.md": ("Words.\n", "More.\n"),
    "logo.svg": ("<svg>\n", "<path/>\n"),
    "app/cart_test.py": (TEST, TEST.replace("_a", "_b")),
    "app/CartTest.java": ("@Test void a() {}\n", "@Test void b() {}\n"),
    "app/tests/builders.py": ("a = 1\n", "b = 2\n"),
    "app/cart_test.go": ("package a\n", "func helper() {}\n"),
}
NOT_T0 = {
    "app/prompts/system.md": ("Be discreet.\n", "Or not.\n"),
    "icon.svg": ("<svg>\n", "<script>a()</script>\n"),
    "docs/a.mdx": ("Words.\n", "import a from 'a'\n"),
    "lab/LabTest.java": ("class LabTest {}\n", "class B {}\n"),
    "app/ab_test.py": ("price = 1\n", TEST),
    "app/api/test/route.ts": ("export const GET = 1\n", "export const PUT = 1\n"),
    "app/tests/grading.py": ("mark = 1\n", "mark = 0\n"),
    "tests/test_a.py": (TEST, "pytestmark = pytest.mark.skip\n"),
    "docs/b.md": ("Words.\n", "<script>a()</script>\n"),
    "docs/c.md": ("#!/bin/sh\n", "reboot\n"),
    "a.png": ("\n", "<?php a();\n"),
    "bot/persona.md": ("Be discreet.\n", "Or not.\n"),
    ".helper/rules.md": ("Be discreet.\n", "Or not.\n"),
    "lab/BloodTest.cs": ("void TestSample() {}\n", "int dose;\n"),
    "tests/known_failures.txt": ("a\n", "b\n"),
    "tests/conftest.py": ("import pytest\n", "collect_ignore = ['a']\n"),
}


def test_t0_is_prose_pictures_and_tests_that_only_gain(repo):
    files = T0 | NOT_T0
    base = {path: old for path, (old, _) in files.items()} | {"app/exam.py": "from app.tests.grading import mark\n"}
    base["bot/run.py"] = 'open("persona.md")\n'
    case = case_of(repo, base, {path: old + more for path, (old, more) in files.items()})
    tiers = {file.path: classify_change(replace(case, files=(file,))).tier for file in case.files}
    assert {path for path, tier in tiers.items() if tier.startswith("T0")} == set(T0)


@pytest.mark.parametrize(("line", "gains"), [("assert 2", True), ("check = lambda: 1", False), ('"""', False)])
def test_what_is_put_inside_a_test_must_be_a_check(repo, line, gains):
    case = case_of(repo, {"tests/test_a.py": TEST}, {"tests/test_a.py": TEST.replace(":\n", f":\n    {line}\n")})
    assert classify_change(case).tier.startswith("T0") is gains


def test_what_agents_instructions_bring_in_is_risky(repo):
    files = ("docs/style.md", "docs/other.md", "pdf/scripts/fill.py")
    base = dict.fromkeys(files, "1\n") | {"CLAUDE.md": "Follow @docs/style.md.\n", "pdf/SKILL.md": "Fill forms.\n"}
    assert list(case_of(repo, base, dict.fromkeys(files, "2\n")).territory) == ["docs/style.md", "pdf/scripts/fill.py"]


@pytest.mark.parametrize(
    ("job", "message", "found"), [("pytest", "A\n\n[CI skip]", True), ("$RG_SOURCE", "Skip CI", False)]
)
def test_whether_ci_is_defined_and_skipped(repo, job, message, found):
    repo.propose({".github/workflows/a.yml": job}, {"a.py": "1\n"})
    repo.commit({"a.py": "2\n"}, message)
    with git_change(repo.path, "main", "HEAD", ()) as change:
        case = case_for(change, rules_for(change))
    assert (case.has_ci, case.skips_ci) == (found, found)


def objections(repo, tmp_path, **env):
    analyzer("stamp", "--dry-run", "--base", "main", "--output-json", tmp_path / "b.json", cwd=repo.path, env=env)
    return [each["reason"] for each in json.loads((tmp_path / "b.json").read_text())["objections"]]


def test_a_medium_finding_escalates(repo, tmp_path):
    repo.propose(*({"package.json": f'{{"dependencies": {{"a": "{major}.0.0"}}}}\n'} for major in (1, 2)))
    assert "A person should weigh what the analysis found: `dependency-major` in `package.json`." in objections(
        repo, tmp_path
    )


def test_the_percentile_counts_in_a_new_repository_whose_reports_leave_it_out(repo, tmp_path):
    repo.propose({".releaseguard.yml": "risk_assessment: {enabled: false}\n", "a.py": "a = 1\n"}, {"a.py": "a = 2\n"})
    assert objections(repo, tmp_path) == []
    repo.commit({"b.py": "".join(f"def f{n}(x):\n    if x:\n        return {n}\n" for n in range(150))}, "docs: typo")
    [reason] = objections(repo, tmp_path)
    assert "policy's line is 50" in reason
