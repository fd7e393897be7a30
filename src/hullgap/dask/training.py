"""A whole fit on a cluster: agree on the classes and the kernel, solve each pair, and collect the model."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Matrix
from hullgap.dask.crew import Crew
from hullgap.dask.messages import Plan, stacked
from hullgap.dask.pair import PairSolver
from hullgap.dask.partitions import Description, checked_parts, class_totals, described, task
from hullgap.estimators import outcomes
from hullgap.estimators.labelled import Labelled, encoded_classes, present_classes
from hullgap.estimators.posing import Machines, Margin, formulation_for
from hullgap.kernels.naming import kernel_named, scaled_gamma
from hullgap.matrices.formula import cpu_matrix
from hullgap.matrices.merging import Merged
from hullgap.matrices.transform import SAMPLE_ROWS, RowTransform
from hullgap.models.model import Model
from hullgap.models.pairs import pairs_of
from hullgap.native.threads import single_threaded_blas
from hullgap.results import Status
from hullgap.solvers.settings import Settings
from hullgap.solvers.solution import Solutions


class Fit(NamedTuple):
    """What a fit on a cluster brings back."""

    classes: Labelled  # one row for each class, with its total weight
    model: Model
    machines: Machines
    shape: tuple[int, int]


def fit_on_cluster(estimator: Any, X: Any, y: Any, sample_weight: Any, settings: Settings) -> Fit:
    """Return the fit of the estimator's parameters on Dask collections."""
    margin = estimator._margin()
    with Crew(None if estimator.n_threads == -1 else estimator.n_threads) as crew, single_threaded_blas():
        parts, shape = checked_parts(crew.run, crew.results, X, y, sample_weight)
        classes = _classes(crew.results(crew.run([task(class_totals, part) for part in parts])), estimator.class_weight)
        if margin.nu is not None:
            outcomes.require_feasible(margin.nu, classes)
        step = -(-shape[0] // SAMPLE_ROWS)
        found = crew.results(crew.run([task(described, part, classes.classes, step) for part in parts]))
        parts, descriptions = [part for part, kept in zip(parts, found, strict=True) if kept], list(filter(None, found))
        sample = stacked([description.sample for description in descriptions])
        transform = RowTransform.around(_kernel(estimator, sample, descriptions), sample, shape[0])
        plan = Plan(transform, classes.classes, classes.class_weight, settings.device)
        crew.start_holders(plan, parts, [description.sample.shape[0] for description in descriptions])
        machines, model = _solve_pairs(crew, transform, sample, classes, margin, replace(settings, device="cpu"))
    if Status.HULLS_MEET in machines.statuses:
        pair = machines.statuses.index(Status.HULLS_MEET)
        witness = np.zeros(shape[0])
        witness[model.support] = np.abs(model.dual_coef_by_machine[[pair]].sum(axis=0))
        raise outcomes.meeting_error(classes, machines, pair, margin, witness, None)
    return Fit(classes, model, machines, shape)


def _classes(counted: list[tuple[Any, Floats]], class_weight: Any) -> Labelled:
    """Return the classes of all the partitions, from each one's labels and their total weights."""
    names, totals = map(np.concatenate, zip(*counted, strict=True))
    classes, labels = encoded_classes(names)
    totals = np.bincount(labels, totals).astype(np.float64)
    present, factors = present_classes(class_weight, classes, totals)
    labels = np.arange(np.count_nonzero(present))
    merged = Merged.of(None, labels, totals[present], len(labels))
    return Labelled(None, merged, None, classes[present], labels, factors[present])


def _kernel(estimator: Any, sample: Matrix, descriptions: list[Description]) -> Any:
    """Return the kernel that the estimator's parameters name, with the gamma of all the rows."""
    gamma = estimator.gamma
    if gamma == "scale" and isinstance(estimator.kernel, str) and estimator.kernel != "linear":
        entries = np.concatenate([description.entries for description in descriptions])
        sample_weight = np.repeat([description.weight for description in descriptions], 2)
        gamma = scaled_gamma(entries[:, None], sample_weight) / sample.shape[1] if np.ptp(entries) else 1.0
    return kernel_named(estimator.kernel, sample, None, gamma, estimator.degree, estimator.coef0)


def _solve_pairs(
    crew: Crew, transform: RowTransform, sample: Matrix, classes: Labelled, margin: Margin, settings: Settings
) -> tuple[Machines, Model]:
    """Return the machines of all pairs, solved one after another, and their model."""
    count = len(classes.classes)
    kernel = transform.kernel
    pairs = pairs_of(count)
    machines = Machines.empty(count, 0)
    masses = margin.masses(classes.sample_weight)
    solved = []
    for index, sides in enumerate(pairs.sides):
        formulation = formulation_for(masses, np.array([index]))
        solver = PairSolver(crew, transform, sample.shape[1], sides, margin.cap, formulation, settings)
        solutions = Solutions.of(crew.retrying(solver.solve))
        scales = machines.record(np.array([index]), solutions, margin, formulation, kernel.positive_semidefinite)
        ids, dual = solver.backend.listed()
        solved.append((ids, np.where(dual > 0, *pairs.lines[index]), dual * scales[0]))

    listed = tuple(map(np.concatenate, zip(*solved, strict=True)))
    *columns, rows = zip(*crew.retrying(lambda: crew.ask("support_vectors", *listed, machines.unit_caps)), strict=True)
    positions, labels, dual_coef = map(np.concatenate, columns)
    order = np.lexsort((positions, labels))
    lengths = np.bincount(labels, minlength=count)
    matrix = cpu_matrix(kernel, sample, transform)
    vectors = stacked(rows)[order]
    return machines, machines.as_model(matrix, kernel, positions[order], lengths, vectors, dual_coef[order].T)
