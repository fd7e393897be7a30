"""The compiled loops: their rounds at every vector width, and the checks that stand between an array and a pointer."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import hullgap
from hullgap import SVC, InputError, NuSVC, costs, kernels
from hullgap.matrices.formula import cpu_matrix
from hullgap.native.active import ActiveSet, HeldVariables
from hullgap.native.inverse import shifted_inverse
from hullgap.native.library import Library, library, usable_instruction_sets
from hullgap.native.rounds import select_neighbours, select_violators
from hullgap.native.rows import RowData
from hullgap.native.sums import Terms, kernel_sums, kernel_values
from hullgap.native.threads import Team
from hullgap.native.variables import CheckedBatch, Variables
from hullgap.solvers.dual.blocks import cpu
from hullgap.solvers.settings import Method
from tests.judging import dirty_rows, forcing, judged_fit
from tests.support import blobs

X, Y = blobs(70, 6)
ROWS = cpu_matrix(kernels.Gaussian(), X).rows()
TEAM = Team(2)


@pytest.fixture
def calls(monkeypatch):
    """Lists the name of each compiled call."""
    call, made = Library.call, []
    monkeypatch.setattr(Library, "call", lambda self, name, *a: made.append(name) or call(self, name, *a))
    return made


@pytest.mark.parametrize("instructions", usable_instruction_sets())
@pytest.mark.parametrize("method", [Method.SMO, Method.BLOCKS], ids=str)
@pytest.mark.parametrize("kernel", [kernels.Gaussian(0.1), kernels.Linear(), kernels.Polynomial(2, gamma=0.1)], ids=str)
@pytest.mark.parametrize("density", [1.0, 0.1], ids=["dense", "sparse"])
def test_every_vector_width_reaches_the_optimum(instructions, method, kernel, density, use_instructions):
    use_instructions(instructions)
    rows, y, weights = dirty_rows("clean", 613, 53, np.random.default_rng(0), 3.0, 3, density)
    for model in (SVC(kernel=kernel, C=0.3), NuSVC(kernel=kernel)):
        with forcing(method):
            assert judged_fit(model.set_params(cache_size=0.1), kernel, rows, y, weights) == "optimal"
    assert library().instructions == instructions


def test_an_instruction_set_that_is_not_there_is_named(use_instructions):
    use_instructions("altivec")
    with pytest.raises(hullgap.HullgapError, match="runs only: baseline"):
        SVC().fit(X, Y)


@pytest.mark.parametrize("rows", [blobs(3000, 5), blobs(900, 5, 1.0, 6)], ids=["blocks", "many pairs"])
def test_the_thread_count_changes_no_bit(rows):
    one, *others = (SVC(n_threads=threads).fit(*rows).decision_function(rows[0]) for threads in (1, 2, 7))
    assert_array_equal(others, [one, one])


@pytest.mark.parametrize(("method", "name"), [(Method.BLOCKS, "run_round"), (Method.SMO, "solve_some")], ids=str)
def test_calls_stay_short(method, name, calls, monkeypatch):
    """With less work allowed in a call there are more of them, and the same model."""
    rows, y = blobs(2400, 5, 1.0, 2 if method == Method.BLOCKS else 12)
    with forcing(method):
        expected = SVC(n_threads=1).fit(rows, y).decision_function(rows)
        before = calls.count(name)
        calls.clear()
        monkeypatch.setattr(costs, "LONGEST_CALL", 2e4 if method == Method.BLOCKS else 5e5)
        scores = SVC(n_threads=1).fit(rows, y).decision_function(rows)
    assert_allclose(scores, expected, atol=1e-2)
    assert calls.count(name) > 2 * before


@pytest.mark.parametrize(("width", "gamma", "has_neighbours"), [(3, 30.0, True), (60, 0.01, False)])
def test_blocks_are_neighbours_only_where_rows_have_any(width, gamma, has_neighbours, monkeypatch):
    found, search = [], cpu.neighbours
    monkeypatch.setattr(cpu, "neighbours", lambda *a: found.append(search(*a)) or found[-1])
    kernel = kernels.Gaussian(gamma)
    with forcing(Method.BLOCKS):
        assert (
            judged_fit(SVC(kernel=kernel, C=100, cache_size=0.03), kernel, *blobs(800, width), np.ones(800))
            == "optimal"
        )
    assert found and any(len(places) for places in found) == has_neighbours


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("count", [40, 41, 3000])
def test_the_worst_violators_are_selected(groups, count):
    random = np.random.default_rng(0)
    gradient, side = random.normal(size=count).round(1), random.integers(0, 2 * groups, count)
    rising, falling = (
        np.where(side == np.arange(groups)[:, None] + at, gradient, sign * np.inf)
        for at, sign in ((0, -1), (groups, 1))
    )
    places = select_violators(rising, falling, 40, np.array([3, 1, 7, 5]))
    expected = set(range(count)) if count <= 40 else {1, 3, 5, 7}
    for scores in (*rising, *-falling):
        order = [k for k in np.argsort(-scores, kind="stable") if np.isfinite(scores[k]) and k not in (1, 3, 5, 7)]
        expected |= set(order[: 36 // (2 * groups)])
    assert places.tolist() == sorted(expected)


def test_the_nearest_rows_are_selected():
    free, every, seeds = np.zeros((1, 70)), np.arange(70), np.array([4, 9])
    found = select_neighbours(free, free, 20, (ROWS, every), (ROWS, seeds), None, TEAM)
    values = kernels.Gaussian()(X[seeds], X)
    assert found.places.tolist() == np.unique(np.argsort(-values)[:, :10]).tolist()
    assert found.near_value == pytest.approx(np.sort(values)[:, -10:].mean(axis=1).sum())


def variables(**changes):
    fields = {"rows": np.arange(3), "linear": np.ones(3), "lower": -np.ones(3), "upper": np.ones(3)}
    return Variables(**fields | {"groups": np.zeros(3, np.int64)} | changes)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "call",
    [
        lambda: Terms(ROWS, np.array([70]), np.ones((1, 1))),
        lambda: Terms(ROWS, np.array([-1]), np.ones((1, 1))),
        lambda: Terms(ROWS, np.arange(3), np.ones((1, 2))),
        lambda: Terms(ROWS, np.arange(3), np.ones((1, 3)), np.array([0, 4]), np.zeros((1, 1), int)),
        lambda: Terms(ROWS, np.arange(3), np.ones((1, 3)), np.array([0, 5, 3]), np.zeros((2, 1), int)),
        lambda: Terms(ROWS, np.arange(3), np.ones((1, 3)), np.array([0, 3]), np.array([[-1]])),
        lambda: Terms(ROWS, np.arange(3), np.ones((2, 3)), np.array([0, 3]), np.array([[0]])),
        lambda: kernel_sums(ROWS, np.array([70]), Terms(ROWS, np.arange(3), np.ones((1, 3))), TEAM),
        lambda: kernel_values(ROWS, np.arange(3), cpu_matrix(kernels.Gaussian(), X[:, :5]).rows(), np.arange(3), TEAM),
        lambda: RowData(np.zeros((2, 3)), 4),
        lambda: RowData(np.zeros((2, 3), int), 3),
        lambda: RowData(np.zeros((3, 2)).T, 3),
        lambda: RowData.of(X).prepared(np.zeros(5), 1.0, np.float64, False, False),
        lambda: CheckedBatch(variables(groups=np.ones(3, np.int64)), np.array([0, 3]), 1).make_feasible(
            np.zeros((1, 1)), np.zeros(3)
        ),
        lambda: CheckedBatch(variables(upper=np.ones(2)), np.array([0, 3]), 1).make_feasible(
            np.zeros((1, 1)), np.zeros(3)
        ),
        lambda: CheckedBatch(variables(), np.array([0, 3]), 1).make_feasible(np.zeros((1, 1)), read_only(np.zeros(3))),
        lambda: select_violators(np.zeros((1, 9)), np.zeros((1, 8)), 4, np.array([0])),
        lambda: select_violators(np.zeros((1, 9)), np.zeros((1, 9)), 4, np.array([9])),
    ],
)
def test_an_array_that_does_not_fit_is_refused(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.parametrize("layout", [sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize(("part", "place", "value"), [("indices", 3, 10**8), ("indices", 3, -5), ("indptr", 2, 10**8)])
def test_a_sparse_matrix_with_wild_indices_is_refused(layout, part, place, value):
    model, rows = SVC().fit(X, Y), layout(X)
    getattr(rows, part)[place] = value
    for use in (model.predict, lambda rows: SVC().fit(rows, Y), lambda rows: hullgap.check(rows, Y)):
        with pytest.raises(ValueError, match="do not fit its shape"):
            use(rows)


@pytest.mark.parametrize(
    "odd",
    [
        lambda X: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
        lambda X: X.astype(">f8"),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        np.asfortranarray,
    ],
    ids=["unaligned", "big-endian", "strided", "reversed", "by column"],
)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_odd_arrays_give_the_same_model(odd, kernel):
    rows = X @ X.T if kernel == "precomputed" else X
    expected = SVC(kernel=kernel).fit(rows, Y).decision_function(rows)
    assert_allclose(SVC(kernel=kernel).fit(odd(rows), Y).decision_function(odd(rows)), expected, atol=1e-9)


def test_a_pointer_is_never_pickled():
    with pytest.raises((ValueError, pickle.PicklingError)):
        pickle.dumps(ROWS)


@pytest.mark.parametrize("instructions", usable_instruction_sets())
@pytest.mark.parametrize("order", [1, 23, 24, 25, 130, 400])
def test_the_inverse_is_numpys_on_any_number_of_threads(order, instructions, use_instructions):
    use_instructions(instructions)
    random = np.random.default_rng(order)
    values, shifts = kernels.Gaussian(0.2)(random.normal(size=(order, 3))), random.normal(size=order)
    given = values + shifts + shifts[:, None]
    one, three = (shifted_inverse(given, shifts, 1e-6, Team(threads)) for threads in (1, 3))
    expected = np.linalg.inv(values + 1e-6 * np.eye(order))
    assert_allclose(one, expected, atol=1e-6 * np.abs(expected).max())
    assert_array_equal(one, three)
    assert_array_equal(one, one.T)
    given[-1, -1] -= 1.1
    assert shifted_inverse(given, shifts, 1e-6, TEAM) is None


@pytest.mark.parametrize("instructions", usable_instruction_sets())
@pytest.mark.parametrize("seed", range(12))
def test_the_gaps_sums_are_those_of_their_definitions(seed, instructions, use_instructions):
    """The gradients have ties, and the problems end anywhere in a vector."""
    use_instructions(instructions)
    random = np.random.default_rng(seed)
    starts = np.r_[0, random.integers(4, 70, 11).cumsum()]
    size = starts[-1]
    upper, groups = random.integers(1, 4, size) * 1.0, np.arange(size) % 2
    dual, gradient = upper * random.choice([0, 0.25, 1], size), random.integers(-9, 9, size) / 8
    error = random.random(size) / 100
    batch = CheckedBatch(Variables(np.arange(size), np.ones(size), np.zeros(size), upper, groups), starts, 2)
    biases, sums = batch.sum_gap((dual, gradient, np.zeros(size), error), np.ones(11), None, 2)

    def excess(own, bias, doubt):
        residual = gradient[own] - bias
        return (upper - dual)[own] @ np.maximum(residual + doubt, 0) + dual[own] @ np.maximum(doubt - residual, 0)

    for problem in range(11):
        span = np.arange(starts[problem], starts[problem + 1])
        members = [span[groups[span] == group] for group in (0, 1)]
        for own, bias in zip(members, biases[problem], strict=True):
            assert excess(own, bias, 0) == min(excess(own, other, 0) for other in gradient[own])
        with_errors = sum(excess(own, bias, error[own]) for own, bias in zip(members, biases[problem], strict=True))
        rising, falling = (
            np.where(dual < upper, gradient + error, -np.inf),
            np.where(dual > 0, gradient - error, np.inf),
        )
        assert sums.excess[problem] == pytest.approx(with_errors)
        assert sums.violation[problem] == max(0, *(rising[own].max() - falling[own].min() for own in members))


@pytest.mark.parametrize("has_twins", [False, True])
@pytest.mark.parametrize("count", [1, 50, 60_000])
def test_an_active_set_is_a_copy_that_goes_back(count, has_twins):
    random = np.random.default_rng(count)
    size = 2 * count
    rows = np.arange(size) // 2 if has_twins else np.arange(size)
    variables = Variables(rows, random.normal(size=size), np.zeros(size), np.ones(size), np.arange(size) % 2)
    held = HeldVariables(variables, 2, size, random.choice([0, 0.5, 1], size))
    places = np.sort(random.choice(size, count, replace=False))
    active = ActiveSet(held, places, Team(3))
    assert_array_equal(active.variables, variables.take(places))
    assert active.struct.distinct.count == len(np.unique(rows[places]))
    is_member = variables.groups[places] == np.arange(2)[:, None]
    assert_array_equal(active.rising, np.where(is_member & (active.dual < 1), variables.linear[places], -np.inf))
    assert_array_equal([active.highest, active.lowest], [active.rising.max(axis=1), active.falling.min(axis=1)])
    assert active.counts.free == np.count_nonzero(active.dual == 0.5)

    up, down = (
        np.array([0.3, 0.4])[variables.groups] - held.gradient,
        held.gradient - np.array([1, 2])[variables.groups],
    )
    slack = np.minimum(np.where(held.dual < 1, up, np.inf), np.where(held.dual > 0, down, np.inf))
    assert_array_equal(held.slack(np.array([1.0, 2.0]), np.array([0.3, 0.4]), Team(3)), slack)

    active.gradient += 1
    active.hand_back(np.arange(size) + 1.0, 0.5)
    is_active = np.isin(np.arange(size), places)
    assert_allclose([held.gradient, held.error], [variables.linear + is_active, is_active * (rows + 1) / 2])
