"""Every problem, by every method, under every kind of kernel, on clean and dirty rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from hullgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM, costs, kernels
from hullgap.matrices import formula as formulas
from hullgap.matrices import narrow
from hullgap.matrices.given import FunctionMatrix
from hullgap.native.rounds import Rounds
from hullgap.native.rows import _Indicators
from hullgap.native.whole import Problems
from hullgap.solvers.dual import direct, fallbacks, schedule, whole
from hullgap.solvers.dual.blocks import acceleration
from hullgap.solvers.dual.blocks.driver import Decomposition
from hullgap.solvers.dual.blocks.shard import Shard
from hullgap.solvers.dual.interior import screening
from hullgap.solvers.settings import Method
from tests.judging import dirty_rows, forcing, judge_pair, judged_fit, judged_machine
from tests.random_fits import random_fit
from tests.support import blobs, in_domain

SMALL_BLOCKS = 0.03  # megabytes, which make blocks of 64 rows
PROBLEMS = {
    "C": lambda **options: SVC(C=2, **options),
    "nu": lambda **options: NuSVC(nu=0.6, class_weight="balanced", **options),
    "hard": lambda **options: SVC(C=np.inf, **options),
}
MACHINES = {
    "tube": lambda **options: SVR(C=2, epsilon=0.2, **options),
    "nu tube": lambda **options: NuSVR(C=2, nu=0.4, **options),
    "one class": lambda **options: OneClassSVM(nu=0.3, **options),
}
DEFINITE = {
    "linear": kernels.Linear(),
    "gaussian": kernels.Gaussian(0.2),
    "laplacian": kernels.Laplacian(0.3),
    "quadratic": kernels.Polynomial(2, gamma=0.2),
    "tanimoto": kernels.Tanimoto(),
    "chi2": kernels.ChiSquared(0.5),
}
INDEFINITE = {"sigmoid": kernels.Sigmoid(0.1, coef0=-0.5), "cubic": kernels.Polynomial(3, gamma=0.1, coef0=-1)}
KERNELS = DEFINITE | INDEFINITE
OFFERED = {
    Method.SMO: KERNELS,
    Method.BLOCKS: KERNELS,
    Method.INTERIOR_IN_FEATURES: ("linear", "quadratic"),
    Method.INTERIOR_IN_KERNEL: DEFINITE,
    Method.LOW_RANK: ("linear", "quadratic"),
    Method.FREE_ROWS: DEFINITE,
}
ENTRANCES = {
    Method.SMO: (whole, "_run"),
    Method.BLOCKS: (Decomposition, "_turn"),
    Method.INTERIOR_IN_FEATURES: (direct, "solve_in_features"),
    Method.INTERIOR_IN_KERNEL: (direct, "solve_in_kernel"),
    Method.LOW_RANK: (fallbacks, "solve_in_features"),
    Method.FREE_ROWS: (fallbacks, "solve_in_kernel"),
}


def rows_for(problem, dirt):
    """For a hard margin the classes lie well apart, and duplicates keep their class."""
    X, y, weights = dirty_rows(dirt, 200, 5, np.random.default_rng(3), 12.0 if problem == "hard" else 1.5)
    if dirt == "duplicated" and problem == "hard":
        y = 1 * (X[:, 0] > 6)
    return X, y, weights


@pytest.mark.parametrize("dirt", ["clean", "code", "duplicated", "weighted"])
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize(("method", "kernel"), [(each, name) for each in Method for name in OFFERED[each]], ids=str)
def test_each_method_says_what_it_reached(method, kernel, problem, dirt, spy):
    X, y, weights = rows_for(problem, dirt)
    if problem == "nu":  # so that the class weights are 1
        weights = weights / np.bincount(y, weights)[y] * 100
    cache_size = SMALL_BLOCKS if method == Method.BLOCKS else 200
    model, calls = (
        PROBLEMS[problem](kernel=KERNELS[kernel], cache_size=cache_size, max_iter=10**5),
        spy(*ENTRANCES[method]),
    )
    with forcing(method):
        ending = judged_fit(model, KERNELS[kernel], in_domain(KERNELS[kernel], X), y, weights)
    # A code of 9999 makes polynomial values of 1e14 and more, whose rounding only explicit features escape.
    is_ill_scaled = dirt == "code" and kernel in ("quadratic", "cubic") and method != Method.INTERIOR_IN_FEATURES
    assert is_ill_scaled or (calls and ending == "optimal")


def machine_rows(dirt):
    """The rows lie off the origin, so that a plane can part one class from it. Copies have targets of their own."""
    random = np.random.default_rng(3)
    X, _, weights = dirty_rows(dirt, 200, 5, random)
    return X + 1.5, np.tanh(X[:, 0]) + np.sin(X[:, 1]) + 0.3 * random.normal(size=200), weights


@pytest.mark.parametrize("dirt", ["clean", "code", "duplicated", "weighted"])
@pytest.mark.parametrize("problem", MACHINES)
@pytest.mark.parametrize(("method", "kernel"), [(each, name) for each in Method for name in OFFERED[each]], ids=str)
def test_each_method_solves_tubes_and_one_class(method, kernel, problem, dirt, spy):
    cache_size = SMALL_BLOCKS if method == Method.BLOCKS else 200
    model = MACHINES[problem](kernel=KERNELS[kernel], cache_size=cache_size, max_iter=10**6)
    calls = spy(*ENTRANCES[method])
    X, y, weights = machine_rows(dirt)
    with forcing(method):
        ending = judged_machine(model, KERNELS[kernel], in_domain(KERNELS[kernel], X), y, weights)
    is_ill_scaled = dirt == "code" and kernel in ("quadratic", "cubic") and method != Method.INTERIOR_IN_FEATURES
    assert is_ill_scaled or (calls and ending == "optimal")


class Shortcut(NamedTuple):
    """A path within a method, and what forces it on a small problem."""

    method: Method
    kernel: kernels.Kernel
    width: int
    cache_size: float
    witness: tuple  # a function that returns something only on this path
    patches: tuple = ()


SHORTCUTS = {
    "momentum": Shortcut(
        Method.BLOCKS,
        kernels.Gaussian(3.0),
        5,
        SMALL_BLOCKS,
        (acceleration.Momentum, "propose"),
        ((acceleration, "WARM_UP_EPOCHS", 0), (acceleration, "MIN_LINE_SEARCH_STEP", -1.0)),
    ),
    "newton": Shortcut(
        Method.BLOCKS,
        kernels.Gaussian(0.5),
        5,
        200,
        (acceleration.FaceNewton, "propose"),
        ((acceleration.FaceNewton, "steps_between_checks", lambda *_: 40),),
    ),
    "float32_solve": Shortcut(Method.SMO, kernels.Gaussian(0.004), 200, 200, (whole, "float32_solve_for")),
    "cells": Shortcut(
        Method.BLOCKS, kernels.Gaussian(1.0), 3, SMALL_BLOCKS, (formulas, "nearness_of"), ((narrow, "MIN_ROWS", 0),)
    ),
    "indicators": Shortcut(Method.BLOCKS, kernels.Gaussian(0.05), 150, SMALL_BLOCKS, (_Indicators, "of")),
}


@pytest.mark.parametrize("dirt", ["clean", "code", "duplicated", "weighted"])
@pytest.mark.parametrize("problem", PROBLEMS | MACHINES)
@pytest.mark.parametrize("name", SHORTCUTS)
def test_each_shortcut_solves_each_problem(name, problem, dirt, monkeypatch, results_of):
    shortcut, random = SHORTCUTS[name], np.random.default_rng(3)
    X, y, weights = dirty_rows(dirt, 600, shortcut.width, random, density=0.1 if name == "indicators" else 1.0)
    if name == "indicators":
        X = 1.0 * (X != 0)
    if name == "cells":
        X[:, 1] += 30 * np.floor(4 * X[:, 2])
    needs_longer_epochs = name == "momentum" and dirt == "weighted"  # few light rows are free, and each shrink ends one
    if needs_longer_epochs:
        weights = np.cbrt(weights)
    if problem == "hard":
        y = 1 * (X[:, 0] > 0.5)
    if problem == "nu":
        weights = weights / np.bincount(y, weights)[y] * 100
    for patch in shortcut.patches:
        monkeypatch.setattr(*patch)
    model = (PROBLEMS | MACHINES)[problem](kernel=shortcut.kernel, cache_size=shortcut.cache_size, tol=1e-8)
    model.set_params(shrinking=not needs_longer_epochs)
    results = results_of(*shortcut.witness)
    with forcing(shortcut.method):
        if problem in PROBLEMS:
            ending = judged_fit(model, shortcut.kernel, X, y, weights)
        else:
            ending = judged_machine(model, shortcut.kernel, X, y + np.sin(X[:, 1]), weights)
    assert ending == "optimal" and any(results)


WIDE_KERNELS = {
    "gaussian": kernels.Gaussian(0.003),
    "flat gaussian": kernels.Gaussian(1e-4),
    "linear": kernels.Linear(),
    "quadratic": kernels.Polynomial(2, gamma=0.003),
    "laplacian": kernels.Laplacian(0.003),
}
KEPT_VALUE_PATHS = {
    "in one call": {},
    "paused": {"longest_call": 3e5},
    "float64 after float32": {"tol": 1e-7},
    "out of room": {"cache_size": 0.2, "max_iter": 10**6},
}


@pytest.mark.sweep(every=11)
@pytest.mark.parametrize("dirt", ["clean", "code", "duplicated", "weighted"])
@pytest.mark.parametrize("problem", PROBLEMS | MACHINES)
@pytest.mark.parametrize("kernel", WIDE_KERNELS)
@pytest.mark.parametrize("path", KEPT_VALUE_PATHS)
def test_kept_values_solve_each_problem(path, kernel, problem, dirt, monkeypatch, spy):
    """The classifiers have three classes, so their pairs share shelves."""
    options, formula, random = dict(KEPT_VALUE_PATHS[path]), WIDE_KERNELS[kernel], np.random.default_rng(3)
    X, y, weights = dirty_rows("clean" if (dirt, problem) == ("duplicated", "hard") else dirt, 600, 450, random, 3.0, 3)
    if kernel == "linear":  # rows of about unit length, as embeddings are
        X /= 20
    if problem == "nu":
        weights = weights / np.bincount(y, weights)[y] * 100
    monkeypatch.setattr(costs, "LONGEST_CALL", options.pop("longest_call", costs.LONGEST_CALL))
    model, calls = (PROBLEMS | MACHINES)[problem](kernel=formula, **options), spy(Problems, "solve_some")
    if problem in PROBLEMS:
        ending = judged_fit(model, formula, X, y, weights)
    else:
        ending = judged_machine(model, formula, X + 0.2, y + np.sin(X[:, 1]), weights)
    is_ill_scaled = dirt == "code" and kernel in ("quadratic", "linear")
    assert calls and (ending == "optimal" or is_ill_scaled)


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.parametrize("dirt", ["clean", "huge code", "heavy tails"])
@pytest.mark.parametrize("problem", MACHINES)
@pytest.mark.parametrize("method", list(Method)[:4], ids=str)
def test_a_cut_machine_has_a_true_gap(method, problem, dirt, steps):
    model = MACHINES[problem](kernel="linear", max_iter=steps, cache_size=SMALL_BLOCKS)
    with forcing(method):
        assert judged_machine(model, kernels.Linear(), *machine_rows(dirt)) == "unfinished" and model.n_iter_ <= steps


@pytest.mark.parametrize(("gamma", "samples"), [(0.1, True), (5.0, False)], ids=["wide", "narrow"])
def test_blocks_that_barely_change_give_way_to_a_sample_of_the_violators(gamma, samples, spy):
    random, kernel = np.random.default_rng(0), kernels.Gaussian(gamma)
    X = random.normal(size=(4000, 6))
    y = np.sin(X[:, 0]) + 0.3 * random.normal(size=len(X))
    rounds = spy(Rounds, "run")
    with forcing(Method.BLOCKS):
        ending = judged_machine(SVR(kernel=kernel, C=10), kernel, X, y, np.ones(len(X)))
    assert ending == "optimal" and any(depth > 0 for *_, depth in rounds[:3]) == samples


@pytest.mark.parametrize("steps", [1, 4, 30])
@pytest.mark.parametrize("dirt", ["clean", "huge code", "heavy tails"])
@pytest.mark.parametrize("problem", ["C", "nu"])
@pytest.mark.parametrize("method", list(Method)[:4], ids=str)
def test_a_cut_fit_has_a_true_gap_and_beats_no_model(method, problem, dirt, steps):
    model = PROBLEMS[problem](kernel="linear", max_iter=steps, cache_size=SMALL_BLOCKS)
    with forcing(method):
        ending = judged_fit(
            model.set_params(**{"C": 1e3} if problem == "C" else {}), kernels.Linear(), *rows_for(problem, dirt)
        )
    assert model.n_iter_[0] <= steps and (ending == "unfinished" or steps == 30)


@pytest.mark.parametrize("seed", range(40))
def test_random_fits(seed):
    assert random_fit(seed, large_share=0.0)[1] in ("optimal", "unfinished", "hulls meet")


@pytest.mark.sweep(every=7)
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", [kernels.Gaussian(0.1), kernels.Laplacian(0.2)], ids=str)
@pytest.mark.parametrize("dirt", ["huge code", "far row", "many codes", "heavy tails"])
def test_far_cells_cost_few_more_steps(dirt, kernel, sparse):
    """There are more rows than a frame's sample sees."""
    steps = []
    for each in ("clean", dirt):
        X, y, weights = dirty_rows(each, 4100, 20, np.random.default_rng(1), 4.0, density=0.2 if sparse else 1.0)
        model = SVC(kernel=kernel)
        assert judged_fit(model, kernel, X, y, weights, sp.csr_array(X) if sparse else X) == "optimal"
        steps.append(model.n_iter_[0] / len(model.support_))
    assert steps[1] < 3 * steps[0]


