"""Row weights that span many orders of magnitude."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap.geometry import Hull
from hullgap.matrices.merging import Merged
from hullgap.results import Status
from hullgap.separability import critical


def repeated_rows(seed, decades=12):
    """Forty rows drawn from twelve, with weights from ``10 ** -decades`` to ``10 ** decades``."""
    random = np.random.default_rng(seed)
    labels = np.arange(12) % (2 + seed % 2)
    points = random.normal(size=(12, 2)) + 3 * labels[:, None]
    drawn = np.r_[np.arange(12), random.integers(0, 12, 28)]
    return points[drawn], labels[drawn], 10 ** random.uniform(-decades, decades, 40)


@pytest.mark.parametrize("filled", [1e-20, 1e-9, 0.3, 1 - 1e-9, 1.0])
@pytest.mark.parametrize("seed", range(5))
def test_identical_rows_are_filled_in_turn_as_in_exact_arithmetic(seed, filled):
    X, y, weights = repeated_rows(seed)
    merged = Merged.of(X, y, weights, y.max() + 1)
    values = filled * merged.weights
    rows, parts = merged.share_out(values[None], merged.weights[None])
    found = np.zeros(len(y))
    found[rows] = parts[0]
    left = [Fraction(value) for value in values]
    for member, owner in zip(merged.members, merged.owners, strict=True):
        expected = min(left[owner], Fraction(weights[member]))
        left[owner] -= expected
        assert abs(found[member] - expected) <= 1e-12 * values[owner]
    assert (found <= weights * (1 + 1e-12)).all()
    if filled == 1:
        assert_allclose(found, weights, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", [hullgap.SVC, hullgap.NuSVC, hullgap.HullClassifier])
def test_a_model_certifies_its_own_training_data(kind, kernel):
    for seed in range(8):
        X, y, weights = repeated_rows(seed)
        totals = np.sort(np.bincount(y, weights))
        options = {} if kind is hullgap.SVC else {"nu": totals[0] / (totals[0] + totals[-1])}
        model = kind(kernel=kernel, **options).fit(X, y, weights)
        assert hullgap.verify(model.certify(X, y, weights), X, y), seed


@pytest.fixture
def by_simplex(monkeypatch):
    monkeypatch.setattr(critical.IN_FEATURES, "cost", lambda *_: math.inf)


def exact_critical_nu(x, positive, weights):
    """On a line, the least hinge loss is that of a constant, or of a plane with two rows on their margins."""
    rows = [
        (Fraction(at), 1 if side else -1, Fraction(weight))
        for at, side, weight in zip(x, positive, weights, strict=True)
    ]
    planes = [(0, 1), (0, -1)]
    for high in map(Fraction, x[positive]):
        planes += [(2 / (high - low), 1 - 2 * high / (high - low)) for low in map(Fraction, x[~positive])]
    losses = (sum(weight * max(1 - sign * (w * at + b), 0) for at, sign, weight in rows) for w, b in planes)
    return float(min(losses) / sum(weight for *_, weight in rows))


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(("scale", "decades"), [(1, 0), (1e-7, 0), (1e-30, 1), (1e25, 1), (1, 6), (1, 12), (1, 40)])
@pytest.mark.parametrize("is_forced", [True, False], ids=["by simplex", "by any method"])
def test_the_critical_nu_holds_at_any_scale_and_spread(scale, decades, is_forced, request):
    if is_forced:
        request.getfixturevalue("by_simplex")
    positive = np.arange(14) < 7
    for seed in range(8):
        random = np.random.default_rng(seed)
        x = random.normal(size=14) + positive
        weights = scale * 10 ** random.uniform(-decades, decades, 14)
        result = hullgap.critical_nu(
            *(Hull(x[side, None], sample_weight=weights[side]) for side in (positive, ~positive))
        )
        assert result.status == Status.OPTIMAL
        assert_allclose(result.value, exact_critical_nu(x, positive, weights), rtol=1e-6)


def test_a_simplex_answer_that_is_off_is_called_stalled(by_simplex, monkeypatch):
    import scipy.optimize

    pytest.importorskip("flint")
    solve = scipy.optimize.linprog

    def halved(*arguments, **options):
        result = solve(*arguments, **options)
        result.x /= 2
        return result

    monkeypatch.setattr(scipy.optimize, "linprog", halved)
    with pytest.warns(ConvergenceWarning, match="stalled"):
        assert hullgap.critical_nu([[0.0], [2.0]], [[1.0], [3.0]]).status == Status.STALLED


def test_certify_accepts_the_training_data():
    X, y, weights = [[0.0], [0.0], [1.0]], [0, 0, 1], [1e-5, 1e5, 1]
    assert hullgap.verify(hullgap.SVC(C=1e4).fit(X, y, weights).certify(X, y, weights), X, y)
