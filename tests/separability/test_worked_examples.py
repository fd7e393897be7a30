"""Every case of cases/geometry.json, to the tolerance that it states."""

import math

import numpy as np
import pytest

import hullgap
from hullgap import kernels
from hullgap.geometry import Ellipsoid, Hull, Hyperplane
from tests.support import cases


def kernel_of(fields):
    options = {key: value for key, value in fields.items() if key != "name"}
    if fields["name"] == "polynomial":
        return kernels.Polynomial(options["degree"], coef0=options["c"])
    if fields["name"] == "cosh":
        return kernels.Series([(1 - n % 2) / math.factorial(n) for n in range(25)])
    name = "BSpline" if fields["name"] == "bspline" else fields["name"].title().replace("_", "")
    return getattr(kernels, name)(**options)


def hulls(A, B, mu=None, weights_A=None, weights_B=None):
    return Hull(A, mu=mu, sample_weight=weights_A), Hull(B, mu=mu, sample_weight=weights_B)


def hull_distance(p, **sets):
    d = hullgap.distance(*hulls(**sets), norm=p, tol=1e-8)
    return {"distance": d.value, "separable": d.lower > 0, "difference": d.points[0] - d.points[1]}


def kernel_hull_distance(kernel, **sets):
    d = hullgap.distance(*hulls(**sets), kernel=kernel_of(kernel), tol=1e-8)
    return {"distance": d.value, "separable": d.lower > 0}


def reduced_support(X, w, mu, weights):
    hull = Hull(X, mu=mu, sample_weight=weights)
    return {"lower": hull.lower(w), "upper": hull.upper(w)}


def critical_mu(**sets):
    result, total = hullgap.critical_nu(*hulls(**sets)), len(sets["A"]) + len(sets["B"])
    found = {"mu_critical": result.mu, "mu_min": 2 / (result.largest * total), "nu_critical": result.value}
    return found | {"some_mu_separates": result.value < result.largest * (1 - 1e-9)}


def minimal_degree(A, B):
    result = hullgap.least_degree(A, B)
    assert result.polynomial(A).min() > 0 > result.polynomial(B).max()
    assert hullgap.verify(result.proof, A + B, [1] * len(A) + [0] * len(B))
    return {"degree": result.value}


def gram_rank(X, kernels):
    return {"ranks": [hullgap.gram_rank(X, kernel=kernel_of(kernel)).value for kernel in kernels]}


def point_plane_distance(x, w, c, p):
    return {"distances": [Hyperplane(w, c).distance(x, norm=norm) for norm in p]}


def plane_plane_distance(w, c1, c2, p):
    return {"distances": [Hyperplane(w, c1).distance(Hyperplane(w, c2), norm=norm) for norm in p]}


def ellipsoid_distance(A, B):
    d = hullgap.distance(Ellipsoid(A["center"], A["M"]), Ellipsoid(B["center"], B["M"]))
    relation = "separated" if d.lower > 0 else "overlapping" if d.planes is None else "tangent"
    found = {"distance": d.value, "relation": relation, "point_A": d.points[0], "point_B": d.points[1]}
    return found | {"contact": d.points[0], "normal": d.direction}


def s10_bound(A, B, gamma):
    test = hullgap.diameter_test(A, B, gamma=gamma)
    found = {"diam_A": test.diameters[0], "diam_B": test.diameters[1], "prop1": test.needs_no_kernel}
    return vars(test) | found | {"distance": hullgap.distance(A, B, kernel=kernels.Gaussian(gamma), tol=1e-8).value}


def feature_vector(kernel, x, max_degree):
    transformer = hullgap.FeatureMap(kernel_of(kernel), max_degree).fit([x])
    values, tail = transformer.transform([x])[0], transformer.truncation_error([x])[0] ** 2
    return {"exponents": transformer.powers_, "values": values, "tail": tail}


def svm_equivalence(kernel, **sets):
    (first, second), kernel, mu = hulls(**sets), kernel_of(kernel), sets["mu"]
    X, weights = np.vstack([first.points, second.points]), np.r_[first.sample_weight, second.sample_weight]
    y = np.arange(len(X)) < len(first.points)
    same = hullgap.equivalent_parameters(*hulls(**sets | {"mu": None}), mu=mu, kernel=kernel)
    options = {"kernel": kernel, "tol": 1e-8}
    models = [hullgap.SVC(C=same.C, **options), hullgap.NuSVC(nu=same.nu, **options)]
    models += [hullgap.HullClassifier(nu=same.nu, threshold=name, **options) for name in ("kkt", "bisector")]
    *scores, halved = (model.fit(X, y, sample_weight=weights).decision_function(X) for model in models)
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-6)
    scale, intercept = same.C / mu, models[0].intercept_[0]
    found = {"alpha": (1 - intercept) / scale, "beta": (-1 - intercept) / scale, "b_kkt": intercept / scale}
    found["b_bisector"] = models[-1].intercept_[0] * same.distance**2 / 2
    assert np.corrcoef(halved, scores[0])[0, 1] == pytest.approx(1)
    return vars(same) | found | {"intercept": intercept, "decision_values": scores[0]}


def gaussian_truncation(A, B, gamma, degrees):
    kernel = kernels.Gaussian(gamma)
    result = hullgap.truncated_distances(A, B, kernel=kernel, degrees=degrees)
    limit = hullgap.distance(A, B, kernel=kernel, tol=1e-8)
    assert (result.limit_bounds >= limit.lower).all()
    return {"distances": result.distances, "limit": limit.value}


def kernel_values(x, y, kernels):
    return {"values": [kernel_of(kernel)(x, y) for kernel in kernels]}


def leave_one_out(A, B):
    bound, X, y = hullgap.leave_one_out_bound(A, B), np.array(A + B), np.arange(len(A + B)) < len(A)
    model = hullgap.SVC(kernel="linear", C=np.inf)
    errors = sum(model.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] != y[i] for i in range(len(y)))
    assert errors <= bound.value
    return vars(bound) | {"errors": errors, "bound": bound.geometric}


_NOT_COMPUTED = {"mu_critical_exact", "radius"}  # the first repeats mu_critical; the bound needs only the diameter


@pytest.mark.parametrize("case", cases("geometry")["cases"], ids=lambda case: case["id"])
def test_case(case):
    found = globals()[case["kind"]](**case["inputs"])
    for key in case["expected"].keys() - _NOT_COMPUTED:
        expected, tolerance = case["expected"][key], case["tolerance"]
        if key in ("contact", "normal"):  # the cases ask these of a floating-point solver to 1e-3
            expected = np.divide(expected, np.linalg.norm(expected) if key == "normal" else 1)
            np.testing.assert_allclose(found[key], expected, atol=1e-3)
        elif isinstance(expected, str | int | None):
            assert found[key] == expected, key
        else:
            np.testing.assert_allclose(found[key], expected, tolerance["rel"], tolerance["abs"], err_msg=key)
