import random

import pytest

from agents.evidence.code.go_names.declarations import GO_DECLARATIONS
from agents.evidence.code.go_names.uses import GO_USES
from tests.support.broken_code import broken

CART = """package cart

type Cart struct{ Total int }

func New(id string) *Cart { return nil }

func (c *Cart) Add(n int) error { return nil }
"""
MAIN = """package main

import "example.invalid/shop/cart"

func main() {
	c := cart.New("a")
	err := c.Add(1)
	println(err, cart.Cart{Total: 1})
}
"""
GO_MOD = "module example.invalid/shop\n\ngo 1.22\n\nrequire example.invalid/lib-go v1.0.0\n"
SHOP = {"go.mod": GO_MOD, "cart/cart.go": CART, "main.go": MAIN}


def cart(old, new):
    return {"cart/cart.go": CART.replace(old, new)}


def added(code):
    """A file of the package, whose code starts on line 2."""
    return {"cart/a.go": f"package cart\n{code}\n"}


BREAKS = {
    "a bracket left open": (added("func a() {\n\tif true {\n}"), "critical syntax-error cart/a.go:3"),
    "a statement outside a function": (added("println(1)"), "critical syntax-error cart/a.go:2"),
    "a name misspelled": (added("var a = Nwe"), "high undefined-name cart/a.go:2"),
    "a package never imported": (added("var a = fmt.Sprint()"), "high undefined-name cart/a.go:2"),
    "a name out of its block": (
        added("func a() int {\n\tif b := 1; b > 0 {}\n\treturn b\n}"),
        "high undefined-name cart/a.go:4",
    ),
    "a name that only tests have": (
        {**added("var a = helper"), "cart/a_test.go": "package cart\nvar helper = 1\n"},
        "high undefined-name cart/a.go:2",
    ),
    "a method renamed": (cart("Add", "Put"), "high undefined-name main.go:7"),
    "a field renamed": (cart("Total", "Sum"), "high undefined-name main.go:8"),
    "a function renamed": (cart("New", "Make"), "high unresolved-import main.go:6"),
    "a package deleted": ({"cart/cart.go": None}, "high unresolved-import main.go:3"),
    "a parameter added": (cart("id string", "id, owner string"), "high call-mismatch main.go:6"),
    "a method's parameter removed": (cart("n int", ""), "high call-mismatch main.go:7"),
    "a parameter of another type": (cart("id string", "id int"), "high call-mismatch main.go:6"),
    "a result added": (cart("error { return", "(int, error) { return 0,"), "high call-mismatch main.go:7"),
    "a module never required": (added('import _ "example.invalid/pad"'), "high undeclared-package cart/a.go:2"),
    "an import left unused": (added('import "fmt"'), "high invalid-declaration cart/a.go:2"),
    "a variable left unused": (added("func a() { b := 1 }"), "high invalid-declaration cart/a.go:2"),
    "a function declared again": (added("func New(id string) *Cart"), "high invalid-declaration cart/a.go:2"),
}

SOUND = {
    "newer syntax": added("var a = new(1 + 2)\nfunc (c *Cart) Map[T any](t T) {}\nconst (b = iota; c)"),
    "a package named unlike its path": added('import "example.invalid/lib-go/x"\nvar a = other.Thing'),
    "a dot import": added('import . "strings"\nvar a = ToUpper'),
    "build tags": {
        "cart/a_linux.go": "package cart\nfunc open(a int) {}\nfunc b() { open(1) }\n",
        "cart/a_other.go": "//go:build !linux\n\npackage cart\nfunc open() {}\n",
        "cart/old.go": "//go:build !go1.22\n\npackage cart\nvar _ = Go_1_22_is_required\n",
        "cart/gen.go": '//go:build ignore\n\npackage main\nimport "example.invalid/tool"\nvar a = tool.A\n',
    },
    "calls that fit": added(
        "func two() (int, int)\nfunc add(a, b int, c ...int)\n"
        "func a(c *Cart) { add(two()); add(1, 2, 3); add(1, 2, []int{}...); (*Cart).Add(c, 1) }"
    ),
    "embedding": added(
        'import "sync"\ntype A struct{ *Cart }\ntype B struct{ sync.Mutex }\n'
        "func f(a A, b B) { a.Add(a.Total); a.Cart.Add(1); b.Lock() }"
    ),
    "shadowing": added(
        "func a[Cart interface{ Len() }](c Cart, v any) {\n\tNew := func() {}\n\tNew()\n\tc.Len()\n"
        "\tswitch v := v.(type) {\n\tcase int:\n\t\tprintln(v)\n\t}\n}"
    ),
    "a long list of names": added("func f(a, b, c, d, e, f, g, h, i, j, k, l int) int { return a + b }"),
    "a variable named iota": added("func a() int { iota := 1; return iota }"),
    "what tests export": {
        "cart/export_test.go": "package cart\nvar Inner = 1\n",
        "cart/a_test.go": 'package cart_test\nimport "example.invalid/shop/cart"\nvar a = cart.Inner\n',
    },
    "test data": {"cart/testdata/a.go": "package a\nfunc (\n"},
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_is_found_where_it_shows(name, repo):
    head, expected = BREAKS[name]
    assert broken(repo, SHOP, head) == [expected]


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_is_left_alone(name, repo):
    assert broken(repo, SHOP, SOUND[name]) == []


def test_a_requirement_removed_while_in_use(repo):
    base = SHOP | added('import _ "example.invalid/lib-go/x"')
    assert broken(repo, base, {"go.mod": GO_MOD.partition("require")[0]}) == ["high undeclared-package cart/a.go:2"]


def test_a_name_may_come_from_a_file_that_git_ignores(repo):
    base = SHOP | {".gitignore": "*_gen.go\n"}
    assert broken(repo, base, added("var a = version")) == ["medium undefined-name cart/a.go:2"]


def test_a_new_call_collides_with_the_targets_new_parameter(repo):
    target = cart("id string", "id string, n int") | {"main.go": MAIN.replace('"a"', '"a", 1')}
    assert broken(repo, SHOP, added('var a = New("b")'), target) == ["high call-mismatch cart/a.go:2"]


def test_the_readers_take_any_bytes():
    code = (text.partition("\n")[2] for files in SOUND.values() for text in files.values())
    source, chance = "".join((CART, *code)).encode(), random.Random(1)
    for _ in range(60):
        gap, end = sorted(chance.randrange(len(source)) for _ in range(2))
        data = source[:gap] + chance.randbytes(1) + source[gap + 3 : end]
        uses = GO_USES.extract(data)
        assert GO_DECLARATIONS.extract(data)["is_whole"] or not uses["is_read"]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_declarations_keep_their_lines_whatever_a_body_holds(ending):
    source = "package a\n\nfunc A() {\n\tx := `\n}\n\nfunc Text() {\n`\n\n\tprint(x)\n}\n\n"
    source += "func B() {\n\tA('`')\n}\n\nvar C int\n\nfunc D() {\n\t// `\n}\n"
    found = GO_DECLARATIONS.extract(source.replace("\n", ending).encode())
    assert {name: each["line"] for name, each in found["names"].items()} == {"A": 3, "B": 13, "C": 17, "D": 19}
