"""The public surface is kept for good. `surface.txt` may gain lines and defaults, but may lose nothing."""

import dataclasses
import enum
import importlib
import inspect
import re

import numpy as np
import typer.main

import hullgap
from hullgap.cli import app
from tests.support import ROOT, blobs

PINNED = (ROOT / "tests/surface.txt").read_text("utf-8").splitlines()
MODULES = ["hullgap", "hullgap.geometry", "hullgap.kernels", "hullgap.plot", "hullgap.dask", "hullgap.svm"]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"]))


def members(name, kind):
    """Those that hullgap defines, not those inherited from other libraries."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("hullgap")]
    names = {member for base in own for member in vars(base)} | set(getattr(kind, "__dataclass_fields__", ()))
    for member in sorted(member for member in names if not re.match(r"_|set_\w+_request|set_output", member)):
        value = getattr(kind, member, None)
        detail = (
            f" = {value}" if isinstance(value, enum.Enum) else signature(value) if inspect.isfunction(value) else ""
        )
        yield f"{name}.{member}{detail}"


def python_surface():
    for module in MODULES:
        for name in sorted(importlib.import_module(module).__all__):
            value = getattr(importlib.import_module(module), name)
            if module == "hullgap.svm":  # which only repeats names
                yield f"{module}.{name}"
                continue
            is_plain = inspect.isclass(value) and issubclass(value, enum.Enum | Exception)
            yield f"{module}.{name}{'' if is_plain else signature(value)}"
            if inspect.isclass(value) and module != "hullgap.dask":
                yield from members(f"{module}.{name}", value)
    X, y = blobs(20, shift=9.0)
    A, B, model = X[y == 0], X[y == 1], hullgap.SVC().fit(X, y)
    report, degree = hullgap.check(X, y, removal=True), hullgap.least_degree(A, B)
    results = [
        report,
        report.pairs[0],
        report.pairs[0].removal,
        report.proof,
        hullgap.verify(report.proof, X, y),
        hullgap.verify(report.proof, X, y).pairs[0],
        degree,
    ]
    results += [degree.polynomial, hullgap.distance(A, B), hullgap.critical_nu(A, B), hullgap.diameter_test(A, B)]
    results += [hullgap.equivalent_parameters(A, B, C=1), hullgap.leave_one_out_bound(A, B), model.as_function()]
    results += [hullgap.gram_rank(A, kernel="rbf"), hullgap.truncated_distances(A, B, kernel="rbf", degrees=[1])]
    results += [hullgap.check_covered(A, B, radius_a=0, radius_b=0), hullgap.explain(model)]
    results.append(hullgap.check_logistic(X, y))
    for result in results:
        assert dataclasses.is_dataclass(result) or isinstance(result, dict)
        yield from members(f"result {type(result).__name__}", type(result))
    kernel = hullgap.kernels.Polynomial()
    for each in (
        model,
        hullgap.NuSVC(),
        hullgap.SVR(),
        hullgap.NuSVR(),
        hullgap.QuantileSVR(),
        hullgap.OneClassSVM(),
        hullgap.LinearSVC(),
        hullgap.LinearSVR(),
        hullgap.LandmarkSVC(),
        hullgap.LandmarkSVR(),
        hullgap.HullClassifier(),
        hullgap.SVCCV(cv=2),
        hullgap.SVRCV(cv=2),
        hullgap.FeatureMap(kernel),
        hullgap.MercerMap(kernel),
        hullgap.UnitBallScaler(),
    ):
        yield from (
            f"fitted {type(each).__name__}.{name}"
            for name in sorted(vars(each.fit(X, y)))
            if re.fullmatch(r"[a-z]\w*_", name)
        )


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            yield f"command {name} {' '.join(parameter.opts + parameter.secondary_opts)} = {parameter.default}"


def keys(value, prefix):
    for key, entry in value.items():
        yield f"{prefix}.{key}"
        entry = entry[0] if isinstance(entry, list) and entry else entry
        if isinstance(entry, dict):
            yield from keys(entry, f"{prefix}.{key}")


def json_keys(cli):
    X, y = blobs(30, shift=9.0)
    np.savez("rows.npz", X=X, y=y)
    commands = [
        "train rows.npz --norm 1",
        "train rows.npz --cv --folds 2 --tune -o model",
        "predict model rows.npz",
        "explain model",
    ]
    commands += ["check rows.npz --removal --proof proof", "verify proof rows.npz", "plot rows.npz -o rows.png"]
    np.savez("targets.npz", X=X, y=X[:, 0])
    commands += ["train targets.npz --cv -o model", "predict model targets.npz"]
    commands += ["train rows.npz --task outliers --cv -o model", "predict model rows.npz"]
    commands += ["train rows.npz --landmarks 30", "check rows.npz --logistic"]
    for command in commands:
        yield from keys(cli(*command.split(), "--json").json, f"json {command.split()[0]}")


def test_the_surface_is_as_pinned(cli):
    found = list(dict.fromkeys([*python_surface(), *flags(), *json_keys(cli)]))
    with open("surface.txt", "w") as file:  # to copy from, after adding to the surface
        file.writelines(f"{line}\n" for line in found)
    assert found == PINNED


def test_the_manual_has_every_name_and_flag():
    manual = (ROOT / "docs/reference.md").read_text("utf-8") + (ROOT / "docs/command-line.md").read_text("utf-8")
    names = {name for module in MODULES for name in importlib.import_module(module).__all__}
    names |= {flag for line in PINNED if line.startswith("command") for flag in re.findall(r"(?<= )--?[\w-]+", line)}
    assert [name for name in sorted(names) if not re.search(rf"[` /]{name}\b", manual)] == []
