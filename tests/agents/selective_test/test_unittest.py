"""Recording unittest and Django's runner. Each project is recorded once, and then edited in many ways."""

import os
import subprocess
import sys

import pytest

from releaseguard.cli.unittest_labels import labels, whole_suite
from tests.support.command import clean_environment
from tests.support.in_process import analyzer
from tests.support.repo import Repo
from tests.support.shop import chosen, edit, select

PLAIN = {
    "lib.py": "LIMIT = 5\n" + "".join(f"def {name}():\n    return {name!r}\n" for name in "abcdefg"),
    "data.txt": "one",
    "sample/test_sample.py": "import missing\n",
    "tests/__init__.py": "",
    "tests/test_module.py": """import unittest, lib
def setUpModule(): lib.a()
class InModule(unittest.TestCase):
    def test_module(self): pass
""",
    "tests/test_it.py": """import pathlib, unittest, lib
class Shared(unittest.TestCase):
    @classmethod
    def setUpClass(cls): lib.b()
    @classmethod
    def tearDownClass(cls): lib.c()
    def test_first(self): pass
    def test_second(self): pass
class Inner(unittest.TestCase):
    def runTest(self): lib.e()
class Plain(unittest.TestCase):
    def test_sub(self):
        for call in (str, lib.d):
            with self.subTest(): call()
    def test_nested(self): unittest.TestSuite([Inner()]).run(unittest.TestResult())
    def test_limit(self): self.assertEqual(lib.LIMIT, 5)
    def test_data(self): pathlib.Path("data.txt").read_text()
class Unknown(unittest.TestCase):
    def test_fails(self):
        with self.subTest(): self.fail()
    @unittest.skip("")
    def test_skips(self): pass
class Unprepared(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_unprepared(self): pass
""",
    "tests/test_doc.py": '''""">>> _ = __import__("lib").f()"""
import doctest
def load_tests(loader, tests, pattern): return doctest.DocTestSuite(__name__)
''',
}
ALWAYS = {"fails", "skips", "unprepared", "tests/test_doc.py", "sample/test_sample.py"}

DJANGO = {
    "manage.py": """import os
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "conf"
execute_from_command_line()
""",
    "conf.py": """SECRET_KEY = "made-up"
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
""",
    "shop/__init__.py": "",
    "shop/lib.py": "def seed():\n    return 'seed'\ndef price():\n    return 7\n",
    "shop/models.py": """from django.db import models
class Item(models.Model):
    price = models.IntegerField(default=1)
    def double(self):
        return self.price * 2
""",
    "shop/migrations/__init__.py": "",
    "shop/migrations/0001_initial.py": """from django.db import migrations, models
from shop import lib
def fill(apps, editor):
    lib.seed()
class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Item", [("id", models.AutoField(primary_key=True)), ("price", models.IntegerField())]),
        migrations.RunPython(fill),
    ]
""",
    "shop/fixtures/items.json": '[{"model": "shop.item", "pk": 9, "fields": {"price": 3}}]',
    "shop/templates/base.html": "base",
    "shop/templates/page.html": "{% extends 'base.html' %}",
    "shop/templates/other.html": "other",
    "shop/tests.py": """from django.template.loader import render_to_string
from django.test import SimpleTestCase, TestCase, TransactionTestCase
from shop import lib, models
class Data(TestCase):
    @classmethod
    def setUpTestData(cls): cls.item = models.Item.objects.create(price=lib.price())
    def test_double(self): self.assertEqual(self.item.double(), 14)
    def test_count(self): self.assertEqual(models.Item.objects.count(), 1)
class Loaded(TransactionTestCase):
    fixtures = ["items"]
    def test_loaded(self): pass
    def test_loaded_again(self): pass
class Pages(SimpleTestCase):
    def test_page(self): render_to_string("page.html")
    def test_page_again(self): render_to_string("page.html")
    def test_other(self): render_to_string(["special.html", "other.html"])
    def test_other_again(self): render_to_string(["special.html", "other.html"])
""",
}


def recorded(folders, files, status, *command):
    environment = clean_environment(folders.mktemp("home"))
    repo = Repo.init(folders.mktemp("project") / "repo")
    repo.write(files | {".gitignore": "__pycache__\n"})
    repo.git("add", "-A", env=environment)
    repo.git("commit", "-qm", "project", env=environment)
    done = analyzer(
        "record", "--", sys.executable, *command, cwd=repo.path, env=dict.fromkeys(os.environ) | environment
    )
    assert done.returncode == status and "Recorded" in done.stderr, done.stderr
    return repo


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return recorded(tmp_path_factory, PLAIN, 1, "-m", "unittest")


