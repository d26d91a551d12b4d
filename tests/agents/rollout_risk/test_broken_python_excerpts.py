"""Large Python files are checked by excerpts first. That must clear sound edits, and no edit that breaks a line."""

from importlib import import_module

import pytest

from agents.rollout_risk.agent import RolloutRiskAgent
from agents.rollout_risk.broken_code.python import ty
from tests.support.analysis import on_repo

STORE = """\
LIMIT = 5


class Store:
    def __init__(self, name):
        self.name = name

    def save(self, item):
        return item

    @classmethod
    def default(cls):
        return cls("main")


class Archive:
    def save(self, item, year):
        return item


class Cache(Store):
    pass


def tax(amount):
    return amount * LIMIT


def idle():
    return "never edited, and already", undefined_before
"""
CART = """\
import json
from shop import store
from shop.store import Store, tax as levy


class Local(Store):
    def keep(self):
        return self.save(1)


class Cart:
    def __init__(self):
        self.backend = Store("a")

    def total(self):
        return levy(1)

    def dump(self):
        return json.dumps(store.LIMIT)

    def flush(self):
        return self.backend.save(1)


def local():
    return Local("b")


def late():
    import shop.extra
"""
PROJECT = {"shop/__init__.py": "", "shop/store.py": STORE, "shop/cart.py": CART, "shop/extra.py": "X = 1\n"}
PROJECT["shop/views.py"] = "from shop.store import Cache\n\n\ndef show():\n    return Cache(1)\n"


@pytest.fixture(autouse=True)
def _screen_any_amount(monkeypatch):
    monkeypatch.setattr(import_module("agents.rollout_risk.broken_code.python.affected"), "_SCREENED_FROM", 1)


def broken_lines(repo, path, old, new, project=PROJECT):
    head = {path: None if new is None else project[path].replace(old, new, 1)}
    assert head[path] != project[path]
    return lines_broken_by(repo, project, head)


def lines_broken_by(repo, project, head):
    repo.propose(project, head)
    result = on_repo(RolloutRiskAgent(), repo)
    assert result.status == "ok"
    places = (finding.location for finding in result.findings if finding.category == "broken_code")
    return {(project | head)[place.file].split("\n")[place.line_start - 1].strip() for place in places}


@pytest.mark.parametrize(
    ("path", "old", "new", "lines"),
    [
        ("shop/cart.py", "import json\n", "", {"return json.dumps(store.LIMIT)"}),
        ("shop/cart.py", "import json\n", "import json\nfrom shop.extra import Y\n", {"from shop.extra import Y"}),
        ("shop/cart.py", "import json\n", "from shop.gone import (\n    json,\n)\n", {"from shop.gone import ("}),
        ("shop/cart.py", "levy(1)", "levy(1", {"return levy(1"}),
        ("shop/cart.py", 'Store("a")', "store.Archive()", {"return self.backend.save(1)"}),
        ("shop/cart.py", "Local(Store)", "Local(store.Archive)", {"return self.save(1)", 'return Local("b")'}),
        ("shop/store.py", "LIMIT = 5", "MOST = 5", {"return amount * LIMIT", "return json.dumps(store.LIMIT)"}),
        ("shop/store.py", "tax(amount)", "tax(amount, rate)", {"return levy(1)"}),
        (
            "shop/store.py",
            "(self, name)",
            "(self, name, size)",
            {'return cls("main")', 'self.backend = Store("a")', "return Cache(1)"},
        ),
        ("shop/store.py", "save(self, item)", "save(self, item, at)", {"return self.save(1)"}),
        ("shop/extra.py", "", None, {"import shop.extra"}),
    ],
)
def test_a_break_is_found_as_in_the_whole_files(repo, path, old, new, lines):
    found = broken_lines(repo, path, old, new)
    assert found == lines


HOLDER = "class A:\n    def __init__(self, b: Store):\n        {}\n\n    def f(self):\n        self.b.save(1)\n"
POINT = "from dataclasses import *\n@dataclass\nclass P:\n    a: int = 0\ndef f():\n    P(1)\n"


@pytest.mark.parametrize(
    ("code", "old", "new", "line"),
    [
        (HOLDER.format("self.b = b"), "b: Store", "b: Archive", "self.b.save(1)"),
        (HOLDER.format("c = Store(1)\n        self.b = c"), "Store(1)", "Archive()", "self.b.save(1)"),
        (HOLDER.format("c = Store(1)\n        self.b, self.n = c, 2"), "save(1)", "save()", "self.b.save()"),
        ("K = Store\ndef g() -> K: ...\ndef f():\n    g().save(1)\n", "K = Store", "K = Archive", "g().save(1)"),
        ("b = (\n    Store(1)\n)\ndef f():\n    b.save(1)\n", "Store(1)", "Archive()", "b.save(1)"),
        ("class H:\n    def __call__(self): ...\nh = H()\ndef f():\n    h()\n", "(self)", "(self, a)", "h()"),
        (POINT, "@dataclass", "@dataclass(kw_only=True)", "P(1)"),
        (POINT, "= 0", "= field(init=False)", "P(1)"),
        ("try:\n    import shop.gone\nexcept ImportError:\n    pass\n", "ImportError", "KeyError", "import shop.gone"),
        ("def g():\n    global G\n    G = 1\ndef f():\n    return G\n", "G = 1", "pass", "return G"),
        (
            "import abc\nclass K:\n    @abc.abstractmethod\n    def z(self): ...\n",
            "import abc\nclass K:\n    @abc.abstractmethod\n    def z(self): ...\n",
            "class K:\n    @abc.abstractmethod\n    def z(self): ...\nimport abc\n",
            "@abc.abstractmethod",
        ),
    ],
)
def test_a_break_is_found_in_code_that_never_names_what_was_edited(repo, code, old, new, line):
    project = PROJECT | {"shop/use.py": f"from shop.store import Archive, Store\n{code}"}
    assert broken_lines(repo, "shop/use.py", old, new, project) == {line}


def test_a_changed_name_is_followed_through_an_alias_into_another_edited_file(repo):
    use = "import shop\n\ndef f():\n    return shop.levy(1)\n"
    project = PROJECT | {"shop/__init__.py": "from .store import tax as levy\n", "shop/cart.py": use}
    head = {"shop/store.py": STORE.replace("tax(amount)", "tax(amount, rate)"), "shop/cart.py": f"import os\n{use}"}
    assert lines_broken_by(repo, project, head) == {"return shop.levy(1)"}


def test_a_sound_edit_is_cleared_without_the_functions_that_it_leaves_alone(repo, monkeypatch):
    checked, check = [], ty.check
    monkeypatch.setattr(ty, "check", lambda texts, *rest: checked.append(texts) or check(texts, *rest))
    assert not broken_lines(repo, "shop/store.py", "amount * LIMIT", "round(amount * LIMIT)")
    [texts] = checked
    assert "round(amount" in texts["shop/store.py"] and "undefined_before" not in texts["shop/store.py"]
