"""Training on a file's rows, with the preparation fitted along with the model."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from hullgap.arrays import Ints
from hullgap.errors import InputError, OptionError
from hullgap.estimators.records import fit_of
from hullgap.files.cells import spelling
from hullgap.files.dataset import Dataset
from hullgap.files.designs import design_of
from hullgap.files.labels import label_keys
from hullgap.files.names import LONG_LIST, find_column, listed
from hullgap.files.prepared_model import PreparedModel
from hullgap.files.table import Dialect, Table
from hullgap.files.tasks import TaskKind
from hullgap.geometry import Norm
from hullgap.kernels import Kernel
from hullgap.kernels.naming import kernel_to_json
from hullgap.text import counted
from hullgap.tuning.lattice import SMALL_TABLE
from hullgap.workflows.fitting import calibrates_on_folds, full_fit, plain_fit
from hullgap.workflows.folds import fold_notes, require_folds, splits_of
from hullgap.workflows.held_out import HeldOutFile
from hullgap.workflows.leaks import deciding_columns
from hullgap.workflows.recipes import TaskRecipe
from hullgap.workflows.rows import Note, RowOptions, choose_rows
from hullgap.workflows.samples import Sample, dropped_cells
from hullgap.workflows.scores import Figures, never_predicted_note, rarer_class
from hullgap.workflows.units import in_units
from hullgap.workflows.validation import cross_validated

_MARGIN_PARAMETERS = ("C", "nu", "norm")
_FIT_ATTRIBUTES = ("n_support", "duality_gap", "n_iter", "fit_status", "margin", "nu", "missed_share")


class ValidationOptions(NamedTuple):
    """How the user wants a model judged."""

    folds: int  # of a search and of the cross-validation
    validates: bool = False
    held_out: str | None = None
    positive: str | None = None


class Training(NamedTuple):
    """A trained model, and the figures of its fit under their JSON keys."""

    model: PreparedModel
    figures: Figures
    validation: Figures  # empty if no rows were held out


class _Files(NamedTuple):
    data: Dataset
    scale: str
    weights_column: str | None
    dropped: Ints | None
    held_out: HeldOutFile | None


def train_on_file(
    recipe_for: Callable[[TaskKind], TaskRecipe],
    file: str,
    dialect: Dialect,
    options: RowOptions,
    assessment: ValidationOptions,
    *,
    note: Note,
    progress: Callable[[], AbstractContextManager[None]],
    check_layout: Callable[[object], None] | None = None,
) -> Training:
    """Return the model trained on the file, inside the context that ``progress`` gives."""
    data, scale, weights_column, dropped, held_out = _read(file, dialect, options, assessment.held_out, note)
    if check_layout is not None:
        check_layout(data.layout)
    recipe = _suited(recipe_for(data.task), data, options, assessment.positive, note)
    needs_folds = assessment.validates or recipe.search is not None
    sample = Sample.of(data, assessment.folds, dropped) if needs_folds or calibrates_on_folds(recipe, data) else None
    if sample is not None:
        if needs_folds:
            require_folds(sample, assessment.folds)
        elif not splits_of(sample, assessment.folds):
            raise InputError("--probabilities needs rows to hold out, and these --groups or --time leave none.")
        note(*fold_notes(sample))

    validation: Figures = {}
    with progress():
        began = time.perf_counter()
        model, search = plain_fit(recipe, data, scale) if sample is None else full_fit(recipe, sample, scale)
        seconds = time.perf_counter() - began
        if recipe.search is not None and not search:
            raise InputError("No fold has the rows that its score needs. Lower --folds, or choose another --scoring.")
        if sample is not None and assessment.validates:
            validation = _cv_figures(recipe, sample, scale, assessment.folds, note)
    support_lines = data.lines[fit_of(model.estimator_).kernel_model.support]
    model = replace(model, positive=recipe.positive, weights_column=weights_column, support_lines=support_lines)
    if held_out is not None:
        validation |= _prefixed("held_out_", held_out.figures(model, recipe, note))

    figures = (
        _figures(model.estimator_, data, seconds) | recipe.figures(model.estimator_, data.y, data.weights) | search
    )
    figures["reading"] = data.reading_json()
    if recipe.scoring is not None:
        figures["scoring"] = recipe.scoring.name
    if data.task == TaskKind.CLASSIFY:
        figures["deciding_columns"] = deciding = deciding_columns(data)
        if deciding:
            verb = "separates" if len(deciding) == 1 else "each separate"
            note(f"warning: {listed(deciding)} alone {verb} the classes; is it a leak? If so, use --drop.")
    if data.task == TaskKind.OUTLIERS and (least := model.estimator_.training_p_values_.min()) > model.estimator_.nu:
        note(f"warning: no row can be marked, since the least p-value here is {least:.3g}. Raise --nu above that.")
    if search and not validation:
        note("The best tuning score is no estimate for new rows. For one, add --cv or --held-out.")
    return Training(model, figures, validation)


def _read(file: str, dialect: Dialect, options: RowOptions, second_file: str | None, note: Note) -> _Files:
    """Return what training needs of the files, so that their cells need not be kept."""
    source = options.read(file, dialect)
    data, scale = choose_rows(source, options, note)
    weights_column = options.weights
    if weights_column is not None and isinstance(source, Table):
        weights_column = find_column(source, weights_column, "--weights")
    held_out = None
    if second_file is not None:
        held_out = HeldOutFile.read(second_file, dialect, data, bool(options.classes))
        note(*held_out.shared_group_notes(source))
    return _Files(data, scale, weights_column, dropped_cells(source, data), held_out)


def _suited(recipe: TaskRecipe, data: Dataset, options: RowOptions, wanted: str | None, note: Note) -> TaskRecipe:
    """Return the recipe with what the whole file settles: the kind of search, the norm's units, the positive class."""
    if recipe.search is not None:
        recipe = replace(recipe, search=recipe.search._replace(walks=len(data.y) > SMALL_TABLE))
    if options.units:
        recipe.estimator.norm = in_units(recipe.estimator.norm, options.units, design_of(data.X, data.layout))
    if data.task == TaskKind.REGRESS:
        note("Standardised the target for the fit. Predictions and --epsilon are in its own units.")
    if data.task != TaskKind.CLASSIFY:
        return recipe
    if wanted is None:
        positive = rarer_class(data.y, data.weights, data.class_order)
    else:
        positive = _class_named(wanted, data, options.exact_text)
    return replace(recipe, positive=positive, scoring=recipe.scoring and replace(recipe.scoring, positive=positive))


