"""The quick search for functions, held against Python's own parser."""

import ast
import random
from pathlib import Path

import pytest

from agents.evidence.code.python_functions import abridged, edited, functions_in, without_prose

PIECES = (
    "def plain(a):\n    return a\n",
    "async def waits(\n    a: int = 1,  # one:\n    b=lambda: 2,\n) -> dict[str, int]:\n    await a\n",
    'def documented():\n    """It\'s here.\n\ndef not_one():\n    pass\n"""\n    return "#"\n',
    "@mark(\n    'x'\n)\n@other\ndef decorated():\n    pass\n# A comment at the margin's edge.\n    return 1\n",
    "def short(): return ('a',\n    1)\n",
    "def outer():\n    def inner():\n        pass\n    class Local:\n        pass\n",
    "def joined():\n    return 'a\\\nb' + \\\n'c'\n",
    "def outdented():\n    return [\n1,\n2,\n]\n",
    "TEXT = '''\ndef in_text():\n    pass\n'''\n",
    "if TEXT:\n    def either():\n        pass\nelse:\n    either = None\n",
    "class Holder(\n    Base,\n):\n    x = 1\n\n    @property\n    def method(self):\n        return 1\n\n    y = 2\n",
    "def tabbed():\n\treturn '\"'\n",
)


def outermost(node):
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef) else outermost(child)


def made_up(seed):
    pieces = random.Random(seed).sample(PIECES, 6)
    return ["".join(pieces), "\n\n".join(pieces).rstrip(), "".join(pieces).replace("\n", "\r\n")][seed % 3]


OWN_SOURCE = sorted((Path(__file__).parents[3] / "agents/evidence/code").glob("*.py"))


@pytest.mark.parametrize("texts", [map(made_up, range(90)), (path.read_text("utf-8") for path in OWN_SOURCE)])
def test_it_finds_what_the_parser_finds_and_cuts_without_moving_a_line(texts):
    for text in texts:
        places = [(node.name, node.lineno) for node in outermost(ast.parse(text))]
        functions = functions_in(text)
        assert [each.name for each in functions] == [name for name, _ in places], text
        emptied = list(outermost(ast.parse(abridged(text, emptied=functions))))
        assert [(node.name, node.lineno) for node in emptied] == places
        assert all(isinstance(node.body[0], ast.Pass) for node in emptied if node.name != "short")
        left = outermost(ast.parse(abridged(text, dropped=functions[::2])))
        assert [(node.name, node.lineno) for node in left] == places[1::2]


def test_a_function_is_edited_when_its_text_its_class_or_its_number_changes():
    old = "class A:\n    def same(s): pass\n    def moves(s): pass\ndef twice(): pass\ndef body():\n    return 1\n"
    new = old.replace("    def moves", "class B:\n    def moves").replace("1", "2") + "def twice(): pass\n"
    assert {each.name for each in edited(new, old)} == {"moves", "twice", "body"}


def test_an_unclosed_string_is_not_searched_for_more_strings():
    assert without_prose('a = "b # c\nd = 1  # e\nf = """g\nh = 1\n') == 'a = "b # c\nd = 1  \nf = '


def test_prose_is_told_from_strings_that_hold_its_marks():
    assert without_prose('a = "#" + b  # c\n"""d"""\ne = \'"""\' + f\n') == 'a = "#" + b  \n\ne = \'"""\' + f\n'
