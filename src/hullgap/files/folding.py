"""A saved pipeline as the commands take it: its steps folded into one layout and one scaling."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer

from hullgap.errors import InputError
from hullgap.estimators.records import fit_of, with_fit
from hullgap.estimators.wrappers import Units, scaler_units
from hullgap.files.encoder import TableEncoder
from hullgap.files.index_layout import IndexLayout
from hullgap.files.pipelines import FlatPipeline
from hullgap.files.preparation import TableLayout
from hullgap.files.scaling import Scaling


def folded(pipeline: Any) -> tuple[Any, TableLayout | IndexLayout, Scaling]:
    """Return the estimator, the layout and the scaling. A column that nothing fills has NaN to be filled with."""
    flat = FlatPipeline.of(pipeline, "")
    steps, width = flat.transformers, flat.estimator.n_features_in_
    names = getattr(pipeline, "feature_names_in_", None)
    layout: TableLayout | IndexLayout = IndexLayout(width, 1)
    fill, units = np.full(width, np.nan), Units(np.zeros(width), np.ones(width))
    if steps and isinstance(steps[0], TableEncoder):
        layout, scaling, names = steps[0]._layout, steps[0]._scaling, None
        if scaling.kind != "ball" or len(steps) == 1:
            steps, fill, units = steps[1:], scaling.fill, Units(scaling.centre, scaling.spread)
        if not steps:
            return flat.estimator, layout, scaling
    for step in steps:
        if _fills_every_column(step):
            fill = np.where(np.isnan(fill), step.statistics_.astype(float) * units.spread + units.centre, fill)
        elif (own := scaler_units(step)) is not None and not getattr(step, "clip", False):
            units = units.then(own)
        else:
            raise InputError(
                f"The command line cannot run this pipeline's {step!r}: it takes steps that only fill blank cells "
                "and rescale each column. Open the file in Python, with hullgap.load."
            )
    estimator = with_fit(flat.estimator, replace(fit_of(flat.estimator), feature_names_in=names))
    return estimator, layout, Scaling("standard", fill, np.asarray(units.centre), np.asarray(units.spread))


def _fills_every_column(step: Any) -> bool:
    if not isinstance(step, SimpleImputer) or step.add_indicator or not pd.isna(step.missing_values):
        return False
    return not pd.to_numeric(pd.Series(step.statistics_), errors="coerce").isna().any()
