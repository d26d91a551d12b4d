"""Seeds random faults in a clone, and keeps those that break some tests but not the collection of the suite.

python -m benchmarks.faults.seed CLONE PYTHON OUTPUT.json --source src --count 24 -- tests
"""

import argparse
import ast
import json
import random
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.faults.project import Fault, Project

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_Edit = tuple[str, ast.expr | ast.stmt, str]


def _other_value(value: ast.expr | None) -> str | None:
    match value:
        case ast.Constant(bool(flag)):
            return str(not flag)
        case ast.Constant(int(number)):
            return str(number + 1)
        case ast.Constant(str()):
            return '"seeded"'
        case ast.Dict(keys=[_, *_]):
            return "{}"
        case ast.Tuple(elts=[_, *_]) | ast.List(elts=[_, *_]) | ast.Set() | ast.Call(func=ast.Name("frozenset")):
            return "()"
    return None


def _import_time_edits(body: list[ast.stmt], kind: str) -> Iterator[_Edit]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _import_time_edits(node.body, "class_attribute")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value and not ast.unparse(node).startswith("__"):
            if isinstance(node.value, ast.Call) and ast.unparse(node.value.func) == "re.compile":
                yield "regex", node.value.args[0], f'"Z" + ({ast.unparse(node.value.args[0])})'
            elif other := _other_value(node.value):
                yield kind, node.value, other


def _function_edits(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[_Edit]:
    for default in (*function.args.defaults, *function.args.kw_defaults):
        if default and (other := _other_value(default)):
            yield "default_argument", default, other
    for decorator in function.decorator_list:
        if "overload" not in ast.unparse(decorator):
            yield "decorator", decorator, "(lambda function: function)"
    names = " ".join(
        node.id if isinstance(node, ast.Name) else getattr(node, "attr", "") for node in ast.walk(function)
    )
    cached = "cached_function" if re.search("cache", names) else ""
    for node in ast.walk(function):
        if isinstance(node, ast.Return) and node.value:
            yield cached or "body_return", node.value, "None"
        elif isinstance(node, ast.If):
            yield cached or "body_compare", node.test, f"not ({ast.unparse(node.test)})"
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Attribute):
            yield "constructor" if function.name == "__init__" else "deleted_line", node, "pass"


def candidates(clone: Path, source: str) -> dict[str, list[Fault]]:
    found = defaultdict(list)
    for path in sorted((clone / source).rglob("*.py")):
        tree = ast.parse(path.read_bytes())
        functions = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]
        edits = [*_import_time_edits(tree.body, "module_constant"), *(e for f in functions for e in _function_edits(f))]
        for kind, node, replacement in edits:
            span = {"line": node.lineno, "start_col": node.col_offset, "end_line": node.end_lineno}
            where = {"path": path.relative_to(clone).as_posix(), **span, "end_col": node.end_col_offset}
            found[kind].append({"kind": kind, **where, "replacement": replacement})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("clone", "python", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--source", default="src")
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("pytest_args", nargs="+")
    options = parser.parse_args()
    project = Project(options.clone.resolve(), options.python.absolute(), options.pytest_args)
    pools, chance = candidates(project.clone, options.source), random.Random(options.seed)
    tests, _ = project.collect()
    clean = project.run(*project.pytest())
    if clean.status:
        raise SystemExit(f"The suite must pass before faults are seeded:\n{clean.output}")
    faults: list[Fault] = []
    labels = {
        "commit": project.run("git", "rev-parse", "HEAD").output.strip(),
        "pytest_args": options.pytest_args,
        "total_tests": len(tests),
        "faults": faults,
    }
    for kind in cycle(sorted(pools)):
        if len(faults) == options.count or not any(pools.values()):
            break
        if not pools[kind]:
            continue
        fault = pools[kind].pop(chance.randrange(len(pools[kind])))
        with project.with_fault(fault):
            try:
                failing = project.failing(timeout=clean.wall_sec * 5 + 10)
            except subprocess.TimeoutExpired:
                continue
        if failing and all("::" in test for test in failing):
            faults.append({"id": f"{project.clone.name}-{len(faults) + 1:02}", **fault, "failing": failing})
            options.output.write_text(json.dumps(labels, indent=1))


if __name__ == "__main__":
    main()
