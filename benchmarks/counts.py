"""The kernels for fingerprints and histograms, beside scikit-learn on a kernel matrix that NumPy or it computes."""

from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.measuring import Timing, apart, heading, row, timed

_ROWS = 10_000
_MODELS = [(kind, C) for kind in ("SVC", "SVR") for C in (1, 10)]


def counts():
    heading("data", "model", "fit s", "scikit-learn", "peak MB", "scikit-learn's", "its dual objective, against ours")
    for name in _SETS:
        ours = [apart(_our_fit, name, kind, C) for kind, C in _MODELS]
        gamma = ours[0][1][0]._gamma
        matrix, theirs = apart(_their_fits, name, gamma, [model for _, (model,) in ours])
        for (kind, C), (timing, _), (fit, excess) in zip(_MODELS, ours, theirs, strict=True):
            peer = Timing(matrix.seconds + fit.seconds, matrix.megabytes)
            megabytes = (f"{each.megabytes:,.0f}" for each in (timing, peer))
            row(name, f"`{kind}(C={C})`", timing, peer.over(timing), *megabytes, f"{excess:+.0e}")


def fingerprints(bits_per_part, rows=_ROWS, width=2048):
    """Seeded bits of molecules that have one of 300 scaffolds and four of 3,000 other parts, and their activities."""
    random = np.random.default_rng(0)
    bits = (width ** random.random((3300, bits_per_part)) * 7 + random.integers(7, size=(3300, 1))).astype(int) % width
    effects = random.normal(size=3300)
    parts = np.column_stack([random.integers(300, size=rows), 299 + (3000 ** random.random((rows, 4))).astype(int)])
    X = np.zeros((rows, width), np.uint8)
    np.put_along_axis(X, bits[parts].reshape(rows, -1), 1, axis=1)
    return X, np.tanh(effects[parts]).sum(axis=1) + random.normal(scale=0.5, size=rows)


def histograms():
    """The shares of the 256 grey levels in Fashion-MNIST's pictures; and how much brighter their upper halves are."""
    pictures = np.rint(255 * data.load("fashion")[0][:_ROWS]).astype(int)
    X = np.array([np.bincount(picture, minlength=256) for picture in pictures]) / pictures.shape[1]
    upper, lower = np.hsplit(pictures, 2)
    return X, upper.mean(axis=1) - lower.mean(axis=1)


_SETS = {
    "fingerprints, 3% set": (lambda: fingerprints(12), "tanimoto"),
    "fingerprints, 25% set": (lambda: fingerprints(200), "tanimoto"),
    "histograms": (histograms, "chi2"),
}


def _rows(name, kind):
    X, y = _SETS[name][0]()
    return X, (y > np.median(y)).astype(int) if kind == "SVC" else (y - y.mean()) / y.std()


def _our_fit(name, kind, C):
    import hullgap

    X, y = _rows(name, kind)
    model = getattr(hullgap, kind)(kernel=_SETS[name][1], C=C).fit(X[:500], y[:500])
    yield "warm"
    yield from (timed(lambda: model.fit(X, y))[1], model)


def _their_fits(name, gamma, our_models):
    """The matrix is computed once, and its time counts for each fit. Its memory alone is reported."""
    from sklearn import svm
    from sklearn.metrics.pairwise import chi2_kernel

    X = _rows(name, "SVC")[0]
    yield "warm"
    K, timing = timed(lambda: chi2_kernel(X, gamma=gamma) if _SETS[name][1] == "chi2" else _tanimoto(X))
    yield timing
    for (kind, C), ours in zip(_MODELS, our_models, strict=True):
        y = _rows(name, kind)[1]
        theirs, timing = timed(partial(getattr(svm, kind)(kernel="precomputed", C=C).fit, K, y))
        yield timing, _objective(theirs, K, y) / _objective(ours, K, y) - 1


def _tanimoto(X):
    """By float32 products, which are exact on bits."""
    bits = X.astype(np.float32)
    shared, sizes = (bits @ bits.T).astype(np.float64), bits.sum(axis=1)
    shared /= sizes[:, None] + sizes - shared
    return shared


def _objective(model, K, y):
    dual = np.bincount(model.support_, model.dual_coef_[0], len(y))
    linear = np.abs(dual).sum() if hasattr(model, "classes_") else dual @ y - model.epsilon * np.abs(dual).sum()
    return linear - dual @ K @ dual / 2
