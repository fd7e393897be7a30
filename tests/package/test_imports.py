"""Heavy libraries are imported only where they are needed."""

import subprocess
import sys

from tests.support import python


def test_a_fit_loads_no_heavy_library():
    code = "import sys, hullgap; hullgap.SVC().fit([[0], [1]], [0, 1]); print(*sys.modules)"
    assert not {"clarabel", "flint", "matplotlib", "cupy", "dask"} & set(python(code).split())


def test_help_loads_no_heavy_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hullgap", "--help"], capture_output=True, text=True
    )
    assert "train" in run.stdout and not any(name in run.stderr for name in ("sklearn", "pandas", "numpy"))


def test_fits_do_without_the_packages_that_lack_wheels():
    code = """
    import sys
    sys.modules["flint"] = sys.modules["clarabel"] = None
    import hullgap

    X, y = [[0.0], [1.0], [2.0], [3.0]] * 3, [0, 0, 1, 1] * 3
    for name in "SVC NuSVC LinearSVC SVR NuSVR LinearSVR OneClassSVM QuantileSVR HullClassifier".split():
        assert len(getattr(hullgap, name)().fit(X, y).predict(X)) == len(X)
    assert hullgap.verify(hullgap.check(X, y).proof, X, y)
    A, B = [[0, 0], [3, -1]], [[2, 3], [5, 4]]  # whose nearest points depend on the norm
    for needs_one in (lambda: hullgap.gram_rank(X, kernel="linear"), lambda: hullgap.distance(A, B, norm=3)):
        try:
            needs_one()
        except hullgap.HullgapError as error:
            print(error)
    """
    exact, conic = python(code).splitlines()
    assert "pip install python-flint" in exact and "pip install clarabel" in conic
