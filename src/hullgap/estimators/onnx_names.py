"""Letting skl2onnx take our estimators for scikit-learn's, since patched code hands it both.

It finds a converter by a model's exact type, in tables that it fills on import. Its converters then compare the model
with the classes that they imported. The attributes that they read are ones that our estimators have too.
"""

import sys


class _EitherClass:
    """Stands for two classes, in ``isinstance`` and in comparisons."""

    def __init__(self, *classes: type) -> None:
        self._classes = classes

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self._classes)

    def __eq__(self, other: object) -> bool:
        return other is self or other in self._classes

    def __hash__(self) -> int:
        return hash(self._classes[0])


def add_twins(twins: dict[type, type]) -> None:
    """Wherever the loaded modules of skl2onnx name one of the keys, make them accept its value too."""
    modules = [module for name, module in sys.modules.copy().items() if name.partition(".")[0] == "skl2onnx" and module]
    for module in modules:
        for name, value in vars(module).copy().items():
            if isinstance(value, type) and value in twins:
                setattr(module, name, _EitherClass(value, twins[value]))
            elif isinstance(value, dict):
                for theirs in twins.keys() & value.keys():
                    value.setdefault(twins[theirs], value[theirs])
