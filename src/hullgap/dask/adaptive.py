"""Keeping an adaptive cluster from closing the workers of a fit.

Such a cluster closes the workers that have no task. Those of a fit often have none: an actor's calls are not tasks,
and between two passes over the rows only the driver works.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import distributed

KEY_PREFIX = "hullgap-"  # of every task and actor of a fit


@contextmanager
def workers_kept(client: Any) -> Iterator[None]:
    """Within the context, the cluster does not scale down a worker that has been given a task of a fit."""
    plugin = _KeepWorkers(client.id)
    try:
        client.register_plugin(plugin)
        yield
    finally:
        if client.status == "running":
            client.run_on_scheduler(_remove_plugin, plugin.name)


class _KeepWorkers(distributed.SchedulerPlugin):  # type: ignore[misc]
    """Lives on the scheduler. Workers that serve only other jobs may still be closed."""

    def __init__(self, client_id: str) -> None:
        self.name = f"{KEY_PREFIX}keep-workers-{uuid.uuid4().hex}"
        self._client_id = client_id
        self._addresses: set[str] = set()

    async def start(self, scheduler: Any) -> None:
        self._scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish not in ("processing", "memory") or not str(key).startswith(KEY_PREFIX):
            return
        state = self._scheduler.tasks[key]
        workers = state.who_has if finish == "memory" else [state.processing_on]  # a task may be stolen in between
        self._addresses.update(worker.address for worker in workers)

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        return [worker for worker in workers if worker.address not in self._addresses]

    def remove_client(self, scheduler: Any, client: str) -> None:
        """Let the workers go if the driver was killed, or closed its client in the middle of the fit."""
        if client == self._client_id:
            _remove_plugin(self.name, scheduler)


def _remove_plugin(name: str, dask_scheduler: Any) -> None:
    """Remove the plugin if it is there. It is not if Ctrl-C came before it was registered."""
    if name in dask_scheduler.plugins:
        dask_scheduler.remove_plugin(name)
