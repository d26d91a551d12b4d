"""What a recording of `go test` selects. The module is recorded once, and each case edits a copy."""

import shutil

import pytest

from tests.support.command import analyzer, clean_environment
from tests.support.go import go_environment
from tests.support.in_process import analyzer as in_process
from tests.support.repo import Repo
from tests.support.shop import chosen, edit, select

TAX, TESTS = "tax/tax.go", "shop_test.go"
SHOP = {
    "go.mod": "module example.com/shop\n\ngo 1.21\n",
    "prices.csv": "10",
    "unread.csv": "10",
    "testdata/order.json": "{}",
    "tax/note.txt": "note",
    TAX: """package tax

import _ "embed"

//go:embed note.txt
var Note string

const rate = 5
const Doubled = rate * 2

type Zone struct{ Code int }
type Address struct{ Zone Zone }

var limit = initial()

func initial() int { return 3 }

func Of(n int) int {
	if n < 0 {
		if n < -limit {
			return -1
		}
	} else {
		n++
	}
	if n == 0 {
		return 0
	}
	return n / rate
}

func Home() any {
	return Address{}
}

func Unused() int {
	return 1
}
""",
    TESTS: """package shop

import (
	"os"
	"os/exec"
	"testing"

	"example.com/shop/tax"
)

func home() any { return tax.Home() }

func TestSale(t *testing.T)    { tax.Of(10) }
func TestRefund(t *testing.T)  { tax.Of(-1) }
func TestReturn(t *testing.T)  { tax.Of(-9) }
func TestDoubled(t *testing.T) { t.Log(tax.Doubled) }
func TestHome(t *testing.T)    { home() }
func TestPrices(t *testing.T)  { os.ReadFile("prices" + ".csv") }
func TestAChild(t *testing.T)  { exec.Command(os.Args[0], "-test.list=^$").Run() }
""",
}
ALL = "Sale Refund Return Doubled Home Prices"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    environment = clean_environment(tmp_path_factory.mktemp("home"))
    repo = Repo.init(tmp_path_factory.mktemp("go") / "repo")
    repo.write(SHOP)
    repo.git("add", "-A", env=environment)
    repo.git("commit", "-qm", "shop", env=environment)
    done = analyzer("record", "--", "go", "test", "./...", cwd=repo.path, env=environment | go_environment())
    assert done.returncode == 0, done.stderr
    return repo


@pytest.fixture
def module(recorded, tmp_path):
    return Repo(shutil.copytree(recorded.path, tmp_path / "shop"))


def names(repo):
    """The chosen tests, apart from the one that always runs because it starts a process."""
    tests = chosen(select(repo).metadata)
    assert "TestAChild" in tests
    return {test.removeprefix("Test") for test in tests - {"TestAChild"}}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (TAX, "return -1", "return -2", "Return"),
        (TAX, "\t} else {", "\t\tn--\n\t} else {", "Refund Return"),
        (TAX, "n / rate", "n / rate + 1", "Sale Refund"),
        (TAX, "return 1\n", "return 2\n", ""),
        (TAX, "func Of", "// Of is the tax.\nfunc Of", ""),
        (TAX, "rate = 5", "rate = 6", "Sale Refund Doubled"),
        (TAX, "Code int", "Code string", "Home"),
        (TAX, "func Home", 'func (Zone) String() string { return "" }\n\nfunc Home', "Home"),
        (TAX, "Of(n int) int", "Of(n int) (tax int)", "Sale Refund Return"),
        (TAX, 'import _ "embed"', 'import _ "embed"\nimport "fmt"', ""),
        (TAX, 'import _ "embed"', 'import _ "embed"\nimport _ "image/png"', ALL),
        (TAX, "func Home", "func init() { limit = 1 }\n\nfunc Home", ALL),
        (TAX, "= initial()", "= initial() + 1", ALL),
        (TAX, "return 3", "return 4", ALL),
        (TAX, "package tax", "//go:build linux\n\npackage tax", ALL),
        (TAX, "func Home() any {", "func Home() any {{", ALL),
        (TESTS, "tax.Of(10)", "tax.Of(11)", "Sale"),
        (TESTS, "return tax.Home()", "return nil", "Home"),
        (TESTS, "TestSale", "TestSold", "Sold"),
        (TESTS, "func home", "func TestMain(m *testing.M) { m.Run() }\nfunc home", ALL),
        ("tax/note.txt", "note", "other", ALL),
        ("testdata/order.json", "{}", "[]", ALL),
        ("prices.csv", "10", "11", ALL),
    ],
)
def test_an_edit_selects(module, path, old, new, expected):
    edit(module, path, old, new)
    assert names(module) == set(expected.split())


