"""How many threads to use, the pool that runs Python tasks on them, and the guard on BLAS's own threads."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ALL_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from hullgap import costs
from hullgap.errors import require_number

Task = TypeVar("Task")
Result = TypeVar("Result")

_MAX_THREADS = 1024
_CORES_KEPT_SECONDS = 1.0
_SECONDS_BETWEEN_LOOKS = 0.2


class _Shared:
    """Process-wide state. A forked child has none of its parent's threads, so it starts afresh."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_MAX_THREADS, "hullgap")  # threads start only when needed
        self.lock = threading.Lock()
        self.blas_users = 0
        self.blas_limit: Any = None

    def after_fork(self) -> None:
        if self.blas_users:
            self.blas_limit.restore_original_limits()
        _Shared.__init__(self)


_shared, _current = _Shared(), threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.after_fork)


@cache
def _native_pools() -> Any:
    return ThreadpoolController()


@lru_cache(maxsize=1)
def _usable_cores(period: int, process: int) -> int:
    """The count reads a container's limits from files, which takes as long as a small fit. So it is kept a while."""
    return int(joblib.cpu_count())


def usable_threads() -> int:
    """Return the least of: usable cores, ``OMP_NUM_THREADS`` (which joblib sets) and threadpoolctl's limit."""
    limits = [_usable_cores(int(time.monotonic() // _CORES_KEPT_SECONDS), os.getpid())]
    limits += [pool["num_threads"] for pool in _native_pools().select(user_api="openmp").info()]
    setting = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if setting.isdecimal() and int(setting) > 0:
        limits.append(int(setting))
    return int(min(limits))


def cluster_is_active() -> bool:
    """Return whether the caller is inside ``joblib.parallel_config(backend="dask")``, and not already on a worker."""
    backend = joblib.parallel.get_active_backend()[0]
    return type(backend).__name__ == "DaskDistributedBackend" and not getattr(_current, "is_on_worker", False)


def on_cluster(function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Return each task's result, through joblib."""
    return list(joblib.Parallel()(joblib.delayed(_on_worker)(function, *task) for task in tasks))


def _on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    _current.is_on_worker = True
    try:
        return function(*arguments)
    finally:
        _current.is_on_worker = False


def in_background(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Start the call on another thread."""

    def call(gpu: int | None) -> Result:
        with gpu_chosen(gpu):
            return function(*arguments)

    with suppress(RuntimeError):
        return _shared.pool.submit(call, chosen_gpu())
    finished: Future[Result] = Future()  # once the main script has ended, no thread may start
    try:
        finished.set_result(function(*arguments))
    except Exception as error:
        finished.set_exception(error)
    return finished


def wait_for(futures: Sequence[Future[Any]], until: str = ALL_COMPLETED) -> None:
    """Wait in short spells, since on Windows a wait does not hear Ctrl-C. ``until`` is as `wait` takes it."""
    is_over = all if until == ALL_COMPLETED else any
    while futures and not is_over(future.done() for future in futures):
        wait(futures, _SECONDS_BETWEEN_LOOKS, until)


def chosen_gpu() -> int | None:
    """Return the GPU that this thread's work is tied to, if any. A team's helpers take it over."""
    return getattr(_current, "gpu", None)


@contextmanager
def gpu_chosen(gpu: int | None) -> Iterator[None]:
    before, _current.gpu = chosen_gpu(), gpu
    try:
        yield
    finally:
        _current.gpu = before


class _Stop:
    """A flag that any thread may set. No thread waits for it."""

    is_set = False


class Team:
    """The threads of one fit or prediction. Their number is looked up only if some work is shared out."""

    def __init__(self, size: int | None = None, stops: tuple["_Stop", ...] = (), deadline: float = math.inf) -> None:
        self._size = size
        self._deadline = deadline
        self._stops = stops or (_Stop(),)  # any ends its work, and it sets the last

    @classmethod
    def of(cls, n_threads: int | None) -> "Team":
        """From a user's option, unless a team is `lent` to this thread."""
        if n_threads is not None and n_threads != -1:
            require_number("n_threads", n_threads, least=1, whole=True)
        return getattr(_current, "team", None) or cls(n_threads)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Be the team of every fit and prediction that this thread starts in the context."""
        before, _current.team = getattr(_current, "team", None), self
        try:
            yield
        finally:
            _current.team = before

    def __reduce__(self) -> tuple[Any, ...]:
        return Team, (1,)  # a cluster gives each task one thread

    @property
    def size(self) -> int:
        if self._size is None or self._size == -1:
            self._size = usable_threads()
        return self._size

    def fresh(self) -> "Team":
        """Return a team of the same size for later work, which nothing that stops this one will stop."""
        return Team(self._size)

    def threads_for(self, work: float) -> int:
        """Return the threads that are worth using for that much work."""
        return min(self.size, _MAX_THREADS) if work > costs.MIN_PARALLEL_WORK else 1

    def part(self, size: int = 1) -> "Team":
        """Return a smaller team, for work that is already shared out. It stops when this team does."""
        return Team(size, self._stops, self._deadline)

    def child(self, size: int) -> "Team":
        """Return a team like this one, except that its own failure does not stop this team."""
        return Team(size, (*self._stops, _Stop()), self._deadline)

    def until(self, deadline: float) -> "Team":
        """Return the same team, whose work ends with `OutOfTime` once the monotonic clock passes the deadline."""
        return Team(self._size, self._stops, deadline)

    def stop(self) -> None:
        """End this team's work, from any thread."""
        self._stops[-1].is_set = True

    def check(self) -> None:
        """End this thread's work if a team-mate has failed or been interrupted."""
        for stop in self._stops:
            if stop.is_set:
                raise _Stopped

    def check_time(self) -> None:
        """Do as `check`, and also end this thread's work if the deadline has passed."""
        self.check()
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def run(self, work: Callable[[Task], None], tasks: Sequence[Task]) -> None:
        """Do every task. An error or Ctrl-C in one thread ends the others at their next task."""
        pending = deque(tasks)  # threads may pop it at once, where a shared iterator would need the GIL
        errors: list[BaseException] = []

        def drain() -> None:
            try:
                for task in _popped(pending):
                    self.check_time()
                    work(task)
            except OutOfTime as error:  # each thread will see that for itself, and the team may still be needed
                errors.append(error)
            except BaseException as error:
                errors.append(error)
                self.stop()

        def help_on(gpu: int | None) -> None:
            with gpu_chosen(gpu):
                drain()

        helpers = min(self.size, len(tasks)) - 1 if len(tasks) > 1 else 0
        futures: list[Future[None]] = []
        with suppress(RuntimeError):  # once the main script has ended no thread may start, so this one works alone
            futures.extend(_shared.pool.submit(help_on, chosen_gpu()) for _ in range(helpers))
        try:
            drain()
            wait_for(futures)
        except BaseException:
            self.stop()
            raise
        if errors:
            raise next((error for error in errors if not isinstance(error, _Stopped)), errors[0])


def _popped(pending: deque[Task]) -> Iterator[Task]:
    while True:
        try:
            task = pending.popleft()
        except IndexError:
            return
        yield task


class OutOfTime(Exception):
    """Ends work that has run past its team's deadline."""


class _Stopped(BaseException):
    """Unwinds a thread whose team-mate failed or was interrupted."""


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Counted, since overlapping threadpoolctl contexts would leave it there."""
    with _shared.lock:
        if not _shared.blas_users:
            _shared.blas_limit = _native_pools().limit(limits=1, user_api="blas")
        _shared.blas_users += 1
    try:
        yield
    finally:
        with _shared.lock:
            _shared.blas_users -= 1
            if not _shared.blas_users:
                _shared.blas_limit.restore_original_limits()
