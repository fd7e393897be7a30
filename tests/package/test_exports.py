"""A public class goes by its public name, and its source can still be read."""

import importlib
import inspect
import pickle

import cloudpickle
import pytest

import hullgap

CLASSES = [
    getattr(module, name)
    for module in map(importlib.import_module, ["hullgap", "hullgap.dask", "hullgap.geometry", "hullgap.kernels"])
    for name in module.__all__
    if inspect.isclass(getattr(module, name))
]


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: f"{kind.__module__}.{kind.__name__}")
def test_the_source_of_a_public_class_can_be_read(kind):
    assert f"class {kind.__name__}" in inspect.getsource(kind)
    assert getattr(importlib.import_module(kind.__module__), kind.__name__) is kind


def test_a_pickle_names_the_package_and_not_the_file():
    content = pickle.dumps(hullgap.SVC(kernel=hullgap.kernels.Gaussian()), protocol=2)
    assert b"chullgap\nSVC\n" in content and b"chullgap.kernels\nGaussian\n" in content


def test_a_users_subclass_keeps_its_own_module_and_travels_by_value():
    class Own(hullgap.SVC):
        pass

    assert Own.__module__ == __name__ and "class Own" in inspect.getsource(Own)
    assert pickle.loads(cloudpickle.dumps(Own(C=3))).C == 3
