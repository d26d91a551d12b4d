"""Vitest and Jest, recorded for real. Both suites are in one repository, and have the same sources and tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agents.evidence.code.javascript_functions import scopes_of
from releaseguard.index.recording.javascript import _functions
from tests.support.command import clean_environment
from tests.support.in_process import analyzer
from tests.support.programs import program
from tests.support.repo import Repo
from tests.support.shop import chosen, edit, select

PRICE = """const RATE = 20;

function limit() {
  return 100;
}
const LIMIT = limit();

function tax(net) {
  return (net * RATE) / 100;
}

class Cart {
  total(prices) {
    return prices.reduce((sum, price) => {
      return sum + price;
    }, 0);
  }
}

const unused = () => {
  return "never";
};
"""
TESTS = {
    "tax": 'test("tax", () => expect(price.tax(100)).toMatchSnapshot());',
    "cart": 'test("cart", () => expect(new price.Cart().total([1, 2])).toBe(3));',
    "files": """test("read", () => expect(fs.readFileSync(__dirname + "/cases/a.txt", "utf8")).toBe("a"));
test("list", () => expect(fs.readdirSync(__dirname + "/cases")).toHaveLength(1));
test("json", () => expect(rates.vat).toBe(20));""",
    "child": 'test("child", () => void child.execFileSync("true"));',
}
IMPORTS = {
    "tax": {"price": "./price.js"},
    "cart": {"price": "./price.js"},
    "files": {"fs": "node:fs", "rates": "./rates.json"},
    "child": {"child": "node:child_process"},
}
RUNNERS = ("vitest", "jest")


def project(runner):
    esm = runner == "vitest"
    load, export = ('import * as {} from "{}";\n', "export ") if esm else ('const {} = require("{}");\n', "")
    default = "export default" if esm else "module.exports ="
    setup = 'setupFiles: ["./setup.js"], globalSetup: "./global.js"'
    header = (
        "Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html"
        if esm
        else "Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing"
    )
    files = {
        "package.json": f'{{"type": "{"module" if esm else "commonjs"}", "scripts": {{"test": "{runner}"}}}}',
        f"{runner}.config.js": f"{default} {{ test: {{ globals: true, {setup} }} }};"
        if esm
        else f'{default} {{ {setup}, cacheDirectory: "<rootDir>/node_modules/.cache" }};',
        "price.js": f"{PRICE}{export or 'module.exports = '}{{ tax, Cart, unused, LIMIT }};\n",
        "setup.js": "globalThis.ready = 1;\n",
        "global.js": f"{default} () => {{\n  process.env.SHOP = 1;\n}};\n",
        "types.d.ts": "export type Price = number;\n",
        "rates.json": '{"vat": 20}',
        "cases/a.txt": "a",
        "__snapshots__/tax.test.js.snap": f"// {header}\n\nexports[`tax 1`] = `20`;\n",
    }
    for name, body in TESTS.items():
        files[f"{name}.test.js"] = "".join(load.format(*pair) for pair in IMPORTS[name].items()) + body + "\n"
    return {f"{runner}/{path}": text for path, text in files.items()}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    vitest, _ = map(program, RUNNERS)
    environment = clean_environment(tmp_path_factory.mktemp("home"))
    repo = Repo.init(tmp_path_factory.mktemp("web shop") / "repo")
    repo.write({".gitignore": "node_modules\n", **project("vitest"), **project("jest")})
    repo.git("add", "-A", env=environment)
    repo.git("commit", "-qm", "shop", env=environment)
    (repo.path / "vitest/node_modules").mkdir()
    (repo.path / "vitest/node_modules/vitest").symlink_to(Path(vitest).resolve().parent)
    for runner, command in (
        ("vitest", ["npm", "test", "--no-update-notifier", "--", "--pool=threads"]),
        ("jest", ["jest", "-i", "--no-watchman"]),
    ):
        done = analyzer("record", "--", *command, cwd=repo.path / runner, env=dict.fromkeys(os.environ) | environment)
        assert (done.returncode, "Recorded 4 test files" in done.stderr) == (0, True), done.stdout + done.stderr
    return repo


@pytest.fixture
def web(recorded, tmp_path):
    ignore = shutil.ignore_patterns(".cache", "hooks")
    return Repo(shutil.copytree(recorded.path, tmp_path / "web", symlinks=True, ignore=ignore))


def selected(repo, runner):
    """The suite's chosen tests by short name, without the one that always runs. None if all must run."""
    plan = select(repo).metadata
    if plan["run_all"]:
        return None
    names = {test.removeprefix(f"{runner}/").removesuffix(".test.js") for test in chosen(plan)}
    assert "child" in names
    return {name for name in names if not name.endswith("child")}


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_edit_selects_the_files_that_ran_or_read_it(web, runner):
    for path, old, new, expected in [
        ("price.js", "net * RATE", "net + RATE", {"tax"}),
        ("price.js", "sum + price", "sum - price", {"cart"}),
        ("price.js", '"never"', '"ever"', {"cart"}),  # One file that loads it, in case it no longer compiles.
        ("price.js", '"never"', 'vi.mock("fs")', {"tax", "cart"}),
        ("price.js", '"never"', "(", {"tax", "cart"}),
        ("price.js", "RATE = 20", "RATE = 21", {"tax"}),
        ("price.js", "= limit()", "= limit() + 1", {"tax", "cart"}),
        ("price.js", "return 100", "return 101", {"tax", "cart"}),
        ("tax.test.js", "100", "200", {"tax"}),
        ("__snapshots__/tax.test.js.snap", "20", "21", {"tax"}),
        ("rates.json", "20", "21", {"files"}),
        ("cases/a.txt", "a", "b", {"files"}),
        ("setup.js", "1", "2", {"tax", "cart", "files"}),
        ("global.js", "1", "2", None),
        ("types.d.ts", "number", "string", None),
        (f"{runner}.config.js", "setup.js", "price.js", None),
    ]:
        edit(web, f"{runner}/{path}", old, new)
        assert selected(web, runner) == expected, (path, new)
        web.write({f"{runner}/{path}": project(runner)[f"{runner}/{path}"]})


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_new_file_selects_those_that_list_its_folder(web, runner):
    web.write({f"{runner}/cases/b.txt": "b"})
    assert f"{runner}/files.test.js" in select(web).metadata["required"]


