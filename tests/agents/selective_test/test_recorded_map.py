import pytest

from tests.support.shop import SHOP, chosen, edit, select

PRICE, TAX, CART = "shop/price.py", "shop/tax.py", "shop/cart.py"
EDITS = {
    "one branch": (PRICE, "amount - 50", "amount - 51", "large"),
    "inserted line": (PRICE, "    return amount - discount", "    amount += 1\n    return amount - discount", "small"),
    "now a generator": (PRICE, "return amount - 50", "yield amount - 50", "small large"),
    "shadowed global": (PRICE, "    return amount > DOUBLE", "    return amount > DOUBLE\n    DOUBLE = 1", "over"),
    "comment": (PRICE, "def over", "# A note.\ndef over", ""),
    "constant behind a constant": (PRICE, "LIMIT = 100", "LIMIT = 500", "over"),
    "regex": (PRICE, "[A-Z]+", "[0-9]+", "sku"),
    "default": (PRICE, "discount=0", "discount=1", "small large"),
    "deleted function": (PRICE, "def is_sku", "def is_code", "small large over sku"),
    "new code that shadows a builtin": (PRICE, "def over", "def bool(value):\n    return 0\n\n\ndef over", "sku"),
    "beneath lru_cache": (TAX, '["vat"]', '["gst"]', "vat_first vat_again"),
    "beneath a dictionary cache": (TAX, "name.upper()", "name", "zone_first zone_again"),
    "beneath a cache on a shared object": (TAX, '"EUR"', '"GBP"', "till_first till_again"),
    "data file behind a cache": ("shop/rates.json", "20", "21", "vat_first vat_again"),
    "registering decorator removed": (CART, '@handles("card")\n', "", "handlers"),
    "registering decorator added": (
        CART,
        "class Field",
        '@handles("x")\ndef x():\n    pass\n\n\nclass Field',
        "handlers",
    ),
    "decorator's body": (CART, "HANDLERS[kind]", "HANDLERS[kind * 2]", "handlers"),
    "class attribute": (CART, "capacity = 3", "capacity = 4", "room"),
    "object built in a class body": (CART, "size + 1", "size + 2", "note"),
    "new override": (CART, "    def empty", "    def room(self):\n        return 0\n\n    def empty", "room"),
    "enum member": (CART, "OPEN = 1", "OPEN = 2", "state"),
    "session fixture": ("shop/store.py", "'up'", "'down'", "database_first database_again"),
    "thread": ("shop/store.py", "7", "8", "thread"),
    "subprocess": ("shop/cli.py", "hello", "bye", "command"),
    "edited test": ("tests/test_price.py", "== 1950", "== 1951", "large"),
    "new test": ("tests/test_price.py", "class Test", "def test_new():\n    pass\n\n\nclass Test", "new"),
    "new parameter": ("tests/test_price.py", "[1, 2]", "[1, 3]", "small"),
    "prose": ("README.md", "Shop", "Store", ""),
}


@pytest.mark.parametrize(("path", "old", "new", "expected"), EDITS.values(), ids=EDITS)
def test_an_edit_selects_exactly_the_tests_that_it_can_break(shop, path, old, new, expected):
    edit(shop, path, old, new)
    plan = select(shop).metadata
    assert chosen(plan) == set(expected.split())
    assert plan["analysis_level"] == "L3" and 0.8 < plan["confidence"] <= 0.9


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"pytest.ini": "[pytest]\n"}, "settings in `pytest.ini`"),
        ({"requirements.txt": "six\n"}, "dependencies"),
        ({"shop/unread.bin": "y\n"}, "unread.bin"),
        ({TAX: SHOP[TAX] + "def broken(:\n"}, "could not be parsed"),
        ({TAX: SHOP[TAX] + "json.loads = None\n"}, "runs on import"),
        ({"tests/conftest.py": SHOP["tests/conftest.py"] + "def pytest_configure():\n    pass\n"}, "configures pytest"),
    ],
)
def test_what_cannot_be_bounded_runs_everything_and_still_says_what_to_run_first(shop, files, cause):
    edit(shop, PRICE, "amount - 50", "amount - 51")
    shop.write(files)
    result = select(shop)
    plan = result.metadata
    assert (plan["run_all"], plan["skippable"]) == (True, [])
    assert result.findings == ()
    assert cause in plan["reason"] and "tests/test_price.py::test_large" in plan["required"]


def test_a_file_added_to_a_listed_folder_selects_the_test_made_from_it(shop):
    shop.write({"tests/cases/two.txt": "2\n"})
    assert chosen(select(shop).metadata) == {"case"}


