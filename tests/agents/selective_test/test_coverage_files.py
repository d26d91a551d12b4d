import os
import subprocess

import pytest

from tests.support.command import assert_input_error
from tests.support.in_process import analyzer
from tests.support.shop import PYTEST, SHOP, chosen, edit, select

CALC = "package calc\n\nvar Base = 1\n\nfunc Add() int {\n\treturn 1\n}\n\nfunc Sub() int {\n\treturn 2\n}\n"
LCOV = "".join(
    f"TN:calc::{test}\nSF:/ci/build/calc/calc.go\nFN:5,Add\nFN:9,Sub\nDA:6,{add}\nDA:10,{sub}\nend_of_record\n"
    for test, add, sub in (("TestAdd", 3, 0), ("TestSub", 0, 1))
)


@pytest.fixture
def lcov(repo, tmp_path):
    repo.commit({"go.mod": "module m\n", "calc/calc.go": CALC, "calc/calc_test.go": "package calc\n"})
    (tmp_path / "cover.lcov").write_text(LCOV)
    return tmp_path / "cover.lcov"


def test_lcov_hit_counts_choose_the_go_test(repo, lcov):
    edit(repo, "calc/calc.go", "return 2", "return 3")
    plan = select(repo, lcov).metadata
    assert (plan["analysis_level"], plan["confidence"], plan["skippable"]) == ("L2", 0.75, ["calc::TestAdd"])
    done = analyzer("tests", "--format", "go", cwd=repo.path, env={"COVERAGE_ARTIFACT_PATH": str(lcov)})
    assert done.stdout == "-run=^(TestSub)$\n./calc\n"


def test_go_tests_named_without_a_package_run_in_every_package(repo, lcov):
    lcov.write_text(LCOV.replace("calc::", ""))
    edit(repo, "calc/calc.go", "return 2", "return 3")
    done = analyzer("tests", "--format", "go", cwd=repo.path, env={"COVERAGE_ARTIFACT_PATH": str(lcov)})
    assert done.stdout == "-run=^(TestSub)$\n./...\n"


def test_a_missing_file_is_no_map(repo, tmp_path):
    repo.commit({"a.py": ""})
    repo.write({"a.py": "x = 1\n"})
    result = select(repo, tmp_path / "absent.lcov")
    assert result.findings == () and "no coverage file" in result.metadata["reason"]


def test_a_line_outside_every_function_is_not_bounded(repo, lcov):
    lcov.write_text(LCOV.replace("calc::", ""))
    edit(repo, "calc/calc.go", "Base = 1", "Base = 2")
    assert "no measured function" in select(repo, lcov).metadata["reason"]


def test_a_line_added_above_an_else_selects_all_who_ran_the_function(repo, lcov):
    repo.commit({"a.c": "void f() {\n  if (a) {\n    if (b) {\n      x();\n    }\n  } else {\n  }\n}\n"})
    ran = {"both": (2, 3, 4, 5), "first": (2, 3), "neither": (2, 6)}
    records = {name: "".join(f"DA:{line},1\n" for line in lines) for name, lines in ran.items()}
    lcov.write_text("".join(f"TN:{name}\nSF:a.c\nFN:1,8,f\n{text}end_of_record\n" for name, text in records.items()))
    edit(repo, "a.c", "  } else", "    y();\n  } else")
    assert chosen(select(repo, lcov).metadata) == set(ran)


def test_an_indexed_file_stays_with_its_commit(repo, lcov):
    assert analyzer("index", cwd=repo.path, env={"COVERAGE_ARTIFACT_PATH": str(lcov)}).returncode == 0
    repo.commit({"calc/calc.go": "// A.\n// B.\n// C.\n// D.\n" + CALC})
    edit(repo, "calc/calc.go", "return 1", "return 3")
    assert chosen(select(repo).metadata) == chosen(select(repo, lcov).metadata) == {"TestAdd"}


@pytest.mark.parametrize("text", ["", "hello\n", LCOV[:-20], LCOV.replace("calc.go", "other.go"), '{"files": 1}'])
def test_an_unreadable_file_is_a_finding(repo, lcov, text):
    lcov.write_text(text)
    edit(repo, "calc/calc.go", "return 2", "return 3")
    result = select(repo, lcov)
    assert [finding.category for finding in result.findings] == ["unstable_test_plan"] and result.metadata["run_all"]


def test_coverage_without_test_names_is_no_map(repo, lcov):
    lcov.write_text(LCOV.replace("calc::TestAdd", "").replace("calc::TestSub", ""))
    edit(repo, "calc/calc.go", "return 2", "return 3")
    result = select(repo, lcov)
    assert (result.findings, result.metadata["analysis_level"]) == ((), "L1")


def test_an_unknown_format_is_named(repo, lcov):
    assert_input_error(analyzer("tests", cwd=repo.path, env={"COVERAGE_FORMAT": "xml"}), "COVERAGE_FORMAT")


def test_coverage_py_contexts_bound_function_bodies_and_nothing_else(repo):
    repo.commit(SHOP)
    options = ["--disable-plugin-autoload", "-p", "pytest_cov", "--cov=shop", "--cov-context=test", "--cov-report="]
    subprocess.run([*PYTEST, *options], cwd=repo.path, env=os.environ, check=True, capture_output=True)
    edit(repo, "shop/price.py", "amount - discount", "amount")
    why = select(repo, repo.path / ".coverage").metadata["why"]
    assert [choice["tests"] for choice in why if choice["chain"]] == [["tests/test_price.py::test_small"]]
    # A test that ran no measured line is absent from the file, like one that did not run at all.
    unseen = {test.rpartition("::")[2] for choice in why if choice["note"] for test in choice["tests"]}
    assert "test_vat_again" in unseen and unseen.isdisjoint(("test_large", "test_sku", "test_vat_first"))
    for path, old in (
        ("shop/price.py", "100"),
        ("shop/tax.py", '"vat"'),
        ("shop/cart.py", "size + 1"),
        ("shop/store.py", "'up'"),
    ):
        repo.git("checkout", ".")
        edit(repo, path, old, "0")
        assert select(repo, repo.path / ".coverage").metadata["run_all"], path