def test_an_old_map_allows_for_calls_and_tests_added_since(web):
    edit(web, "jest/price.js", "net * RATE", "unused() * RATE")
    web.commit({"jest/new.test.js": 'test("new", () => {});\n'})
    edit(web, "jest/price.js", '"never"', "1")
    assert selected(web, "jest") == {"tax", "new"}


def test_a_new_module_selects_its_importers_or_everything(web):
    web.write({"jest/extra.js": "module.exports = 1;\n"})
    assert selected(web, "jest") is None
    edit(web, "jest/cart.test.js", "test(", 'require("./extra.js");\ntest(')
    assert selected(web, "jest") == {"cart"}


def test_vitest_runs_what_the_vitest_format_lists(web):
    def arguments():
        return analyzer("tests", "--format", "vitest", "--base", "HEAD", cwd=web.path / "vitest").stdout.splitlines()

    assert arguments() == ["--passWithNoTests", "no-test-is-needed"]
    edit(web, "vitest/price.js", "net * RATE", "RATE * net")
    listed = subprocess.check_output(
        ["vitest", "list", "--filesOnly", *arguments()], cwd=web.path / "vitest", text=True
    )
    assert sorted(listed.split()) == ["child.test.js", "tax.test.js"]
    edit(web, "vitest/global.js", "1", "2")
    assert arguments() == ["."]


def test_a_script_that_runs_neither_stores_no_map(repo):
    program("node")
    repo.commit({"a.js": "process.exit(3);\n"})
    done = analyzer("record", "--", "node", "a.js", cwd=repo.path)
    assert (done.returncode, "No Vitest or Jest test file ran" in done.stderr) == (3, True)


def test_a_file_that_failed_was_partly_skipped_or_loaded_a_build_is_not_trusted(repo):
    program("jest")
    load = 'const lib = require("./lib.js");\n'
    repo.commit(
        {
            ".gitignore": "dist\n",
            "package.json": '{"jest": {"transform": {}, "cacheDirectory": "<rootDir>/dist/cache"}}',
            "lib.js": "exports.one = () => {\n  return 1;\n};\n",
            "idle.test.js": load + 'test("a", () => {});',
            "skipped.test.js": load + 'test("a", () => {});\ntest.skip("b", () => lib.one());',
            "failed.test.js": 'test("a", () => expect(1).toBe(2));',
            "built.test.js": 'test("a", () => void require("./dist/lib.js"));',
        }
    )
    repo.write({"dist/lib.js": ""})
    assert analyzer("record", "--", "jest", "-i", "--no-watchman", cwd=repo.path).returncode == 1
    edit(repo, "lib.js", "1", "2")
    assert select(repo).metadata["skippable"] == ["idle.test.js"]


