"""The kernels for fingerprints and histograms, beside scikit-learn on a kernel matrix that NumPy or it computes."""

import numpy as np

from benchmarks import data
from benchmarks.measuring import apart, heading, row, timed

_ROWS = 10_000
_C = 10


def counts():
    heading("data", "model", "fit s", "scikit-learn", "peak MB", "scikit-learn's", "its dual objective, against ours")
    for name in _SETS:
        for kind in ("SVC", "SVR"):
            ours, (best, gamma) = apart(_fit, name, kind, None)
            theirs, (found, _) = apart(_fit, name, kind, gamma)
            megabytes = (f"{each.megabytes:,.0f}" for each in (ours, theirs))
            row(name, f"`{kind}`", ours, theirs.over(ours), *megabytes, f"{found / best - 1:+.0e}")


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


def _fit(name, kind, peers_gamma):
    """With a gamma it is scikit-learn's turn. Its Tanimoto matrix is float32 products, which are exact on bits."""
    from sklearn import svm
    from sklearn.metrics.pairwise import chi2_kernel

    import hullgap

    load, kernel = _SETS[name]
    X, y = load()
    y = (y > np.median(y)).astype(int) if kind == "SVC" else (y - y.mean()) / y.std()

    def matrix(rows, gamma):
        if kernel == "chi2":
            return chi2_kernel(rows, gamma=gamma)
        bits = rows.astype(np.float32)
        shared, sizes = (bits @ bits.T).astype(np.float64), bits.sum(axis=1)
        shared /= sizes[:, None] + sizes - shared
        return shared

    def fit(rows, targets):
        if peers_gamma is None:
            return getattr(hullgap, kind)(kernel=kernel, C=_C).fit(rows, targets)
        return getattr(svm, kind)(kernel="precomputed", C=_C).fit(matrix(rows, peers_gamma), targets)

    fit(X[:500], y[:500])
    yield "warm"
    model, timing = timed(lambda: fit(X, y))
    gamma, dual, support = model._gamma if peers_gamma is None else peers_gamma, model.dual_coef_[0], model.support_
    linear = np.abs(dual).sum() if kind == "SVC" else dual @ y[support] - model.epsilon * np.abs(dual).sum()
    yield from (timing, linear - dual @ matrix(X[support], gamma) @ dual / 2, gamma)