@pytest.mark.parametrize("dirt", ["code", "huge code", "far row", "many codes", "heavy tails"])
@pytest.mark.parametrize("seed", range(6))
def test_linear_fits_end_beside_far_cells(dirt, seed):
    rows = dirty_rows(dirt, 300, 5, np.random.default_rng(seed))
    assert judged_fit(SVC(kernel="linear", C=10.0 ** (seed - 2)), kernels.Linear(), *rows) == "optimal"


@pytest.mark.parametrize("method", [None, Method.SMO, Method.BLOCKS, Method.INTERIOR_IN_KERNEL], ids=str)
@pytest.mark.parametrize("far", [1e8, 1e12])
def test_a_large_column_cannot_make_hulls_meet(far, method):
    """The first column is the label. The second is far in rows of both classes, so it cancels."""
    X, y = np.array([[0, far], [0, 0], [1, far], [1, 1]]), np.array([0, 0, 1, 1])
    with forcing(method):
        ending = judged_fit(SVC(kernel="linear", C=np.inf, max_iter=10**4), kernels.Linear(), X, y, np.ones(4))
    assert ending == "optimal" or (method and ending == "unfinished")


def test_float32_alone_would_not_do(spy):
    """At this tolerance only float64 can end the fit, and with so much left, float32 resumes for the changes."""
    X, y = blobs(3000, 6, 1.5)
    resumed, kernel = spy(Shard, "resume"), kernels.Gaussian(0.5)
    with forcing(Method.BLOCKS):
        assert judged_fit(SVC(kernel=kernel, C=10, tol=1e-9), kernel, X, y, np.ones(3000)) == "optimal"
    assert resumed


