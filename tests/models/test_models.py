"""The model record, apart from classes: one machine whose coefficients need not sum to zero."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hullgap import kernels
from hullgap.matrices.formula import cpu_matrix
from hullgap.models.model import Model, Sharing
from hullgap.native.threads import Team


@pytest.mark.parametrize("total", [0.0, 7.0])
@pytest.mark.parametrize(
    "kernel", [kernels.Linear(), kernels.Gaussian(1e-3), kernels.Gaussian(), kernels.Polynomial(2)]
)
def test_a_model_scores_with_the_kernel_itself_whatever_its_matrix_shifted(kernel, total):
    random = np.random.default_rng(0)
    vectors, queries = 5 + random.normal(size=(2, 20, 3))
    dual_coef = random.normal(size=20)
    dual_coef += (total - dual_coef.sum()) / 20
    matrix = cpu_matrix(kernel, vectors)
    model = Model.solved_on(
        matrix,
        space=kernel,
        support=np.arange(20),
        vectors=vectors,
        dual_coef=dual_coef[None],
        sharing=Sharing.of_one(20),
        biases=np.array([0.5]),
        totals=np.array([total]),
        coefs={},
    )

    def scores(X):
        return model.evaluate(X, lambda scores, _: scores[:, 0], Team(), "cpu", 2**20)

    assert_allclose(scores(queries), kernel(queries, vectors) @ dual_coef + model.intercept, rtol=1e-9)
    shifts = 0.0 if matrix.shifts() is None else matrix.shifts()
    under_the_matrix = matrix.times(np.arange(20), dual_coef, Team()) + total * shifts + 0.5
    assert_allclose(scores(vectors), under_the_matrix, rtol=1e-9)
