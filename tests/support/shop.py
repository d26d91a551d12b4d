"""A small project with one of each thing that line coverage cannot see, and a way to record it."""

import os
import sys

from agents.selective_test.agent import SelectiveTestAgent
from agents.selective_test.selection import prefixes_of
from releaseguard.changes.git import git_change
from tests.support.analysis import run_agent
from tests.support.in_process import analyzer

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]

SHOP = {
    ".gitignore": "__pycache__\n.coverage*\n",
    "README.md": "# Shop\n",
    "pytest.ini": "[pytest]\ntestpaths = tests\npythonpath = .\n",
    "shop/__init__.py": "",
    "shop/rates.json": '{"vat": 20}\n',
    "shop/unread.bin": "x\n",
    "shop/price.py": """\
import re

LIMIT = 100
DOUBLE = LIMIT * 2
SKU = re.compile("[A-Z]+")


def total(amount, discount=0):
    if amount > 1000:
        return amount - 50
    return amount - discount


def over(amount):
    return amount > DOUBLE


def is_sku(text):
    return bool(SKU.fullmatch(text))


def untested(amount):
    return amount + 1
""",
    "shop/tax.py": """\
import functools
import json
import pathlib

_ZONES = {}


def parse(text):
    return json.loads(text)["vat"]


@functools.lru_cache
def vat():
    return parse(pathlib.Path(__file__).with_name("rates.json").read_text())


def look_up(name):
    return name.upper()


def zone(name):
    if name not in _ZONES:
        _ZONES[name] = look_up(name)
    return _ZONES[name]


def spell():
    return "EUR"


class Till:
    _currency = None

    def currency(self):
        if self._currency is None:
            self._currency = spell()
        return self._currency


TILL = Till()
""",
    "shop/cart.py": """\
import enum

HANDLERS = {}


def handles(kind):
    def register(function):
        HANDLERS[kind] = function
        return function

    return register


@handles("card")
def by_card():
    return "card"


class Field:
    def __init__(self, size):
        self.size = size + 1


class Cart:
    capacity = 3
    note = Field(9)

    def room(self):
        return self.capacity


class Basket(Cart):
    def empty(self):
        return True


class State(enum.Enum):
    OPEN = 1
""",
    "shop/store.py": "def connect():\n    return 'up'\n\n\ndef work():\n    return 7\n",
    "shop/cli.py": "def main():\n    print('hello')\n\n\nif __name__ == '__main__':\n    main()\n",
    "tests/cases/one.txt": "1\n",
    "tests/conftest.py": """\
import pytest

from shop import store


@pytest.fixture(scope="session")
def database():
    return store.connect()
""",
    "tests/test_price.py": """\
import pytest

from shop.price import is_sku, over, total


@pytest.mark.parametrize("amount", [1, 2], ids=["with space", "a::b"])
def test_small(amount):
    assert total(amount) == amount


def test_large():
    assert total(2000) == 1950


class TestLimits:
    def test_over(self):
        assert over(201)

    def test_sku(self):
        assert is_sku("AB")
""",
    "tests/test_tax.py": "from shop import tax\n"
    + "".join(
        f"\n\ndef test_{name}_{turn}():\n    assert tax.{check}\n"
        for name, check in (("vat", "vat() == 20"), ("zone", "zone('a') == 'A'"), ("till", "TILL.currency() == 'EUR'"))
        for turn in ("first", "again")
    ),
    "tests/test_cart.py": """\
from shop import cart


def test_handlers():
    assert list(cart.HANDLERS) == ["card"]


def test_room():
    assert cart.Basket().room() == 3


def test_note():
    assert cart.Cart.note.size == 10


def test_state():
    assert cart.State(1)
""",
    "tests/test_outside.py": """\
import pathlib
import subprocess
import sys
import threading

import pytest

from shop import store


def test_database_first(database):
    assert database == "up"


def test_database_again(database):
    assert database == "up"


def test_command():
    assert subprocess.check_output([sys.executable, "-m", "shop.cli"], text=True) == "hello\\n"


def test_thread():
    done = []
    thread = threading.Thread(target=lambda: done.append(store.work()))
    thread.start()
    thread.join()
    assert done == [7]


@pytest.mark.parametrize("case", sorted(pathlib.Path(__file__).with_name("cases").iterdir()))
def test_case(case):
    assert case.read_text() == "1\\n"
""",
}


def record(repo, *options, cwd=None, env=None):
    """With `env`, nothing else of this process's environment is passed on."""
    variables = (dict.fromkeys(os.environ) | env if env else {}) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return analyzer("record", "--", *PYTEST, *options, cwd=cwd or repo.path, env=variables)


def edit(repo, path, old, new):
    text = (repo.path / path).read_text()
    assert old in text
    repo.write({path: text.replace(old, new, 1)})


def select(repo, artifact=None):
    """The agent's result for the uncommitted edits."""
    with git_change(repo.path, "HEAD") as change:
        return run_agent(SelectiveTestAgent(artifact), change)


def chosen(plan):
    """The short names of the chosen tests, whose ids `required` must cover."""
    assert not plan["run_all"], plan["reason"]
    tests = [test for choice in plan["why"] for test in choice["tests"]]
    assert all({test, *prefixes_of(test)} & set(plan["required"]) for test in tests)
    return {test.rpartition("::")[2].removeprefix("test_") for test in tests}
