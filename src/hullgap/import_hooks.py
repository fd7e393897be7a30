"""Running a module of ours as soon as another library is imported, without importing that library for it."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def import_after(library: str, follower: str) -> None:
    """Import ``follower`` now if the library is loaded, and otherwise when it is."""
    if library in sys.modules:
        _follow(library, follower)
    else:
        sys.meta_path.insert(0, _Watcher(library, follower))


def _follow(library: str, follower: str) -> None:
    try:
        import_module(follower)
    except ImportError as error:  # a version that we do not know must still import, and so must we
        warnings.warn(f"This {library} will not take hullgap's estimators ({error}). Upgrade both.", stacklevel=2)


class _Watcher:
    """Lets the other finders find the library, and adds to what its loader does."""

    def __init__(self, library: str, follower: str) -> None:
        self._library, self._follower = library, follower

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._library:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Watcher))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _FollowedLoader(spec.loader, self._follower)  # type: ignore[assignment]
        return spec


class _FollowedLoader:
    def __init__(self, loader: Any, follower: str) -> None:
        self._loader, self._follower = loader, follower

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _follow(module.__name__, self._follower)
