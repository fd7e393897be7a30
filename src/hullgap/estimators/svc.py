"""`SVC` and `NuSVC`, the drop-ins for scikit-learn's."""

import math
import time
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from hullgap.arrays import Array, Floats, Ints
from hullgap.errors import InputError, require_choice, require_number
from hullgap.estimators import outcomes
from hullgap.estimators.base import PairwiseClassifier, same_kind, shared_out
from hullgap.estimators.coupling import class_probabilities
from hullgap.estimators.labelled import Labelled, checked_data
from hullgap.estimators.pairs import pairs_of
from hullgap.estimators.posing import Machines, Margin, fit_machines
from hullgap.estimators.probability import cross_validated_sigmoids
from hullgap.estimators.scorer import Scorer
from hullgap.estimators.spaces import Space, check_kernel_options, matrix_for, resolve, take
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.devices import check_device
from hullgap.native.threads import Team
from hullgap.results import Status
from hullgap.solvers.settings import NO_STEP_LIMIT, Settings

_YES_OR_NO = (True, False)


def _has_probabilities(model: Any) -> bool:
    if model.probability == "deprecated" or not model.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SupportVectorClassifier(PairwiseClassifier):
    """The work of both classifiers. They differ only in how they state the margin."""

    degree: int
    gamma: float | str
    coef0: float
    shrinking: bool
    probability: bool | str
    tol: float
    cache_size: float
    class_weight: Any
    verbose: bool | int
    max_iter: int
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    device: str
    max_time: float | None
    warm_start: bool
    _sigmoids: Floats  # NaN without probabilities
    epsilon = 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        settings = self._settings()
        with self._all_or_nothing():
            data = checked_data(self, X, y, sample_weight, self.class_weight)
            space, matrix = self._space(data, settings)
            machines = self._fit(data, space, matrix, settings, self._warm_weights(data))
            outcomes.warn_if_unfinished(data, machines, self.tol)
            if hasattr(self, "predict_proba"):
                self._calibrate(data, space, matrix, settings, machines)
        if self.verbose:
            outcomes.print_summary(type(self).__name__, machines, len(self._scorer.support))
        return self

    @same_kind
    def decision_function(self, X: Any) -> Floats:
        """Scores: for two classes one per row, positive for ``classes_[1]``; otherwise one per class or pair."""
        if self.decision_function_shape == "ovo" and len(self._fitted().lengths) > 2:
            return self._from_scores(X, lambda scores: scores)
        return super().decision_function(X)

    @same_kind
    def predict(self, X: Any) -> Array:
        """Return the class that wins most pairs. It need not be the most probable one of `predict_proba`."""
        self._fitted()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(self.classes_) > 2:
            winners = self._from_scores(X, lambda scores: self._class_scores(scores).argmax(axis=1))
            return np.asarray(self.classes_.take(winners))
        return super().predict(X)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @same_kind
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of ``classes_``."""
        self._fitted()
        if np.isnan(self._sigmoids[0, 0]):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._from_scores(X, self._probabilities)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @same_kind
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    @property
    def probA_(self) -> Floats:
        self._fitted()
        return np.asarray(self._sigmoids[~np.isnan(self._sigmoids[:, 0]), 0])

    @property
    def probB_(self) -> Floats:
        self._fitted()
        return np.asarray(self._sigmoids[~np.isnan(self._sigmoids[:, 0]), 1])

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but widely read."""
        return float(getattr(self._fitted().space, "gamma", 0.0))

    def _probabilities(self, scores: Floats) -> Floats:
        classes = len(self.classes_)
        return class_probabilities(-scores if classes == 2 else scores, self._sigmoids, classes)

    def _stored_shapes(self) -> dict[str, tuple[type, tuple[int, ...]]]:
        return super()._stored_shapes() | {"_sigmoids": (float, (len(self._scorer.intercept), 2))}

    def _keep(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _settings(self) -> Settings:
        """Check every parameter, and start the clock."""
        self._margin()
        check_kernel_options(self.kernel, self.gamma, self.degree, self.coef0)
        for name in ("shrinking", "break_ties", "warm_start"):
            require_choice(name, getattr(self, name), _YES_OR_NO)
        require_choice("probability", self.probability, (*_YES_OR_NO, "deprecated"))
        require_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_device(self.device)
        require_number("tol", self.tol, above=0)
        require_number("cache_size", self.cache_size, above=0)
        require_number("max_iter", self.max_iter, least=-1, whole=True)
        if not isinstance(self.verbose, np.bool_):
            require_number("verbose", self.verbose, least=0, whole=True)
        if self.max_time is not None:
            require_number("max_time", self.max_time, above=0, infinite=True)
        if not isinstance(self.random_state, np.random.RandomState | None):
            require_number("random_state", self.random_state, least=0, most=2**32 - 1, whole=True)
        return Settings(
            tol=float(self.tol),
            max_steps=NO_STEP_LIMIT if self.max_iter == -1 else min(int(self.max_iter), NO_STEP_LIMIT),
            deadline=time.monotonic() + (self.max_time or math.inf),
            memory=self.cache_size * 2.0**20,
            shrinking=bool(self.shrinking),
            device=self.device,
            team=Team.of(self.n_threads),
            watch=outcomes.printer(type(self).__name__) if self.verbose else outcomes.WATCHER.get(),
        )

    def _space(self, data: Labelled, settings: Settings) -> tuple[Space, KernelMatrix]:
        if isinstance(nu := self._margin().nu, float):
            outcomes.require_feasible(nu, data)
        space = resolve(self.kernel, self.gamma, self.degree, self.coef0, data.full_rows, data.merged.weights)
        # A model that is solved in explicit features keeps a weight for each monomial of all its columns. Wide rows
        # have too many of those, however few their narrowed form has.
        return space, matrix_for(
            space, data.rows, data.merged.rows, settings.memory, settings.device, not data.is_narrowed
        )

    def _fit(
        self, data: Labelled, space: Space, matrix: KernelMatrix, settings: Settings, start: Floats | None
    ) -> Machines:
        margin = self._margin()
        machines = fit_machines(matrix, data.merged_labels, data.weights, margin, settings, start)
        if Status.HULLS_MEET in machines.statuses:
            raise outcomes.hulls_meet_error(
                data, machines, machines.statuses.index(Status.HULLS_MEET), margin, space, settings
            )
        self._adopt(
            data, Scorer.of(space, data.X, matrix, machines, *shared_out(data, machines), data.columns), machines
        )
        self._sigmoids = np.full((len(machines.gap), 2), np.nan)
        self._factors = np.where((machines.factors > 0) & (machines.factors < 1), machines.factors, 1.0)
        self.fit_status_ = int(set(machines.statuses) != {Status.OPTIMAL})
        return machines

    def _warm_weights(self, data: Labelled) -> Floats | None:
        """The last fit's weights, on the rows that are still there with the same class."""
        if not (self.warm_start and self.__sklearn_is_fitted__() and np.array_equal(self.classes_, data.classes)):
            return None
        old = self._scorer
        kept = old.support < len(data.labels)
        kept[kept] = data.labels[old.support[kept]] == np.repeat(np.arange(len(old.lengths)), old.lengths)[kept]
        # A model that was scaled down to beat w = 0 is a worse start than the weights that it came from.
        factors = getattr(self, "_factors", np.ones(len(old.intercept)))
        own_pairs = pairs_of(len(old.lengths)).against[data.labels[old.support[kept]]].T
        return data.merged.gather(old.support[kept], old.dual[:, kept] / factors[own_pairs], len(data.labels))

    def _calibrate(
        self, data: Labelled, space: Space, matrix: KernelMatrix, settings: Settings, whole: Machines
    ) -> None:
        against, unfinished = pairs_of(len(data.classes)).against, []

        def held_out_scores(shares: Floats, rows: Ints) -> Floats:
            fold = fit_machines(matrix, data.merged_labels, data.weights * shares, self._margin(), settings, whole.dual)
            scorer = Scorer.of(space, data.X, matrix, fold, *shared_out(data, fold), data.columns)
            meet = np.array([status == Status.HULLS_MEET for status in fold.statuses])
            statuses = [Status.OPTIMAL if meets else status for meets, status in zip(meet, fold.statuses, strict=True)]
            unfinished.extend([replace(fold, statuses=statuses)] if set(statuses) != {Status.OPTIMAL} else [])

            def own_pairs(scores: Floats, part: slice) -> Floats:
                scores[:, meet] = 0.0  # such a fold has nothing to say
                return np.take_along_axis(scores, against[data.merged_labels[rows[part]]], axis=1)

            held_out = take(data.X, data.merged.rows[rows])
            own = scorer.reduced(held_out, own_pairs, settings.team, settings.device, settings.memory)
            return -own if len(data.classes) == 2 else own

        self._sigmoids = cross_validated_sigmoids(data.merged, check_random_state(self.random_state), held_out_scores)
        if unfinished and not self.fit_status_:
            self.fit_status_ = int(outcomes.warn_if_unfinished(data, unfinished[0], self.tol, "A probability fold"))


class SVC(SupportVectorClassifier):
    """C-support vector classification: a drop-in for ``sklearn.svm.SVC``.

    The parameters and fitted attributes are scikit-learn's. ``C=inf`` asks for the hard margin, and
    ``kernel`` may also be one of `hullgap.kernels`. These are added:

    Parameters
    ----------
    device : "cpu", "cuda" or "auto"
        Where kernel sums are computed.
    n_threads : int or None
        By default, as many as the CPU affinity, ``OMP_NUM_THREADS`` and joblib allow.
    max_time : float or None
        Seconds after which the best model so far is returned, with a warning.
    warm_start : bool
        Start from the weights of the last fit.

    Attributes
    ----------
    duality_gap_ : array
        For each pair of classes, how far the objective can be above its least value, relative to it.
        NaN for an indefinite kernel.
    """

    C: float
    nu = 0.0

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def _margin(self) -> Margin:
        require_number("C", self.C, above=0, infinite=True)
        return Margin(C=float(self.C))


class NuSVC(SupportVectorClassifier):
    """nu-support vector classification: the widest slab between two reduced hulls.

    A drop-in for ``sklearn.svm.NuSVC``, with the additions of `SVC`. ``nu`` bounds the share of margin
    errors from above, and that of support vectors from below.
    """

    nu: float
    C = 0.0

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def _margin(self) -> Margin:
        require_number("nu", self.nu, above=0, most=1)
        return Margin(nu=float(self.nu))
