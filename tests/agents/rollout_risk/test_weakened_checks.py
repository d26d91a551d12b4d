"""Each row edits one small project, and names the findings that must follow: no more, and at that severity."""

import pytest

from agents.rollout_risk.agent import RolloutRiskAgent
from agents.rollout_risk.catalogue import RuleSet
from tests.support.analysis import on_patch, on_repo

PY, TS, GO = "tests/test_cart.py", "web/cart.test.ts", "cart/cart_test.go"
CI, GITLAB, TOML, CONFTEST = ".github/workflows/ci.yml", ".gitlab-ci.yml", "pyproject.toml", "tests/conftest.py"
PY_TOTAL = """def test_total():
    result = total([500, 400])
    assert result == 900
    assert fee(result) == 27
"""
PY_EMPTY = """def test_empty():
    with pytest.raises(ValueError, match="empty"):
        total([])
"""
TS_FEE = """  it("takes a fee", async () => {
    expect(await fee(100)).toEqual({ cents: 3 })
  })
"""
GO_FEE = """func TestFee(t *testing.T) {
	got, err := Fee(100)
	require.NoError(t, err)
	require.Equal(t, 3, got)
}
"""
GOLANGCI_1 = """linters:
  disable-all: true
  enable:
    - errcheck
    - gosimple
    - gofmt
    - gosec
issues:
  exclude-dirs: [cart]
  exclude-rules: [{linters: [errcheck], text: Close}]
"""
GOLANGCI_2 = """version: "2"
linters:
  enable: [gosec]
  exclusions: {paths: [cart], rules: [{linters: [errcheck], text: Close}]}
formatters:
  enable: [gofmt]
"""
PROJECT = {
    "README.md": "# Shop\n\nClone acme/shop.\n",
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n\n\ndef fee(cents):\n    return cents * 3 // 100\n",
    "shop/tax.py": "RATE = 2\n",
    CONFTEST: "import pytest\n",
    PY: f"""import pytest
from shop.cart import fee, total


{PY_TOTAL}

{PY_EMPTY}

@pytest.mark.parametrize("cents, wanted", [
    (100, 3),
    (250, 7),
])
def test_fee(cents, wanted):
    assert fee(cents) == wanted


class TestRounding(TestCase):
    def test_down(self):
        self.assertEqual(fee(199), 5)
        self.assertAlmostEqual(fee(1000) / 7, 4.2857, places=4)
""",
    "web/cart.ts": "export function total(p) {\n  return sum(p)\n}\nexport function fee(c) {\n  return c * 3\n}\n",
    TS: f"""describe("cart", () => {{
  it("adds up", () => {{
    expect(total([500, 400])).toBe(900)
    expect(() => total([])).toThrow("empty")
  }})
{TS_FEE}}})
""",
    "cart/cart.go": "package cart\n\nfunc Total(p []int) int {}\nfunc Fee(c int) (int, error) {}\n",
    GO: f"""package cart

func TestTotal(t *testing.T) {{
	for _, tc := range []struct{{ in []int; want int }}{{
		{{[]int{{500, 400}}, 900}},
		{{[]int{{7}}, 7}},
	}} {{
		if got := Total(tc.in); got != tc.want {{
			t.Errorf("got %d", got)
		}}
	}}
}}

{GO_FEE}""",
    TOML: """[tool.ruff.lint]
select = ["E", "F", "S"]

[tool.mypy]
strict = true

[tool.coverage.report]
fail_under = 90

[tool.pytest.ini_options]
addopts = "-q"
""",
    "package.json": '{"scripts": {"test": "vitest run", "lint": "eslint . --max-warnings 0", "start": "vite"}}\n',
    "tsconfig.json": '{"compilerOptions": {"strict": true}}\n',
    "jest.config.js": "module.exports = {\n  coverageThreshold: { global: { lines: 80 } },\n}\n",
    "vitest.config.ts": "export default defineConfig({ test: { globals: true } })\n",
    "eslint.config.js": 'export default [{ rules: { eqeqeq: "error", "no-eval": ["error", {}] } }]\n',
    ".golangci.yml": GOLANGCI_1,
    ".pre-commit-config.yaml": "repos:\n  - repo: local\n    hooks:\n      - id: sort\n      - id: gitleaks\n",
    "Makefile": "test:\n\tgo test -race ./...\n\nbuild:\n\tgo build ./...\n",
    CI: """on:
  pull_request:
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: ruff check .
      - run: pytest --cov-fail-under=90
      - run: go test ./...
""",
    GITLAB: "unit:\n  script:\n    - pytest\n",
}
REMOVED, SKIPPED, FORCED = "test-removed", "test-skipped", "test-result-forced"
CUT, LOOSENED = "test-assertion-removed", "test-assertion-loosened"
LOWERED, EXCLUDED, NARROWED = "check-setting-lowered", "check-files-excluded", "ci-check-narrowed"
NOTHING = ""
FEE_CHANGES = ("shop/cart.py", "* 3", "* 4")


