"""The estimators that take Dask collections. Each is the local estimator with `Cluster` as its `Place`."""

from hullgap.dask.place import Cluster
from hullgap.docstrings import documented_like_its_base
from hullgap.estimators import landmark, linear, svc, svr
from hullgap.exports import exported_from


@exported_from("hullgap.dask")
@documented_like_its_base
class SVC(svc.SVC):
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

    _place = Cluster()


@exported_from("hullgap.dask")
@documented_like_its_base
class NuSVC(svc.NuSVC):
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

    _place = Cluster()


@exported_from("hullgap.dask")
@documented_like_its_base
class SVR(svr.SVR):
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

    _place = Cluster()


@exported_from("hullgap.dask")
@documented_like_its_base
class LandmarkSVC(landmark.LandmarkSVC):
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

    _place = Cluster()


@exported_from("hullgap.dask")
@documented_like_its_base
class LandmarkSVR(landmark.LandmarkSVR):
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

    _place = Cluster()


@exported_from("hullgap.dask")
@documented_like_its_base
class LinearSVC(linear.LinearSVC):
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

    _place = Cluster()


@exported_from("hullgap.dask")
@documented_like_its_base
class LinearSVR(linear.LinearSVR):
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

    _place = Cluster()