def test_a_new_autouse_fixture_selects_its_whole_folder(shop):
    edit(shop, "tests/conftest.py", "@pytest", "@pytest.fixture(autouse=True)\ndef clean():\n    pass\n\n\n@pytest")
    plan = select(shop).metadata
    assert (len(plan["required"]), plan["skippable"]) == (4, [])


def test_an_unused_import_time_edit_still_runs_a_test_that_imports_it(shop):
    edit(shop, PRICE, "import re", "import re\nimport missing")
    assert [test.partition("::")[0] for test in select(shop).metadata["required"]] == ["tests/test_price.py"]


def test_the_chain_and_the_uncovered_lines_are_reported(shop):
    edit(shop, PRICE, "LIMIT = 100", "LIMIT = 500")
    edit(shop, PRICE, "amount + 1", "amount + 2")
    plan = select(shop).metadata
    assert [choice["chain"] for choice in plan["why"]] == [[f"{PRICE}::{name}" for name in ("LIMIT", "DOUBLE", "over")]]
    assert plan["uncovered"] == [{"file": PRICE, "line_start": 23, "line_end": 23}]


def test_an_old_map_follows_moved_lines_and_loses_confidence(shop):
    edit(shop, PRICE, "amount - 50", "amount - 51")
    fresh = select(shop).metadata
    shop.commit({PRICE: "# A header.\n" * 9 + SHOP[PRICE], "requirements.txt": "six\n"})
    edit(shop, PRICE, "amount - 50", "amount - 51")
    carried = select(shop).metadata
    assert chosen(carried) == {"large"} and carried["confidence"] < fresh["confidence"]


@pytest.mark.parametrize("call", ["price.untested(0)", "helper()"])
def test_an_old_map_learns_of_calls_added_since(shop, call):
    helper = "from shop import price\n\n\ndef helper():\n    return price.untested(0)\n\n\n"
    shop.commit({"shop/store.py": helper + SHOP["shop/store.py"].replace("7", f"6 + {call}")})
    edit(shop, PRICE, "amount + 1", "amount + 2")
    assert chosen(select(shop).metadata) == {"thread"}


def test_tests_added_since_run_and_tests_removed_since_are_not_named(shop):
    edit(shop, "tests/test_price.py", "def test_large", "def test_big")
    shop.commit({"tests/test_more.py": "def test_more():\n    pass\n", "tests/test_cart.py": None})
    edit(shop, PRICE, "amount - 50", "amount - 51")
    edit(shop, CART, "capacity = 3", "capacity = 4")
    assert select(shop).metadata["required"] == ["tests/test_more.py", "tests/test_price.py::test_big"]


@pytest.mark.parametrize("damage", [b"", b"not a database", "cut"])
def test_a_damaged_map_is_a_finding_and_is_left_in_place(shop, damage):
    [stored] = shop.path.glob(".git/releaseguard/test-map-*")
    stored.write_bytes(stored.read_bytes()[:5000] if damage == "cut" else damage)
    edit(shop, PRICE, "amount - 50", "amount - 51")
    result = select(shop)
    assert [finding.category for finding in result.findings] == ["unstable_test_plan"]
    assert result.metadata["run_all"] and result.metadata["required"] and stored.exists()


def test_a_map_whose_files_were_not_fetched_is_a_finding(shop):
    tree = shop.sha("HEAD^{tree}")
    shop.commit({"NOTES.md": "Later\n"})
    (shop.path / ".git/objects" / tree[:2] / tree[2:]).unlink()
    edit(shop, PRICE, "amount - 50", "amount - 51")
    result = select(shop)
    assert "partial clone lacks" in result.findings[0].title and result.metadata["run_all"]


def test_a_map_from_unrelated_history_is_a_finding(shop):
    shop.git("checkout", "-q", "--orphan", "other")
    shop.commit(message="another root")
    edit(shop, PRICE, "amount - 50", "amount - 51")
    result = select(shop)
    assert "shares no history" in result.findings[0].title and result.metadata["run_all"]


def test_a_library_module_of_the_same_name_is_no_broken_import(shop):
    shop.commit({"shop/decoder.py": "from json.decoder import JSONDecoder\n\nA = 1\n"})
    edit(shop, TAX, "import json", "import json\nfrom json.decoder import JSONDecoder\nfrom shop.decoder import A")
    shop.commit()
    edit(shop, "shop/decoder.py", "from json.decoder import JSONDecoder", "")
    assert not select(shop).metadata["run_all"]
    edit(shop, "shop/decoder.py", "A = 1", "")
    assert "imports `A`, which the change removes" in select(shop).metadata["reason"]
