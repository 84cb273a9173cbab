import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import networkx as nx
import pytest

import qrbm_compile as qrbm

PACKAGE = Path(qrbm.__file__).parent
# A part may import only those in earlier rows.
ORDER = [
    ["errors"],
    ["support"],
    ["ir"],
    ["target"],
    ["model", "passes"],
    ["compiled", "data"],
    ["planning"],
    ["output"],
    ["program"],
    ["runtime"],
    ["learn"],
    ["cli"],
]
RANK = {part: rank for rank, parts in enumerate(ORDER) for part in parts}


def imported_parts(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("qrbm_compile"):
            names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
            yield from set(names) - {"__version__"}


def test_imports_point_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for other in set(imported_parts(ast.walk(tree))) - {part, "targets"}:
            assert RANK[other] < RANK[part], f"{path} imports {other}"


def test_no_module_imports_itself_through_others():
    """Imports inside functions count, and so do those for type checkers."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in [*PACKAGE.rglob("*.py"), *PACKAGE.glob("*/**/*.pyi")]
    }
    graph = nx.DiGraph()
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                home = resolve_name("." * node.level + (node.module or ""), module)
                for alias in node.names:
                    inner = f"{home}.{alias.name}"
                    graph.add_edge(module, inner if inner in paths else home)
    assert graph.number_of_edges() > len(paths)
    assert [circle for circle in nx.strongly_connected_components(graph) if len(circle) > 1] == []


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import qrbm_compile.cli", ["cirq", "numpy"]),
        ("from qrbm_compile import Network, load", ["cirq", "numba", "sklearn"]),
        ("from qrbm_compile import Result, load_result", ["cirq"]),
        ("from qrbm_compile import QRBMClassifier, read_data, train", ["cirq"]),
        ("import qrbm_compile.runtime.running", ["qiskit"]),
    ],
)
def test_slow_libraries_load_only_when_needed(code, unwanted):
    check = f"{code}; import sys; print([name for name in {unwanted} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"


def test_the_runtime_needs_no_import_of_its_own():
    code = "import qrbm_compile as qrbm; print(qrbm.runtime.JobLimits().circuits)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"


def test_the_reference_names_everything_public():
    reference = (PACKAGE.parent / "docs" / "reference.md").read_text(encoding="utf-8")
    for name in set(qrbm.__all__) - {"runtime"}:
        assert getattr(qrbm, name).__doc__
        assert f"`{name}" in reference