def test_a_wrapper_that_runs_python_and_jest_stores_a_map_of_each(repo):
    program("jest")
    two = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n    def test_b(self): pass\n"
    repo.commit(
        {
            ".gitignore": "__pycache__\n",
            "package.json": '{"jest": {"transform": {}}}',
            "a.test.js": 'test("a", () => {});\n',
            "test_two.py": two,
            "check": f"{sys.executable} -m unittest && jest -i --no-watchman\n",
        }
    )
    assert analyzer("record", "--", "sh", "check", cwd=repo.path).returncode == 0
    edit(repo, "test_two.py", "test_a(self): pass", "test_a(self): 1")
    plan = select(repo).metadata
    assert (chosen(plan), plan["skippable"]) == ({"a"}, ["a.test.js", "test_two.py::T::test_b"])


UNITS = """import { half } from "./half";

interface Size { cm: number }
const INCH = 2.54;
const FOOT = INCH * 12;
export const NAMES = ["cm"];
export const SPARE = 1;
const TITLE = "unnamed";
export { TITLE as default };
const SYSTEMS = { metric: { cm: 1 } };
const CM = SYSTEMS.metric.cm;

export function feet(cm: number) {
  return cm / FOOT;
}

export class Box {
  sides = 6;
  radius(width: number) {
    return half(width);
  }
}
"""


def test_an_edited_definition_selects_the_files_that_ran_a_use_of_it(repo):
    def uses(name, expression):
        return f'import {{ {name} }} from "./index";\ntest("it", () => void {expression});\n'

    repo.commit(
        {
            ".gitignore": "node_modules\n",
            "units.ts": UNITS,
            "half.ts": "export const half = (n: number) => n / 2;\n",
            "twice.ts": "export const twice = (n: number) => n * 2;\n",
            "loud.ts": "export const loud = console.log(1);\n",
            "index.ts": 'export * from "./units";\nexport { NAMES as LABELS } from "./units";\n',
            "a.test.ts": uses("feet", "feet(1)"),
            "box.test.ts": uses("Box, SPARE", "new Box()"),
            "names.test.ts": uses("LABELS", "LABELS"),
            "all.test.ts": 'import * as all from "./index";\ntest("it", () => void Object.keys(all));\n',
        }
    )
    command = program("vitest"), "run", "--globals", "--pool=threads"
    assert analyzer("record", "--", *command, cwd=repo.path).returncode == 0
    everyone = "a all box names"
    for old, new, expected in [
        ("2.54", "2.5", "a"),
        ("cm: number }", "mm: number } // In millimetres.", "a"),
        ('["cm"]', '["mm"]', "all names"),
        ("sides = 6", "sides = 5", "all box"),
        ("feet(cm: number)", "feet(cm = 1)", "a all"),
        ("const INCH", "export const YARD = 1;\nconst INCH", "all"),
        ("export const SPARE = 1;", "", "all box"),
        ("\n\ninterface", '\nimport { twice } from "./twice";\ninterface', "a"),
        ("\n\ninterface", '\nimport { loud } from "./loud";\ninterface', everyone),
        ("\n\ninterface", '\nimport { feet as again } from "./index";\ninterface', everyone),
        ("\n\ninterface", '\nimport { z } from "zod";\ninterface', everyone),
        ("= 2.54", "= measure()", everyone),
        ("= 2.54", "= half", everyone),
        ("sides = 6", "static sides = count()", everyone),
        ("const INCH = 2.54;\nconst FOOT = INCH * 12;", "const FOOT = INCH * 12;\nconst INCH = 2.54;", everyone),
        ('"unnamed"', '"other"', everyone),
        ("interface", "const enum Side { Top }\ninterface", everyone),
        ("{ metric: { cm: 1 } }", "{}", everyone),
        ("interface", "/** @jsx h */\ninterface", everyone),
    ]:
        edit(repo, "units.ts", old, new)
        assert chosen(select(repo).metadata) == {f"{name}.test.ts" for name in expected.split()}, new
        repo.write({"units.ts": UNITS})


def test_a_function_is_idle_even_if_the_source_map_lacks_its_closing_brace():
    module = scopes_of("price.js", PRICE)
    # `limit` ends at the last mapped line of its body. What starts with `tax` has no line in its body.
    was_run = dict(_functions(module, ran=[], idle=[(3, -4), (8, -8)]))
    assert (was_run[3], was_run[8]) == (False, True)
