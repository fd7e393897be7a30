"""Planted wrong labels in real tables: how many of the first suspects are right, beside a logistic baseline."""

import numpy as np
import scipy.sparse as sp

from benchmarks import data
from benchmarks.measuring import heading, row

TABLES = {
    "Default.csv": "default",
    "mammography": None,
    "wdbc.data": "2",
    "data_banknote_authentication.txt": None,
    "heart_scale": None,
    "penguins.csv": "species",
}
_SHARES = (0.02, 0.05, 0.1)  # of the labels that are changed
_SEEDS = 10


def suspects():
    shares = [f"{share:.0%}: ours, baseline" for share in _SHARES]
    heading("table", "rarest class", "listed when untouched", *shares)
    for name, label in TABLES.items():
        X, y = _rows(name, label)
        means = [np.mean([_precisions(X, y, share, seed) for seed in range(_SEEDS)], axis=0) for share in _SHARES]
        figures = [f"{ours:.2f}, {baseline:.2f}" for ours, baseline in means]
        row(name, f"{np.bincount(y).min() / len(y):.1%}", f"{len(_ours(X, y))} of {len(y):,}", *figures)


def _rows(name, label):
    from hullgap.files.reading import read_rows
    from hullgap.workflows.rows import RowOptions, choose_rows

    if (path := data.folder() / "tables" / name).exists():
        table = choose_rows(read_rows(path), RowOptions(label), lambda *_: None).data
        X, y = table.X, table.y
    else:
        X, y = data.load(name)[:2]
    return X.toarray() if sp.issparse(X) else X, np.unique(y, return_inverse=True)[1]


def _precisions(X, y, share, seed):
    """Among as many first rows as were changed. A shorter list gets no credit for what it lacks."""
    random, count = np.random.default_rng(seed), y.max() + 1
    changed = random.choice(len(y), round(share * len(y)), replace=False)
    noisy = y.copy()
    noisy[changed] = (y[changed] + random.integers(1, count, len(changed))) % count
    return [np.isin(changed, rank(X, noisy)[: len(changed)]).mean() for rank in (_ours, _baseline)]


def _ours(X, y):
    import hullgap

    return hullgap.check(X, y, degree_time=0).suspects


def _baseline(X, y):
    """All rows, by the cross-validated probability of their labels."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    return np.argsort(probabilities[np.arange(len(y)), y])