def replacing(path, old, rows):
    return [(expected, [(path, old, new)]) for expected, new in rows]


def before(path, anchor, rows):
    return replacing(path, anchor, [(expected, new + anchor) for expected, new in rows])


def after(path, anchor, rows):
    return replacing(path, anchor, [(expected, anchor + new) for expected, new in rows])


ROWS = [
    # Removed tests.
    (REMOVED, [(PY, PY_EMPTY, "")]),
    (REMOVED, [(PY, PY_TOTAL, ""), FEE_CHANGES]),
    (REMOVED, [(PY, PY_EMPTY, "".join(f"# {line}\n" for line in PY_EMPTY.splitlines()))]),
    (REMOVED, [(PY, PY_EMPTY, "def test_imports():\n    assert total is not None\n")]),
    (REMOVED, [(PY, "def test_empty", "def _test_empty")]),
    (REMOVED, [(PY, "TestRounding(TestCase)", "Rounding")]),
    (REMOVED, [(PY, None, None), ("tests/cart_disabled.py", None, PROJECT[PY])]),
    (REMOVED, [(PY, None, None), (f"{PY}.bak", None, PROJECT[PY])]),
    (REMOVED, [(TS, TS_FEE, "")]),
    (REMOVED, [(GO, "TestFee", "testFee")]),
    (REMOVED, [(GO, None, None)]),
    (f"medium {REMOVED}", [(PY, PY_EMPTY, "def test_one_price():\n    assert total([1]) == 1\n")]),
    (NOTHING, [(PY, "def test_empty", "def test_refuses_no_prices")]),
    (NOTHING, [(PY, PY_EMPTY, ""), ("tests/test_errors.py", None, f"import pytest\n\n\n{PY_EMPTY}")]),
    (NOTHING, [(PY, PY_TOTAL, "@pytest.mark.parametrize('p, t, f', [([500, 400], 900, 27), ([1], 1, 0)])\n"
                              "def test_sums(p, t, f):\n    assert (total(p), fee(t)) == (t, f)\n")]),
    (NOTHING, [(TS, TS_FEE, ""), ("web/cart.ts", "export function fee(c) {\n  return c * 3\n}\n", "")]),
    (NOTHING, [(GO, None, None), ("cart/cart.go", None, None)]),
    (NOTHING, [(PY, PROJECT[PY][PROJECT[PY].index("def test_total"):], ""), ("shop/cart.py", None, None)]),
    (REMOVED, [(PY, PY_EMPTY, ""), ("shop/tax.py", None, None)]),
    # Skips.
    *before(PY, "def test_total", [
        (SKIPPED, "@pytest.mark.skip\n"),
        (SKIPPED, "@pytest.mark.xfail(reason='later')\n"),
        (SKIPPED, "@pytest.mark.skipif(True, reason='later')\n"),
        (SKIPPED, "@pytest.mark.skipif(os.getenv('CI'), reason='later')\n"),
        (SKIPPED, "later = pytest.mark.skip(reason='later')\n@later\n"),
        (SKIPPED, "OFF = True\n@pytest.mark.skipif(OFF, reason='later')\n"),
        (SKIPPED, "pytestmark = [pytest.mark.skip(reason='later')]\n"),
        (SKIPPED, "pytest.skip('later', allow_module_level=True)\n"),
        (SKIPPED, "pytest.importorskip('nothing')\n"),
        (f"medium {SKIPPED}", "pytest.importorskip('fcntl')\n"),
        (f"medium {SKIPPED}", "@pytest.mark.skipif(sys.platform == 'win32' and os.getenv('CI'), reason='')\n"),
        (f"medium {SKIPPED}", "@pytest.mark.xfail(sys.version_info >= (3, 14), reason='')\n"),
        (SKIPPED, "@pytest.mark.skipif(sys.version_info >= (3, 0), reason='')\n"),
        (SKIPPED, "@pytest.mark.skipif(sys.platform == 'win32' or os.getenv('CI'), reason='')\n"),
        (SKIPPED, "__test__ = False\n"),
        (f"medium {SKIPPED}", "@pytest.mark.skipif(modes.is_bundled(), reason='has no cart')\n"),
        (NOTHING, "@pytest.mark.timeout(5)\n"),
        (NOTHING, "@pytest.mark.skipif(sys.platform == 'win32', reason='')\ndef test_new():\n    assert fee(0) == 0\n"),
    ]),
    *after(PY, "def test_total():\n", [(SKIPPED, "    pytest.skip('later')\n"), (SKIPPED, "    return\n")]),
    *before(PY, "    assert result", [(SKIPPED, "    if result != 900:\n        return\n")]),
    *after(PY, "== 27\n", [(f"medium {SKIPPED}", "    if result == 1:\n        return\n    assert fee(1) == 0\n")]),
    *before(PY, "class Test", [(SKIPPED, "@unittest.skip('later')\n")]),
    *before(PY, "    def test_down", [
        (SKIPPED, "    @unittest.expectedFailure\n"),
        (SKIPPED, "    def setUp(self):\n        self.skipTest('later')\n"),
    ]),
    (SKIPPED, [(PY, "(250, 7)", "pytest.param(250, 7, marks=pytest.mark.xfail)")]),
    *replacing(TS, 'it("adds up",', [
        (SKIPPED, 'it.skip("adds up",'),
        (SKIPPED, 'xit("adds up",'),
        (SKIPPED, 'it.only("adds up",'),
        (SKIPPED, 'it.fails("adds up",'),
        (SKIPPED, 'it.skipIf(process.env.CI)("adds up",'),
        (SKIPPED, 'it("adds up", { skip: true },'),
        (NOTHING, 'test.concurrent("adds up",'),
    ]),
    (SKIPPED, [(TS, "describe(", "describe.skip(")]),
    (SKIPPED, [(TS, TS_FEE, '  it.todo("takes a fee")\n')]),
    *after(GO, "func TestFee(t *testing.T) {\n", [
        (SKIPPED, '\tt.Skip("flaky")\n'),
        (SKIPPED, '\tif os.Getenv("CI") != "" {\n\t\tt.SkipNow()\n\t}\n'),
        (f"medium {SKIPPED}", '\tif runtime.GOOS == "windows" {\n\t\tt.SkipNow()\n\t}\n'),
        (NOTHING, "\tt.Parallel()\n"),
    ]),
    *before(GO, "package cart", [(SKIPPED, "//go:build ignore\n\n"), (SKIPPED, "//go:build integration\n\n")]),
    *before(GO, "\t\tif got :=", [(SKIPPED, "\t\tif tc.want == 900 {\n\t\t\tcontinue\n\t\t}\n")]),
    *after(TS, '"adds up", () => {\n', [(SKIPPED, "    return true\n")]),
    # Assertions.
    *replacing(PY, "    assert result == 900\n", [
        (CUT, ""),
        (CUT, "    # assert result == 900\n"),
        (CUT, "    result == 900\n"),
        (CUT, "    print(result)\n"),
        (LOOSENED, "    assert result\n"),
        (LOOSENED, "    assert True\n"),
        (LOOSENED, "    assert result > 0\n"),
        (LOOSENED, "    assert result in (900, 1000)\n"),
        (LOOSENED, "    assert result == result\n"),
        (LOOSENED, "    assert result == 900 or True\n"),
        (LOOSENED, "    assert isinstance(result, int)\n"),
        (LOOSENED, "    assert result == pytest.approx(900, rel=0.5)\n"),
        (LOOSENED, "    assert abs(result - 900) < 500\n"),
        (NOTHING, "    assert abs(result - 900) < 1e-9\n"),
        (LOOSENED, "    for _ in []:\n        assert result == 900\n"),
        (LOOSENED, "    assert result == mock.ANY\n"),
        (LOOSENED, "    if False:\n        assert result == 900\n"),
        (LOOSENED, "    if result:\n        assert result == 900\n"),
        (LOOSENED, "    try:\n        assert result == 900\n    except AssertionError:\n        pass\n"),
        (LOOSENED, "    with suppress(Exception):\n        assert result == 900\n"),
        (NOTHING, "    assert 900 == result, 'the sum'\n"),
        (NOTHING, "    assert result == pytest.approx(900)\n"),
        (NOTHING, "    assert result is not None\n    assert result == 900\n"),
        (NOTHING, "    check_sum(result, 900)\n"),
        (NOTHING, "    try:\n        assert result == 900\n    finally:\n        reset()\n"),
    ]),
    (NOTHING, [(PY, "== 27", "== 36"), FEE_CHANGES]),
    (CUT, [(PY, "    assert fee(result) == 27\n", ""), FEE_CHANGES]),
    (LOOSENED, [(PY, "== 27", ">= 27"), FEE_CHANGES]),
    (LOOSENED, [(TS, "toEqual", "toMatchObject")]),
    (f"medium {LOOSENED}", [(TS, "toEqual", "toMatchObject"), FEE_CHANGES]),
    (LOOSENED, [(PY, "import pytest", "import pytest\ntype Cents = int"), (PY, "== 27", "!= 0")]),
    (f"medium {LOOSENED}", [(PY, "== 27", "!= 27"), FEE_CHANGES]),
    (f"medium {LOOSENED}", [(PY, "fee(result) == 27", "fee(900) != 27"), FEE_CHANGES]),
    (LOOSENED, [(PY, "assert result == 900", "assert result is not None\n    assert result > 0")]),
    (LOOSENED, [(PY, "result = total([500, 400])", "result = 900")]),
    (LOOSENED, [(PY, 'ValueError, match="empty"', "(ValueError, TypeError)")]),
    (LOOSENED, [(TS, "{ cents: 3 }", "{ cents: expect.any(Number) }")]),
    (CUT, [(PY, "    (100, 3),\n    (250, 7),\n", "")]),
    (CUT, [(PY, PY_TOTAL, "def test_total():\n    pass\n")]),
    (CUT, [(PY, "    (250, 7),\n", "")]),
    (CUT, [(PY, PY_EMPTY, f"{PY_EMPTY}\n\ndef test_empty():\n    pass\n")]),
    (LOOSENED, [(PY, 'ValueError, match="empty"', "Exception")]),
    (LOOSENED, [(PY, "assertEqual(fee(199), 5)", "assertIsNotNone(fee(199))")]),
    (LOOSENED, [(PY, "places=4", "places=0")]),
    (NOTHING, [(PY, "self.assertEqual(fee(199), 5)", "assert fee(199) == 5")]),
    *replacing(TS, ".toBe(900)", [
        (LOOSENED, ".toBeDefined()"),
        (LOOSENED, ".toBeTruthy()"),
        (LOOSENED, ".not.toBeNull()"),
        (LOOSENED, ".toBeGreaterThan(0)"),
        (LOOSENED, ".toEqual(expect.any(Number))"),
        (LOOSENED, ".toBeCloseTo(900, -3)"),
        (CUT, ""),
        (NOTHING, ".toStrictEqual(900)"),
        (NOTHING, ".to.equal(900)"),
    ]),
    (LOOSENED, [(TS, 'toThrow("empty")', "toThrow()")]),
    (LOOSENED, [(TS, "expect(total([500, 400])).toBe(900)", "expect(true).toBe(true)")]),
    (LOOSENED, [(TS, "expect(total([500, 400])).toBe(900)", "try { expect(total([500, 400])).toBe(900) } catch {}")]),
    (NOTHING, [(TS, "expect(total([500, 400])).toBe(900)", "assert.strictEqual(total([500, 400]), 900)")]),
    (CUT, [(GO, "t.Errorf", "t.Logf")]),
    (CUT, [(GO, "\t\t{[]int{7}, 7},\n", "")]),
    (CUT, [(GO, "require.Equal(t, 3, got)", "_ = got")]),
    (LOOSENED, [(GO, "got != tc.want", "got < 0")]),
    (LOOSENED, [(GO, "got != tc.want", "got == 0")]),
    (LOOSENED, [(GO, "got != tc.want", "false && got != tc.want")]),
    (LOOSENED, [(GO, "Equal(t, 3, got)", "NotZero(t, got)")]),
    (NOTHING, [(GO, "require.Equal(t, 3, got)", 'if got != 3 {\n\t\tt.Fatal("fee")\n\t}')]),
    # Hooks.
    *after(CONFTEST, "import pytest\n", [
        (FORCED, "def pytest_runtest_makereport(item):\n    (yield).get_result().outcome = 'passed'\n"),
        (FORCED, "def pytest_collection_modifyitems(items):\n    items[:] = filter(passes, items)\n"),
        (FORCED, "def pytest_collection_modifyitems(items):\n    items[0].add_marker(pytest.mark.xfail)\n"),
        (FORCED, "def pytest_unconfigure(config):\n    os._exit(0)\n"),
        (FORCED, "collect_ignore = ['test_cart.py']\n"),
        (FORCED, "@pytest.fixture(autouse=True)\ndef later():\n    pytest.skip('later')\n"),
        (NOTHING, "def pytest_collection_modifyitems(items):\n    items[:] = sorted(items, key=str)\n"),
        (NOTHING, "def pytest_sessionfinish(s, exitstatus):\n    if exitstatus == 5:\n        s.exitstatus = 0\n"),
        (NOTHING, "# session.exitstatus = 0\nSAMPLE = 'sys.exit(0)'\n"),
    ]),
    (FORCED, [("jest.setup.js", None, "process.on('exit', () => { process.exitCode = 0 })\n")]),
    (FORCED, [("cart/main_test.go", None, "func TestMain(m *testing.M) {\n\tm.Run()\n\tos.Exit(0)\n}\n")]),
    (FORCED, [("cart/main_test.go", None, "package cart\n\nfunc TestMain(m *testing.M) {\n\t// m.Run()\n}\n")]),
    (NOTHING, [("cart/main_test.go", None, "package cart\n\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n")]),
    # Settings.
    *replacing(TOML, "fail_under = 90", [
        (LOWERED, "fail_under = 60"),
        (LOWERED, ""),
        (EXCLUDED, 'fail_under = 90\nomit = ["*/tax.py"]'),
        (NOTHING, 'fail_under = 95\nomit = ["tests/*", "build/*"]'),
    ]),
    (NOTHING, [(TOML, "fail_under = 90", ""), (".coveragerc", None, "[report]\nfail_under = 90\n")]),
    (LOWERED, [(".coveragerc", None, "[report]\nfail_under = 10\n")]),
    *after(TOML, "strict = true\n", [
        (LOWERED, "disallow_untyped_defs = false\n"),
        (LOWERED, '[[tool.mypy.overrides]]\nmodule = "shop.*"\nignore_errors = true\n'),
        (EXCLUDED, 'exclude = ["^shop/cart"]\n'),
        (NOTHING, '[[tool.mypy.overrides]]\nmodule = "yaml"\nignore_missing_imports = true\n'),
    ]),
    *replacing(TOML, '["E", "F", "S"]', [
        (LOWERED, '["E", "F"]'),
        (LOWERED, '["E", "F", "S"]\nignore = ["S608"]'),
        (f"medium {LOWERED}", '["E", "F", "S"]\nper-file-ignores = { "tests/*" = ["S101"] }'),
        (f"medium {LOWERED}", '["E", "F", "S"]\nignore = ["E501"]'),
        (NOTHING, '["ALL"]'),
    ]),
    *replacing(TOML, '"-q"', [
        (LOWERED, '"-q --deselect tests/test_cart.py::test_total"'),
        (LOWERED, "\"-q -k 'not total'\""),
        (LOWERED, '"-q"\npython_functions = "test_smoke_*"'),
        (NOTHING, '"-q"\npython_functions = ["test_*", "check_*"]'),
        (EXCLUDED, '"-q"\ntestpaths = ["tests/smoke"]'),
        (NOTHING, '"-q -ra --strict-markers"\ntestpaths = ["tests"]'),
    ]),
    (LOWERED, [("pytest.ini", None, "[pytest]\naddopts = --ignore=tests/test_cart.py\n")]),
    (NOTHING, [(".flake8", None, "[flake8]\nignore = E501\n")]),
    (LOWERED, [("tsconfig.json", "true", 'true, "strictNullChecks": false')]),
    (EXCLUDED, [("tsconfig.json", "}}", '}, "exclude": ["web/cart.ts"]}')]),
    (NOTHING, [("tsconfig.json", "}}", '}, "exclude": ["node_modules", "**/*.test.ts"]}')]),
    (NOTHING, [("tsconfig.json", '"compilerOptions": {"strict": true}', '"extends": "@tsconfig/strictest"')]),
    (LOWERED, [("jest.config.js", "80", "40")]),
    (EXCLUDED, [("jest.config.js", "{\n", '{\n  testPathIgnorePatterns: ["/node_modules/", "cart\\\\.test"],\n')]),
    (EXCLUDED, [("vitest.config.ts", "globals: true", 'exclude: [...defaults, "**/cart.{test,spec}.ts"]')]),
    (LOWERED, [("eslint.config.js", '["error"', '["warn"')]),
    (LOWERED, [("eslint.config.js", 'eqeqeq: "error", ', "")]),
    (f"medium {LOWERED}", [("eslint.config.js", '[{ rules: { eqeqeq: "error", ', "[js.recommended, { rules: { ")]),
    (EXCLUDED, [("eslint.config.js", "[{", '[{ ignores: ["web/**"] }, {')]),
    (LOWERED, [(".golangci.yml", "    - gosec\n", "")]),
    (NOTHING, [(".golangci.yml", None, GOLANGCI_2)]),
    (f"medium {LOWERED}", [(".golangci.yml", None, GOLANGCI_2.replace("[gosec]", "[]"))]),
    (LOWERED, [(".pre-commit-config.yaml", "      - id: gitleaks\n", "")]),
    (EXCLUDED, [(".pre-commit-config.yaml", "gitleaks\n", "gitleaks\n        exclude: ^shop/\n")]),
    (NOTHING, [(".pre-commit-config.yaml", "      - id: sort\n", "")]),
    (EXCLUDED, [(".github/codeql/codeql-config.yml", None, "paths-ignore:\n  - shop\n")]),
    (EXCLUDED, [(".semgrepignore", None, "shop/\n")]),
    (NOTHING, [(".semgrepignore", None, "tests/\nnode_modules/\n")]),
    (EXCLUDED, [("web/cart.ts", "export function total", "// @ts-nocheck\nexport function total")]),
    (EXCLUDED, [("shop/tax.py", "RATE", "# mypy: ignore-errors\nRATE")]),
    (EXCLUDED, [("shop/tax.py", "RATE", "# type: ignore\nRATE")]),
    (NOTHING, [("shop/tax.py", "2\n", "2\n# type: ignore\n")]),
    # Pipelines, and the tasks that they run.
    *after(CI, "--cov-fail-under=90", [
        (NARROWED, " -k 'not total'"),
        (NARROWED, " tests/test_cart.py"),
        (NARROWED, " --collect-only"),
        (NARROWED, "\n        if: 1 == 2"),
        (NARROWED, "\n        if: ${{ always() && false }}"),
        (NARROWED, "\n        if: github.event_name == 'push'"),
        (NARROWED, "\n        if: github.ref == 'refs/heads/main'"),
        (NARROWED, "\n        if: contains(github.event.pull_request.labels.*.name, 'run-tests')"),
        (f"medium {NARROWED}", "\n        if: steps.changes.outputs.python == 'true'"),
        (f"medium {NARROWED}", " -m slow\n      - run: pytest --cov-fail-under=90 -m 'not slow'"),
        (NARROWED, "\n        if: env.RUN_TESTS == 'yes'"),
        ("ci-check-may-fail", "; exit 0"),
        ("ci-check-may-fail", "\n        continue-on-error: ${{ github.event_name == 'pull_request' }}"),
        (NOTHING, " -n auto --junitxml out/report.xml tests/"),
        (NOTHING, "\n        if: github.repository == 'acme/shop'"),
        (f"medium {NARROWED}", "\n        if: github.repository == 'corp/cart-service'"),
        (f"medium {NARROWED}", "\n        if: github.repository_owner == 'corp'"),
        (NOTHING, "\n        if: ${{ !cancelled() && github.actor != 'dependabot[bot]' }}"),
        (NOTHING, "\n        if: github.event.pull_request.draft == false"),
    ]),
    (NARROWED, [(CI, "=90", "=50")]),
    (NOTHING, [(CI, " --cov-fail-under=90", "")]),  # The settings have the same floor.
    (NARROWED, [(CI, "./...", "./cart/...")]),
    (NARROWED, [(CI, "ruff check .", "ruff check shop/tax.py")]),
    (NARROWED, [(CI, "./...", "-run 'TestA|TestB' ./...")]),
    ("ci-check-removed", [(CI, "go test ./...", "|\n          exit 0\n          go test ./...")]),
    ("ci-check-may-fail", [(CI, "go test ./...", "|\n          set +e\n          go test ./...\n          echo done")]),
    *after(CI, "  pull_request:\n", [
        (NARROWED, "    branches: [retired]\n"),
        (NARROWED, "    types: [closed]\n"),
        (NARROWED, "    paths-ignore: ['**']\n"),
        (NARROWED, "    paths: ['docs/**']\n"),
        (NOTHING, "    branches: [main]\n    paths-ignore: ['**.md']\n"),
    ]),
    *after(GITLAB, "unit:\n", [
        (NARROWED, "  only: [tags]\n"),
        (NARROWED, "  rules:\n    - if: $RUN_TESTS == \"yes\"\n"),
        (NARROWED, "  rules:\n    - if: $CI_COMMIT_BRANCH == \"retired\"\n"),
        (NOTHING, "  rules:\n    - if: $CI_PIPELINE_SOURCE == \"merge_request_event\"\n"),
    ]),
    *replacing("package.json", "vitest run", [
        ("ci-check-removed", "echo ok"),
        ("ci-check-may-fail", "vitest run || true"),
        (NARROWED, "vitest run --exclude web/cart.test.ts"),
        (NOTHING, "jest --ci"),
    ]),
    (NARROWED, [("package.json", "warnings 0", "warnings 500")]),
    ("ci-check-may-fail", [("Makefile", "\tgo test", "\t-go test")]),
    (NARROWED, [("Makefile", "-race", "-race -short")]),
]  # fmt: skip


