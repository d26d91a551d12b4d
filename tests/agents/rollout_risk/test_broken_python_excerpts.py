"""A large Python project is checked by excerpts first. That must clear sound edits, and no edit that breaks a line."""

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
PROJECT |= {f"shop/other_{number}.py": "" for number in range(40)}


def broken_lines(repo, path, old, new):
    head = {path: None if new is None else PROJECT[path].replace(old, new, 1)}
    assert head[path] != PROJECT[path]
    repo.propose(PROJECT, head)
    result = on_repo(RolloutRiskAgent(), repo)
    assert result.status == "ok"
    places = (finding.location for finding in result.findings if finding.category == "broken_code")
    return {(PROJECT | head)[place.file].split("\n")[place.line_start - 1].strip() for place in places}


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


def test_a_sound_edit_is_cleared_without_the_functions_that_it_leaves_alone(repo, monkeypatch):
    checked, check = [], ty.check
    monkeypatch.setattr(ty, "check", lambda texts, *rest: checked.append(texts) or check(texts, *rest))
    assert not broken_lines(repo, "shop/store.py", "amount * LIMIT", "round(amount * LIMIT)")
    [texts] = checked
    assert "round(amount" in texts["shop/store.py"] and "undefined_before" not in texts["shop/store.py"]
