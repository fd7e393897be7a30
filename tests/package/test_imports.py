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