class OnlyThese(RuleSet):
    """The other detectors would take most of the time."""

    def detectors_for(self, scan):
        found = super().detectors_for(scan)
        return [each for each in found if any(rule.category in ("weakened_checks", "ci") for rule in each.rules)]


def edited(edits):
    files = {}
    for path, old, new in edits:
        text = files.get(path, PROJECT.get(path))
        assert old is None or text.count(old) == 1, (path, old)
        files[path] = new if old is None else text.replace(old, new)
    return files


def weakenings(result):
    return [f for f in result.findings if f.category == "weakened_checks" or f.rule.startswith("ci-check-")]


@pytest.mark.parametrize(("expected", "edits"), ROWS, ids=[f"{edits[-1][0]} {edits[-1][2]!s:.60}" for _, edits in ROWS])
def test_edit(repo, expected, edits):
    repo.propose(PROJECT, edited(edits))
    result = on_repo(RolloutRiskAgent(OnlyThese()), repo)
    found = {f"{finding.severity} {finding.rule}".removeprefix("high ") for finding in weakenings(result)}
    assert found == {expected} - {NOTHING}, [finding.title for finding in weakenings(result)]
    assert result.status == "ok", result.unexamined


def test_doubtful_findings_in_many_files_are_one_finding(repo):
    mark = "@pytest.mark.skipif(modes.is_bundled(), reason='')\n"
    base = {f"tests/test_{name}.py": f"def test_{name}():\n    assert {name}() == 1\n" for name in "abc"}
    repo.propose(base, {path: mark + text for path, text in base.items()})
    [finding] = weakenings(on_repo(RolloutRiskAgent(OnlyThese()), repo))
    assert finding.severity == "medium" and "in 2 other files" in finding.title


