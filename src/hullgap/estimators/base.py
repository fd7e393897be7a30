"""`Estimator`: scikit-learn's contract around a task, a trainer and the `Fit` that they give."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from hullgap.arrays import Array, Floats, Matrix, as_matrix, as_points, dense, read_only
from hullgap.errors import InputError, require_number
from hullgap.estimators.function import KernelFunction
from hullgap.estimators.options import kernel_options, memory_of, solver_settings
from hullgap.estimators.places import Place
from hullgap.estimators.validation import checked_rows
from hullgap.exports import Exportable, exported_base
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import DotProductKernel
from hullgap.kernels.naming import kind_of
from hullgap.matrices.devices import has_gpu, keeping_the_gpu
from hullgap.models.fit import Fit
from hullgap.models.model import Model, Settling
from hullgap.models.spaces import gamma_of, is_precomputed
from hullgap.models.widths import widened_model, with_columns
from hullgap.native.threads import Team
from hullgap.storage import pickles, scikit_learn
from hullgap.storage.consistency import foreign_fields
from hullgap.storage.description import Description, Role
from hullgap.storage.sparse_interface import for_the_user
from hullgap.training.exact import ExactTrainer
from hullgap.training.job import Job, Trainer, summary_of
from hullgap.training.progress import DISPLAY, verbose_display, watched
from hullgap.training.rows import Inputs
from hullgap.training.solved import Start
from hullgap.training.tasks.base import Task


class Estimator(BaseEstimator, metaclass=Exportable):  # type: ignore[misc]
    """The base of our estimators. A subclass declares its parameters, and supplies a task and a trainer.

    The public fields of ``_fit_record`` are also set as attributes, where scikit-learn's tools look for them. If a user
    assigns one, that value is used. A fit replaces these objects and never changes them, so copies may share them.
    """

    _place: ClassVar[Place] = Place()
    _for_many_rows: ClassVar[str | None] = None  # the estimator to suggest if a fit is going to be long
    # A subclass written for scikit-learn's class may extend this. Our own parameters are checked by `fit`.
    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    _fit_record: Fit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        with self._running() as job, self._inputs(job, X, y, sample_weight) as inputs:
            prepared = job.prepare(inputs)
            solved = job.calibrated(job.solve(prepared, self._warm_start()), prepared)
            job.warn(solved, prepared)
            if getattr(self, "verbose", False) and (display := DISPLAY.get()):
                display.say(summary_of(solved))
        self._keep(solved.fit)  # last, so that an error or Ctrl-C leaves the estimator as it was
        return self

    @available_if(lambda self: hasattr(self, "kernel"))  # type: ignore[untyped-decorator]
    def as_function(self, pair: int = 0) -> KernelFunction:
        """Return the machine, or one pair's, as a function in the kernel's space, with its ``norm``."""
        model = self._model
        require_number("pair", pair, least=0, most=model.machine_count - 1, whole=True)
        if not Norm(getattr(self, "norm", 2))._is_euclidean:
            raise InputError("Only a model of norm 2 is a sum of kernel functions. Read coef_ instead.")
        return KernelFunction._of_machine(model, pair)

    def to_sklearn(self) -> Any:
        """Return scikit-learn's fitted estimator with the same scores, or refuse with the reason that it has none."""
        return scikit_learn.to_sklearn(self._description(), self._record())

    @property
    def support_(self) -> Array:
        """The support vectors' positions among the training rows; a classifier's come class by class."""
        return self._model.support.astype(np.int32)

    @property
    def n_support_(self) -> Array:
        """The number of support vectors; for a classifier, of each class."""
        return self._model.lengths.astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        """The support vectors; empty for a precomputed kernel or a function."""
        model = self._model
        return self._as_attribute(model.vectors) if isinstance(model.space, Kernel) else np.empty((0, 0))

    @property
    def dual_coef_(self) -> Matrix:
        """The support vectors' coefficients, in scikit-learn's layout."""
        model = self._model
        if kind_of(model.space)._prefers_sparse_rows:  # the user's rows need not have been sparse
            return read_only(model.dual_coef)
        return self._as_attribute(model.dual_coef)

    @property
    def intercept_(self) -> Any:
        """The constant in each machine's score."""
        return self._model.intercept

    @property
    def coef_(self) -> Any:
        """The normal of each machine's plane. Only the linear kernel has it."""
        if not isinstance(self._model.space, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._as_attribute(self._model.coef)

    @property
    def _gamma(self) -> float:
        """The kernel's gamma. It is private in scikit-learn too, but widely read."""
        return gamma_of(self._model.space)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit_record" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(getattr(self, "kernel", None))
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __getstate__(self) -> pickles.State:
        state = {name: value for name, value in super().__getstate__().items() if name != "_fit_record"}
        if "_fit_record" in vars(self):
            state |= pickles.attributes_of(self._assigned())
        return pickles.numbered(state)

    def __setstate__(self, stored: pickles.State) -> None:
        with pickles.unpickling(type(self), stored) as state:
            super().__setstate__(state)
            if (fit := pickles.taken_fit(self.__dict__, self._description())) is not None:
                self._adopt(fit)

    def __copy__(self) -> Self:
        """Return an estimator that shares this one's attributes, with all that prediction has prepared."""
        return pickles.shallow_copy(self)

    # What a subclass supplies

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of ``__init__`` unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _task(self) -> Task:
        raise NotImplementedError

    def _trainer(self) -> Trainer:
        return ExactTrainer(kernel_options(self))

    def _check_options(self) -> None:
        """Refuse invalid values of the parameters that neither the task nor the trainer holds."""

    def _fold_random(self) -> Callable[[], np.random.RandomState] | None:
        """Return a factory of the random state that splits the probabilities' folds, or None for no probabilities."""
        return None

    # Training. A search takes these same steps, and shares what `Job.prepare` gives.

    def _job(self) -> Job:
        """Return the job, after checking every parameter. The clock of ``max_time`` starts here."""
        self._check_options()
        task, trainer = self._task(), self._trainer()
        task.check()
        trainer.check(task)
        return self._place.job_for(Job(task, trainer, solver_settings(self), self._fold_random()))

    @contextmanager
    def _running(self) -> Iterator[Job]:
        """Yield the job, in a context that shows its progress."""
        job = self._job()
        is_verbose = getattr(self, "verbose", False)
        display = verbose_display(self, job.settings.tol, self._for_many_rows) if is_verbose else nullcontext()
        with display, nullcontext() if job.settings.device == "cpu" else keeping_the_gpu():
            yield job if DISPLAY.get() is None else replace(job, settings=watched(job.settings))

    def _inputs(self, job: Job, X: Any, y: Any = None, sample_weight: Any = None) -> AbstractContextManager[Inputs]:
        return self._place.inputs(self, job, X, y, sample_weight)

    def _warm_start(self) -> Start | None:
        return Start(self._record()) if getattr(self, "warm_start", False) and self.__sklearn_is_fitted__() else None

    def _keep(self, fit: Fit) -> None:
        for name in ("n_features_in_", "feature_names_in_"):  # which the last fit may have had, and this one not
            self.__dict__.pop(name, None)
        self.__dict__.update(fit.public_attributes(), _fit_record=fit)

    # The `Fit`

    def _adopt(self, fit: Fit) -> None:
        """Keep a `Fit` that may come from another computer, which may have had a GPU."""
        self._keep(fit)
        if vars(self).get("device") == "cuda" and not has_gpu():  # so that it still predicts
            self.set_params(device="auto")

    def _record(self) -> Fit:
        """Return the `Fit` with whatever the user has assigned, or raise `NotFittedError`."""
        self._require_fitted()
        return self._assigned()

    def _assigned(self) -> Fit:
        fit: Fit = vars(self).get("_fit_record", Fit())  # a linear machine may have been put together by assignment
        parameters = pickles.parameter_names(exported_base(type(self)))
        return fit.with_attributes(vars(self), ignored=foreign_fields(self._role, parameters))

    @property
    def _role(self) -> Role:
        if isinstance(self, ClassifierMixin):
            return Role.CLASSIFIER
        return Role.REGRESSOR if isinstance(self, RegressorMixin) else Role.ONE_CLASS

    def _description(self) -> Description:
        kind = exported_base(type(self))
        parameters = {name: getattr(self, name) for name in pickles.parameter_names(kind)}
        return Description(kind.__name__, self._role, parameters)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    @property
    def _model(self) -> Model:
        self._require_fitted()
        model: Model | None = getattr(vars(self).get("_fit_record"), "model", None)
        if model is None:
            raise AttributeError(f"{type(self).__name__} keeps no support vectors. Its model is coef_ and intercept_.")
        return model

    def _as_attribute(self, matrix: Matrix) -> Matrix:
        """Return a sparse copy if the training rows were sparse, and otherwise a dense view.

        The view is read-only, since prediction keeps its own arrangement of the matrix.
        """
        if isinstance(self._model.space, Kernel) and sp.issparse(self._model.vectors):
            return for_the_user(matrix)
        return read_only(dense(matrix))

    def _from_scores(self, X: Any, reduction: Callable[[Floats], Array], settling: Settling | None = None) -> Array:
        """Return the reduction of each row's scores. Only a chunk of rows has its scores at any one time."""
        model = self._model
        if self._fit_record.takes_any_width:
            model, rows = _at_one_width(model, as_points(X, "X"))
        else:
            rows = checked_rows(self, X)
        team, device = Team.of(self.n_threads), self._place.scoring_device(getattr(self, "device", "cpu"))
        return model.evaluate(rows, lambda scores, _: reduction(scores), team, device, memory_of(self), settling)


def _at_one_width(model: Model, rows: Matrix) -> tuple[Model, Matrix]:
    """Return a model and rows that have the same columns. What either lacks is zero."""
    own_width = model.vectors.shape[1]
    if isinstance(model.space, DotProductKernel) and rows.shape[1] > own_width:
        rows = as_matrix(rows[:, :own_width])  # the other columns add nothing to an inner product
    width = max(rows.shape[1], own_width)
    return (
        model if width == own_width else widened_model(model, width),
        rows if width == rows.shape[1] else with_columns(rows, width),
    )
