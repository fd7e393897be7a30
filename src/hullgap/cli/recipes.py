"""From the options that describe a model to the recipe that fits it."""

from dataclasses import dataclass, replace
from typing import Any

import hullgap
from hullgap.cli import options as shared
from hullgap.errors import OptionError
from hullgap.files.tasks import TaskKind
from hullgap.matrices.devices import require_device
from hullgap.workflows.recipes import ClassificationRecipe, OutlierRecipe, RegressionRecipe, Search, TaskRecipe
from hullgap.workflows.scores import NamedScorer

_DEFAULT_OUTLIER_SHARE = 0.05  # scikit-learn's 0.5 would call half of the rows outliers


@dataclass(frozen=True)
class ModelOptions:
    """What the user said about the model. None is an option that was not given."""

    parameters: dict[str, Any]  # that the estimators of every task take
    C: float | None = None
    nu: float | None = None
    epsilon: float | None = None
    norm: str | None = None
    balanced: bool = False
    probabilities: bool = False
    device: str | None = None
    tuning_folds: int | None = None
    landmarks: int | str | None = None
    scoring: str | None = None
    positive: str | None = None
    tuned_kernels: tuple[str, ...] = ()  # among which --tune chooses

    def task_of(self, named: str | None, classes: Any) -> TaskKind | None:
        """Return the task that is named or that an option implies, or None if the label must tell."""
        shared.one_of("--task", named, tuple(TaskKind))
        if named == TaskKind.REGRESS or (named is None and self.epsilon is not None):
            shared.refuse("a regression", classes=classes)
            return TaskKind.REGRESS
        if named is not None:
            return TaskKind(named)
        is_for_classes = self.norm is not None or self.balanced or self.probabilities or self.positive is not None
        return TaskKind.CLASSIFY if classes or is_for_classes else None

    def check_early(self, task: TaskKind | None) -> None:
        """Refuse, before any file is read, what no task that is still possible would take."""
        try:
            self.recipe_for(task or TaskKind.CLASSIFY)
        except OptionError:
            if task is not None:
                raise
            self.recipe_for(TaskKind.REGRESS)

    def recipe_for(self, task: TaskKind) -> TaskRecipe:
        """Return the recipe, after refusing any option that is out of range or that the task does not take."""
        return replace(self._recipe_for(task), gamma=self.parameters.get("gamma", "scale"))

    def _recipe_for(self, task: TaskKind) -> TaskRecipe:
        if task == TaskKind.CLASSIFY:
            shared.refuse("classes", epsilon=self.epsilon)
            if self.landmarks is not None:
                return self._landmark_classification()
            return ClassificationRecipe(self._classifier(), self._search, self._scoring)
        for_classes = {"norm": self.norm, "balanced": self.balanced, "probabilities": self.probabilities}
        for_classes["positive"] = self.positive
        if task == TaskKind.REGRESS:
            shared.refuse("a regression", **for_classes)
            return self._regression()
        shared.refuse(
            "outliers",
            **for_classes,
            C=self.C,
            epsilon=self.epsilon,
            tune=self._tunes,
            landmarks=self.landmarks,
            scoring=self.scoring,
        )
        nu = _DEFAULT_OUTLIER_SHARE if self.nu is None else self.nu
        return OutlierRecipe(_checked(hullgap.OneClassSVM(nu=nu, **self._on_device())))

    @property
    def _tunes(self) -> bool:
        return self.tuning_folds is not None

    @property
    def _scoring(self) -> NamedScorer | None:
        """Tuning on plain accuracy would undo ``--balanced``."""
        name = self.scoring or ("balanced_accuracy" if self.balanced and self._tunes else None)
        return None if name is None else NamedScorer(name)

    @property
    def _C(self) -> float:
        return 1.0 if self.C is None else self.C

    @property
    def _shared(self) -> dict[str, Any]:
        """The parameters for any estimator. A kernel object takes its gamma from the recipe, at each fit."""
        is_named = isinstance(self.parameters.get("kernel", ""), str)
        return {name: value for name, value in self.parameters.items() if is_named or name != "gamma"}

    def _on_device(self) -> dict[str, Any]:
        require_device(self.device or "cpu")
        return self._shared | {"device": self.device or "cpu"}

    def _classifier(self) -> Any:
        weighting: dict[str, Any] = {"class_weight": "balanced" if self.balanced else None}
        if self.norm is not None:
            shared.refuse("--norm", C=self.C, tune=self._tunes, probabilities=self.probabilities, device=self.device)
            norm = shared.number("--norm", self.norm)
            return _checked(hullgap.HullClassifier(norm=norm, nu=self.nu, **self._shared, **weighting))
        parameters: dict[str, Any] = self._on_device() | weighting
        parameters |= {"probability": self.probabilities, "random_state": 0}
        if self.tuning_folds is not None:
            shared.refuse("--tune", nu=self.nu)
        if self.nu is None:
            return _checked(hullgap.SVC(C=self._C, **parameters))
        shared.refuse("--nu in a classifier", C=self.C)
        return _checked(hullgap.NuSVC(nu=self.nu, **parameters))

    def _on_landmarks(self) -> dict[str, Any]:
        shared.refuse("--landmarks", nu=self.nu, norm=self.norm)
        return self._on_device() | {"C": self._C, "n_landmarks": self.landmarks}

    def _landmark_classification(self) -> ClassificationRecipe:
        own: dict[str, Any] = {"class_weight": "balanced" if self.balanced else None, "probability": self.probabilities}
        return ClassificationRecipe(
            _checked(hullgap.LandmarkSVC(**self._on_landmarks(), **own)), self._search, self._scoring
        )

    def _regression(self) -> RegressionRecipe:
        parameters: dict[str, Any] = self._on_device() | {"C": self._C}
        if self.landmarks is not None:
            estimator: Any = _checked(hullgap.LandmarkSVR(epsilon=self.epsilon or 0.0, **self._on_landmarks()))
        elif self.nu is None:
            estimator = _checked(hullgap.SVR(epsilon=self.epsilon or 0.0, **parameters))
        else:
            shared.refuse("--nu", epsilon=self.epsilon)
            estimator = _checked(hullgap.NuSVR(nu=self.nu, **parameters))
        return RegressionRecipe(estimator, self._search, self._scoring, epsilon=self.epsilon)

    @property
    def _search(self) -> Search | None:
        if self.tuning_folds is None:
            return None
        return Search(self.tuning_folds, self.tuned_kernels, self.C is not None, "gamma" in self.parameters)


def _checked(estimator: Any) -> Any:
    from hullgap.estimators.records import check_parameters

    check_parameters(estimator)
    return estimator
