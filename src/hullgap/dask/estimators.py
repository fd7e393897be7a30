"""The estimators that take Dask collections."""

import math

from hullgap.dask import primal
from hullgap.dask.base import ClassifierOnCluster, OnCluster
from hullgap.dask.census import Census
from hullgap.dask.exact import ExactFit
from hullgap.dask.tasks import Tasks
from hullgap.docstrings import documented_like_its_base
from hullgap.errors import OptionError
from hullgap.estimators import landmark_svc, landmark_svr, linear_svc, linear_svr, outcomes, svc, svr
from hullgap.estimators.targets import warn_if_inside_tube
from hullgap.exports import exported_from
from hullgap.solvers.settings import Settings


class _ExactClassifier(ClassifierOnCluster, svc.SupportVectorClassifier):
    _is_exact = True

    def _fit_census(self, tasks: Tasks, census: Census, settings: Settings) -> None:
        margin = self._margin()
        self._require_feasible(census.classes)
        if margin.nu is not None:
            self.nu_ = float(margin.nu)
        machines, model = ExactFit(self, tasks, census, settings).classifier(margin)
        self._set_fitted(census.classes, model, machines)
        outcomes.warn_if_unfinished(census.classes, machines, self.tol)
        outcomes.print_summary(self, machines.statuses)


@exported_from("hullgap.dask")
@documented_like_its_base
class SVC(_ExactClassifier, svc.SVC):
    """`hullgap.SVC` on a Dask cluster. ``device`` and ``n_threads`` are each worker's.

    Examples
    --------
    >>> import hullgap
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> X = da.random.default_rng(0).normal(size=(400, 2), chunks=(200, 2))
    >>> y = X[:, 0] > 0
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     hullgap.dask.SVC().fit(X, y).score(X, y) > 0.9
    True
    """


@exported_from("hullgap.dask")
@documented_like_its_base
class NuSVC(_ExactClassifier, svc.NuSVC):
    """`hullgap.NuSVC` on a Dask cluster. ``device`` and ``n_threads`` are each worker's.

    Examples
    --------
    >>> import hullgap
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> X = da.random.default_rng(0).normal(size=(400, 2), chunks=(200, 2))
    >>> y = X[:, 0] > 0
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     hullgap.dask.NuSVC().fit(X, y).score(X, y) > 0.9
    True
    """


@exported_from("hullgap.dask")
@documented_like_its_base
class SVR(OnCluster, svr.SVR):
    """`hullgap.SVR` on a Dask cluster. ``device`` and ``n_threads`` are each worker's.

    Examples
    --------
    >>> import hullgap
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> X = da.random.default_rng(0).normal(size=(400, 2), chunks=(200, 2))
    >>> y = X[:, 0]
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     hullgap.dask.SVR().fit(X, y).score(X, y) > 0.9
    True
    """

    _is_exact = True

    def _require_cluster_options(self) -> None:
        super()._require_cluster_options()
        if math.isinf(self.C):
            raise OptionError("A regression with C=inf is not offered on a cluster. Use a finite C.")

    def _fit_census(self, tasks: Tasks, census: Census, settings: Settings) -> None:
        solution, model = ExactFit(self, tasks, census, settings).regressor(float(self.C), float(self.epsilon))
        self._set_machine(None, model, solution, float(self.C))
        self._keep_tube(solution, census.typical_targets)


@exported_from("hullgap.dask")
@documented_like_its_base
class LandmarkSVC(ClassifierOnCluster, landmark_svc.LandmarkSVC):
    """`hullgap.LandmarkSVC` on a Dask cluster, for rows that need not fit in its memory.

    Examples
    --------
    >>> import hullgap
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> X = da.random.default_rng(0).normal(size=(400, 2), chunks=(200, 2))
    >>> y = X[:, 0] > 0
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     hullgap.dask.LandmarkSVC().fit(X, y).score(X, y) > 0.9
    True
    """

    def _fit_census(self, tasks: Tasks, census: Census, settings: Settings) -> None:
        landmarks = primal.choose_landmarks(self, tasks, census, settings)
        posings = self._posings(census.classes)
        solutions = primal.span_solutions(posings, landmarks, self.n_threads, tasks, census, settings)
        self._keep(census.classes, landmarks, solutions)
        self._report(landmarks, solutions, census.mean_weight)


@exported_from("hullgap.dask")
@documented_like_its_base
class LandmarkSVR(OnCluster, landmark_svr.LandmarkSVR):
    """`hullgap.LandmarkSVR` on a Dask cluster, for rows that need not fit in its memory.

    Examples
    --------
    >>> import hullgap
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> X = da.random.default_rng(0).normal(size=(400, 2), chunks=(200, 2))
    >>> y = X[:, 0]
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     hullgap.dask.LandmarkSVR().fit(X, y).score(X, y) > 0.9
    True
    """

    def _fit_census(self, tasks: Tasks, census: Census, settings: Settings) -> None:
        posing = self._posing(census.typical_targets)
        landmarks = primal.choose_landmarks(self, tasks, census, settings, posing.unit)
        solution = primal.tube_solution(posing, landmarks, self.n_threads, tasks, census, settings)
        self._keep(None, landmarks, posing, solution)
        warn_if_inside_tube(census.typical_targets, self.epsilon)
        self._report(landmarks, [solution], census.mean_weight, posing.unit)


@exported_from("hullgap.dask")
@documented_like_its_base
class LinearSVC(ClassifierOnCluster, linear_svc.LinearSVC):
    """`hullgap.LinearSVC` on a Dask cluster, for rows that need not fit in its memory.

    Examples
    --------
    >>> import hullgap
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> X = da.random.default_rng(0).normal(size=(400, 2), chunks=(200, 2))
    >>> y = X[:, 0] > 0
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     hullgap.dask.LinearSVC().fit(X, y).score(X, y) > 0.9
    True
    """

    def _fit_census(self, tasks: Tasks, census: Census, settings: Settings) -> None:
        self.classes_, self._class_factors = census.classes.classes, census.classes.class_weight
        primal.fit_linear(self, tasks, census, settings)


@exported_from("hullgap.dask")
@documented_like_its_base
class LinearSVR(OnCluster, linear_svr.LinearSVR):
    """`hullgap.LinearSVR` on a Dask cluster, for rows that need not fit in its memory.

    Examples
    --------
    >>> import hullgap
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> X = da.random.default_rng(0).normal(size=(400, 2), chunks=(200, 2))
    >>> y = X[:, 0]
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     hullgap.dask.LinearSVR().fit(X, y).score(X, y) > 0.9
    True
    """

    def _fit_census(self, tasks: Tasks, census: Census, settings: Settings) -> None:
        primal.fit_linear(self, tasks, census, settings)
        warn_if_inside_tube(census.typical_targets, self.epsilon)