@pytest.fixture(scope="module")
def django(tmp_path_factory):
    return recorded(tmp_path_factory, DJANGO, 0, "manage.py", "test", "--parallel", "2")


def plan_after(repo, path, old, new):
    """The plan for one edit, or for a new file if there is nothing `old`. The edit is then undone."""
    file = repo.path / path
    before = file.read_text() if old else None
    edit(repo, path, old, new) if old else repo.write({path: new})
    try:
        return select(repo).metadata
    finally:
        file.write_text(before) if before else file.unlink()


@pytest.mark.parametrize(
    ("path", "old", "new", "tests"),
    [
        ("lib.py", "'a'", "0", {"module"}),
        ("lib.py", "'b'", "0", {"first", "second"}),
        ("lib.py", "'c'", "0", {"first", "second"}),
        ("lib.py", "'d'", "0", {"sub"}),
        ("lib.py", "'e'", "0", {"nested", "runTest"}),
        ("lib.py", "'g'", "0", set()),
        ("lib.py", "5", "6", {"limit"}),
        ("data.txt", "one", "two", {"data"}),
        ("tests/testnew.py", "", "import unittest\n", {"tests/testnew.py"}),
    ],
)
def test_unittest(plain, path, old, new, tests):
    assert chosen(plan_after(plain, path, old, new)) == tests | ALWAYS


@pytest.mark.parametrize(
    ("path", "old", "new", "tests"),
    [
        ("shop/models.py", "* 2", "* 3", {"double"}),
        ("shop/lib.py", "7", "8", {"double", "count"}),
        ("shop/fixtures/items.json", "3", "4", {"loaded", "loaded_again"}),
        ("shop/templates/base.html", "base", "new", {"page", "page_again"}),
        ("shop/templates/special.html", "", "new", {"other", "other_again"}),
    ],
)
def test_django(django, path, old, new, tests):
    assert chosen(plan_after(django, path, old, new)) == tests


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("conf.py", "made-up", "other"),
        ("shop/models.py", "default=1", "unique=True"),
        ("shop/lib.py", "'seed'", "0"),
        ("shop/lib.py", "def seed", "from django import dispatch\n@dispatch.receiver([])\ndef on(): pass\ndef seed"),
        ("shop/migrations/0001_initial.py", '"price"', '"cost"'),
        ("shop/migrations/0002_more.py", "", "class Migration: pass\n"),
    ],
)
def test_what_django_sets_up_for_all_tests_runs_them_all(django, path, old, new):
    plan = plan_after(django, path, old, new)
    assert plan["run_all"] and plan["analysis_level"] == "L3"


def test_a_run_that_stops_early_stores_nothing(plain):
    done = analyzer("record", "--", sys.executable, "-m", "unittest", "--failfast", cwd=plain.path)
    assert done.returncode == 1 and "stopped early" in done.stderr


@pytest.mark.parametrize(
    ("files", "expected"),
    [({}, "usage:"), ({"data.txt": "two"}, "Ran 4 tests"), ({"data.txt": "two", "tox.ini": ""}, "Ran 11 tests")],
)
def test_unittest_takes_the_arguments(plain, files, expected):
    plain.write(files)
    arguments = analyzer("tests", "--base", "HEAD", "--format", "unittest", cwd=plain.path).stdout.split()
    done = subprocess.run(
        [sys.executable, "-m", "unittest", *arguments], cwd=plain.path, text=True, capture_output=True
    )
    plain.write({"data.txt": "one"})
    (plain.path / "tox.ini").unlink(missing_ok=True)
    assert expected in done.stdout + done.stderr and bool(done.returncode) == bool(files)


def test_labels_name_only_what_can_be_loaded(tmp_path):
    tests = ["src/a/tests.py::A::test_b", "test_c.py::test_plain", "d/__init__.py", "e_test.go", "v1.2/test_f.py"]
    assert labels(tests, tmp_path) == ["a.tests.A.test_b", "d", "test_c"]


def test_the_whole_suite_is_spelled_out_where_discovery_would_miss_it(repo):
    repo.write({"apps/shop/tests.py": "", "env/pyvenv.cfg": "", "env/test_library.py": ""})
    assert whole_suite(repo.path) == ["apps.shop.tests"]
    repo.write({"test_a.py": "", "tests/test_b.py": ""})
    assert whole_suite(repo.path) == ["test_a", "tests.test_b"]


def test_a_projects_own_runner_is_given_names_for_the_whole_suite(repo):
    repo.write({"shop/__init__.py": "", "shop/tests.py": ""})
    assert whole_suite(repo.path) == ["--"]
    repo.write({"runtests.py": ""})
    assert whole_suite(repo.path) == ["shop.tests"]