def test_slow_blocks_get_low_rank_features(spy):
    X, y = blobs(4000, 2)
    calls, kernel = spy(fallbacks, "low_rank_features"), kernels.Gaussian(0.1)
    assert judged_fit(SVC(kernel=kernel, C=1e5), kernel, X, y, np.ones(4000)) == "optimal" and calls


def test_full_hulls_are_screened(spy):
    X, y = blobs(3000, 3, 9.0)
    calls = spy(screening, "solve_screened")
    with forcing(Method.INTERIOR_IN_FEATURES):
        assert judged_fit(SVC(kernel="linear", C=np.inf), kernels.Linear(), X, y, np.ones(3000)) == "optimal" and calls


@pytest.mark.parametrize("kernel", ["gaussian", "linear", "sigmoid"])
@pytest.mark.parametrize("dirt", ["clean", "code", "weighted"])
@pytest.mark.parametrize("form", ["table", "function", "function in blocks"])
def test_a_users_kernel(form, dirt, kernel, spy):
    (X, y, weights), formula = rows_for("C", dirt), KERNELS[kernel]
    model = SVC(kernel="precomputed" if form == "table" else lambda A, B: formula(A, B))
    model.set_params(cache_size=SMALL_BLOCKS if form == "function in blocks" else 200)
    calls = spy(FunctionMatrix, "sums")
    model.fit(formula(X) if form == "table" else X, y, weights)
    assert bool(calls) == (form == "function in blocks") and model.fit_status_ == 0
    found = judge_pair(model, formula, X, y, weights, 0, 0, 1)
    assert found.violation <= 1.01 * model.tol and np.isnan(model.duality_gap_[0]) == (kernel == "sigmoid")
    assert not model.duality_gap_[0] < found.gap - found.gap_rounding - 1e-12