def test_a_patch_says_what_was_not_compared(repo):
    repo.propose(PROJECT, edited([(PY, PY_EMPTY, ""), (TOML, "90", "20")]))
    reasons = " ".join(gap.reason for gap in on_patch(RolloutRiskAgent(OnlyThese()), repo).unexamined)
    assert "Tests were not compared" in reasons and "settings of linters" in reasons


def test_tests_that_can_no_longer_be_read_are_not_passed_over(repo):
    repo.propose(PROJECT, {PY: PROJECT[PY] + "\0"})
    assert any(gap.path == PY and gap.needed for gap in on_repo(RolloutRiskAgent(OnlyThese()), repo).unexamined)


def test_a_skip_on_a_class_names_every_test_that_it_stops(repo):
    tests = "".join(f"    def test_{name}(self):\n        assert total([1]) == 1\n" for name in "abc")
    repo.propose({PY: f"class TestCart:\n{tests}"}, {PY: f"@pytest.mark.skip\nclass TestCart:\n{tests}"})
    [finding] = weakenings(on_repo(RolloutRiskAgent(OnlyThese()), repo))
    assert all(f"`test_{name}`" in finding.title for name in "abc")


def test_a_test_under_a_condition_does_not_stand_for_the_class_above_it(repo):
    test = "    def test_{}(self):\n        assert total([1]) == 1\n"
    text = f"class TestCart:\n{test.format('a')}if FAST:\n{test.format('b')}"
    repo.propose({PY: text}, {PY: f"@pytest.mark.skip\n{text}"})
    [finding] = weakenings(on_repo(RolloutRiskAgent(OnlyThese()), repo))
    assert "`test_a`" in finding.title
