"""Imports follow the table in docs/architecture.md."""

import ast
import re

from samples import ROOT


def test_a_package_imports_only_from_those_above_it():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)
    level = {name: n for n, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    source = ROOT / "src/sortal"
    assert set(level) == {path.parent.name for path in source.glob("*/__init__.py")}
    for package, own in level.items():
        for path in (source / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("sortal."):
                    assert level.get(node.module.split(".")[1], 0) <= own, (path, node.module)