def _class_named(wanted: str, data: Dataset, exact_text: bool) -> Any:
    classes = np.unique(data.y).tolist()
    names = list(map(spelling, classes))
    if (key := label_keys([wanted], classes, exact_text)[0]) not in names:
        raise OptionError(f"--positive: there is no class {wanted!r}. The classes are {listed(names, LONG_LIST)}.")
    return classes[names.index(key)]


def _cv_figures(recipe: TaskRecipe, sample: Sample, scale: str, folds: int, note: Note) -> Figures:
    found = cross_validated(recipe, sample, scale, folds)
    figures = _prefixed("cv_", recipe.validation(found.held, sample.data.y) | found.scores)
    if "cv_majority_share" in figures:
        figures["majority_share"] = figures.pop("cv_majority_share")
    if found.folds < folds:
        note(f"Only {found.folds} of the {folds} periods have rows to predict and enough earlier ones to learn from.")
    if found.untuned:
        note(f"{counted(found.untuned, 'fold')} had too few rows for a search, and took the default C and gamma.")
    if figures.get("cv_never_predicted"):
        note(never_predicted_note(figures["cv_never_predicted"]))
    return figures | {"folds": found.folds, "groups": sample.data.group_column}


def _prefixed(prefix: str, figures: Figures) -> Figures:
    return {prefix + name: value for name, value in figures.items()}


def _figures(estimator: Any, data: Dataset, seconds: float) -> Figures:
    """Return what describes a fitted estimator."""
    figures = {
        "estimator": type(estimator).__name__,
        "task": str(data.task),
        "shape": data.X.shape,
        "kernel": kernel_to_json(cast(Kernel, fit_of(estimator).kernel_model.space)),
        "seconds": seconds,
    }
    figures |= {name: value for name, value in estimator.get_params().items() if name in _MARGIN_PARAMETERS}
    figures |= {name: getattr(estimator, f"{name}_") for name in _FIT_ATTRIBUTES if hasattr(estimator, f"{name}_")}
    if isinstance(norm := figures.get("norm"), Norm):
        figures |= {"norm": norm.p, "norm_weights": norm.weights}
    return figures