@pytest.mark.parametrize("model", [SVC(C=100), NuSVC(), NuSVC(kernel="sigmoid")], ids=str)
@pytest.mark.parametrize("classes", [2, 4])
def test_with_no_time_at_all_there_is_still_a_model(model, classes, monkeypatch, ticking_clock):
    ticking_clock(1e-6)
    monkeypatch.setattr("hullgap.solvers.settings._MIN_GRACE_SECONDS", -1.0)
    monkeypatch.setattr("hullgap.solvers.settings._GRACE", -1.0)
    X, y = blobs(3000, 5, 3.0, classes)
    with pytest.warns(ConvergenceWarning) as said:
        model.set_params(max_time=1e-9).fit(X, y)
    assert "Raise max_time" in str(said[-1].message) and np.isfinite(model.decision_function(X)).all()
    assert not (model.duality_gap_ < 0.99).any()


def test_a_warm_start_goes_on_from_a_model_that_was_scaled_down():
    X, y = blobs(300, 3)
    model = SVC(kernel="linear", C=100, max_iter=3000, warm_start=True)
    with forcing(Method.SMO):
        endings = [judged_fit(model, kernels.Linear(), X, y, np.ones(300)) for _ in range(60)]
    assert endings[0] == "unfinished" and endings[-1] == "optimal"


