"""The rules of the tree that import contracts cannot state."""

import ast
import subprocess
import sys
from pathlib import Path

import grimp
import networkx as nx

PACKAGE = Path(__file__).parents[1] / "planner"


def test_no_files_import_each_other_in_a_circle():
    imports = grimp.build_graph("planner", cache_dir=None)
    edges = [(a, b) for a in imports.modules for b in imports.find_modules_directly_imported_by(a)]
    parts = nx.strongly_connected_components(nx.DiGraph(edges))
    assert [sorted(part) for part in parts if len(part) > 1] == []


def sees_tokens(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Attribute) and node.attr == "spelling":
            return True
        if isinstance(node, ast.ImportFrom) and node.module == "planner.ir.text.tokens":
            return True
    return False


def test_only_readers_see_how_an_op_was_spelled():
    seeing = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if sees_tokens(path)]
    assert seeing
    assert [path for path in seeing if not {"ir", "read"} & set(path.parts)] == []


def test_planning_an_ordinary_kernel_loads_no_slow_library():
    code = "import sys, planner; planner.plan(planner.load(sys.argv[1])); print(*sys.modules)"
    words = [sys.executable, "-c", code, "models/ascend/softmax.pto"]
    loaded = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()
    assert "ortools" in loaded
    assert not {"ml_dtypes", "networkx", "pandas", "matplotlib", "scipy"} & set(loaded)