CHECKS = """package {}

import "testing"
{}
func TestA(t *testing.T) {{}}
func TestZ(t *testing.T) {{ {} }}
"""
UNCOUNTED = {
    "go.mod": "module shop\n\ngo 1.21\n",
    "rates.csv": "1",
    "driver/driver.go": "package driver\n",
    "api_windows.go": 'package api\n\nimport _ "image/gif"\n',
    "api.go": """package api

import _ "image/gif"
import _ "shop/driver"

type Request struct{ N int `v:"required"` }
type Query struct{ N int `v:"positive"` }
type service struct{}

var first = next()
var second = next()

func next() int { return 1 }
func Handle(Request) {}
func (service) Find(Query) {}
func New() service { return service{} }
func Close() int { return 0 }
""",
    "export_test.go": "package api\n\nfunc (service) size() int { return 1 }\n",
    "api_test.go": CHECKS.format("api", 'import "os"', 'New().size(); _ = Handle; os.ReadFile("rates.csv")'),
    "cli/cli.go": 'package cli\n\nimport "os"\n\nvar rates, _ = os.ReadFile("../" + "rates.csv")\n\nfunc Run() {}\n',
    "cli/cli_test.go": CHECKS.format("cli", "", ""),
    "db/db_test.go": CHECKS.format("db", 'import "shop"\nfunc TestMain(m *testing.M) { m.Run(); api.Close() }', ""),
}


def test_what_coverage_does_not_count_still_selects(repo):
    repo.commit(UNCOUNTED)
    assert in_process("record", "--", "go", "test", "./...", cwd=repo.path, env=go_environment()).returncode == 0

    def required():
        plan = select(repo).metadata
        assert not plan["run_all"]
        return {test for choice in plan["why"] for test in choice["tests"]}

    for path, old, new, test in [
        ("api.go", "required", "optional", ".::TestZ"),
        ("api.go", "positive", "negative", ".::TestZ"),
        ("api.go", "first = next()\nvar second", "second = next()\nvar first", ".::TestZ"),
        ("api.go", 'import _ "image/gif"', '// import _ "image/gif"', ".::TestZ"),
        ("api.go", 'import _ "shop/driver"', "", ".::TestZ"),
        ("api.go", "return 0", "return 1", "db::TestA"),
        ("export_test.go", "return 1", "return 2", ".::TestZ"),
        ("rates.csv", "1", "2", "cli::TestZ"),
    ]:
        edit(repo, path, old, new)
        assert test in required(), (old, new)
        repo.write({path: UNCOUNTED[path]})
    repo.commit({"db/db_test.go": UNCOUNTED["db/db_test.go"].replace("{  }", "{ t.Log() }")})
    edit(repo, "rates.csv", "1", "2")
    assert "db::TestZ" in required()  # It was edited since the recording, so it may read the file now.


def test_data_that_nothing_is_known_to_read_runs_everything(module):
    edit(module, "unread.csv", "10", "11")
    assert select(module).metadata["run_all"]


def test_a_call_that_was_added_since_the_recording_counts(module):
    edit(module, TAX, "return Address{}", "return Unused()")
    module.commit()
    edit(module, TAX, "return 1\n", "return 2\n")
    assert names(module) == {"Home"}


def test_a_new_package_does_not_make_the_others_run_whole(module):
    module.write({"cart/cart_test.go": 'package cart\n\nimport "testing"\n\nfunc TestCart(t *testing.T) {}\n'})
    edit(module, TAX, "return -1", "return -2")
    done = in_process("tests", "--format", "go", "--base", "HEAD", cwd=module.path)
    assert done.stdout.split() == ["-run=^(TestAChild|TestCart|TestReturn)$", ".", "./cart"]


def test_go_behind_a_wrapper_is_told_what_to_run(module):
    done = in_process("record", "--", "sh", "-c", "true", cwd=module.path)
    assert "Run `analyzer record -- go test ./...`" in done.stderr