def test_the_judge_catches_a_gap_of_zero(monkeypatch):
    run = Decomposition.run
    monkeypatch.setattr(Decomposition, "run", lambda *a: (ended := run(*a)) and replace(ended, gap=0.0))
    with forcing(Method.BLOCKS), pytest.raises(AssertionError):
        judged_fit(SVC(kernel=KERNELS["gaussian"]), KERNELS["gaussian"], *rows_for("C", "clean"))


def test_the_judge_catches_a_skipped_float64_check(monkeypatch):
    refresh = Shard.refresh
    monkeypatch.setattr(Shard, "refresh", lambda shard, *a: shard.error.fill(0.0) or refresh(shard, *a))
    with forcing(Method.BLOCKS), pytest.raises(AssertionError):
        judged_fit(SVC(kernel=KERNELS["gaussian"], tol=1e-9), KERNELS["gaussian"], *rows_for("C", "clean"))


@pytest.mark.parametrize(
    ("count", "shift", "expected"),
    [
        (whole.SMALL, 1.0, "whole"),
        (whole.SMALL + 1, 1.0, "trial, then blocks"),
        (whole.TRIAL_SIZE, 12.0, "trial"),
        (whole.TRIAL_SIZE + 1, 12.0, "blocks"),
    ],
)
def test_the_size_chooses_the_first_method(count, shift, expected, spy):
    runs, turns, kernel = spy(whole, "_run"), spy(Decomposition, "_turn"), kernels.Gaussian(0.05)
    assert judged_fit(SVC(kernel=kernel), kernel, *blobs(count, 6, shift), np.ones(count)) == "optimal"
    taken = ["whole" if limits.most_rows >= count else "trial" for _, _, _, limits, *_ in runs[:1]]
    taken += ["blocks"] * bool(turns)
    assert ", then ".join(taken) == expected


@pytest.mark.parametrize(("count", "is_factorised"), [(256, True), (257, False)])
def test_the_memory_bounds_what_is_factorised(count, is_factorised, spy):
    calls, kernel = spy(direct, "solve_in_kernel"), kernels.Gaussian(2.0)
    model = SVC(kernel=kernel, C=1e5, cache_size=1)
    assert judged_fit(model, kernel, *blobs(count, 2), np.ones(count)) == "optimal"
    assert bool(calls) == is_factorised


def test_reduced_hulls_start_from_a_sample(spy):
    samples, kernel = spy(schedule, "_solve_sample"), kernels.Gaussian(0.2)
    for count, expected in ((1000, 0), (3000, 1)):
        with forcing(Method.BLOCKS):
            assert judged_fit(NuSVC(kernel=kernel, nu=0.8), kernel, *blobs(count, 5), np.ones(count)) == "optimal"
        assert len(samples) == expected
