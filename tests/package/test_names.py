"""A class name has one meaning throughout the package."""

import ast
from collections import defaultdict

from tests.support import ROOT

PACKAGE = ROOT / "src/hullgap"
CLUSTER_ESTIMATORS = PACKAGE / "dask/estimators.py"  # which are named after the local ones that they extend


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for path in sorted(set(PACKAGE.rglob("*.py")) - {CLUSTER_ESTIMATORS}):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(path.relative_to(PACKAGE).as_posix())
    assert files["SVC"] == ["estimators/svc.py"]
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
