"""Every public name's docstring describes its whole signature, and its example runs."""

import doctest
import inspect
import re
import subprocess
import sys
from enum import Enum
from importlib import import_module

import matplotlib.pyplot as plt
import pytest

PACKAGES = ["hullgap", "hullgap.geometry", "hullgap.kernels", "hullgap.plot", "hullgap.dask"]
NAMES = [
    (package, name)
    for package in PACKAGES
    for name in import_module(package).__all__
    if not inspect.ismodule(getattr(import_module(package), name))
]
EXAMPLES = [pytest.param(*each, marks=[pytest.mark.cluster] if "hullgap.dask" in each else []) for each in NAMES]


def entries(public, section):
    """Return the names in a section, each of which must have a type and a description."""
    found = re.search(rf"^{section}\n-+\n(.*?)\n\n", inspect.getdoc(public), re.MULTILINE | re.DOTALL)
    text = found[1] if found else ""
    assert not re.sub(r"\w+ : .+(\n    .+)+\n?", "", text)
    return re.findall(r"^(\w+) : ", text, re.MULTILINE)


@pytest.mark.parametrize(("package", "name"), NAMES)
def test_a_docstring_has_its_signature(package, name):
    public = getattr(import_module(package), name)
    is_class = inspect.isclass(public)
    takes_nothing = is_class and (
        issubclass(public, Enum) or public.__init__ in (Exception.__init__, ValueError.__init__)
    )
    assert entries(public, "Parameters") == ([] if takes_nothing else list(inspect.signature(public).parameters))
    if not is_class:
        assert ("\nReturns\n---" in inspect.getdoc(public)) == (inspect.signature(public).return_annotation is not None)
    elif issubclass(public, Enum):
        assert entries(public, "Attributes") == list(public.__members__)
    elif hasattr(public, "fit"):
        assert entries(public, "Attributes")


@pytest.mark.parametrize(("package", "name"), EXAMPLES)
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_its_example_runs(package, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(import_module(package), name).__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert attempted and not failed


@pytest.mark.parametrize(
    "name", [name for name in import_module("hullgap").__all__ if re.search("SV|Classifier|Map", name)]
)
@pytest.mark.filterwarnings("ignore")
def test_the_attributes_exist(name):
    kind = getattr(import_module("hullgap"), name)
    model = kind(kernel="linear") if "kernel" in inspect.signature(kind).parameters else kind()
    model.fit([[row] for row in range(12)], [0] * 6 + [1] * 6)
    assert [attribute for attribute in entries(kind, "Attributes") if not hasattr(model, attribute)] == []


@pytest.mark.slow
def test_the_package_works_without_docstrings():
    subprocess.run([sys.executable, "-OO", "-B", "-c", "import hullgap; hullgap.SVC, hullgap.check"], check=True)
