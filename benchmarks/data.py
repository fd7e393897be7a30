"""The data sets, read without hullgap."""

import gzip
import io
import lzma
import os
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_files

from benchmarks.sentences import sentences

_FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
_MAX_QUERIES = 20_000


def folder():
    if "HULLGAP_DATA" not in os.environ:
        sys.exit("Set HULLGAP_DATA to the folder that holds bench/ and tables/; see docs/performance.md.")
    return Path(os.environ["HULLGAP_DATA"])


def load(name):
    """Training rows and labels, then test rows and labels. A set with no test part lends its training rows."""
    X, y, queries, answers = _OTHER_SETS[name]() if name in _OTHER_SETS else _libsvm(name)
    chosen = np.random.default_rng(0).permutation(len(answers))[:_MAX_QUERIES]
    return X, y, queries[chosen], answers[chosen]


def regression(name):
    """Rows, and their standardised targets."""
    X, y = load(name)[:2]
    return X, (y - y.mean()) / y.std()


def _full_covtype():
    """531,012 of its rows, with the columns from 0 to 1; the second class against the rest."""
    stored = np.load(folder() / "bench/covtype-full.npz")
    X = stored["XT"].T.astype(np.float64)
    order = np.random.RandomState(0).permutation(len(X))
    X, y = ((X - X.min(axis=0)) / np.ptp(X, axis=0))[order], np.where(stored["y"][order] == 2, 1, -1)
    return _split(np.ascontiguousarray(X), y, 531_012)


def has_test_part(name):
    return name in _OTHER_SETS or (folder() / f"bench/{name}.test.libsvm.xz").exists()


def _libsvm(name):
    parts = [name, f"{name}.test"][: 1 + has_test_part(name)]
    files = [io.BytesIO(lzma.decompress((folder() / f"bench/{part}.libsvm.xz").read_bytes())) for part in parts]
    loaded = load_svmlight_files(files, zero_based=False)
    is_sparse = loaded[0].nnz < 0.2 * np.prod(loaded[0].shape)
    loaded[::2] = [_narrow(X) if is_sparse else X.toarray() for X in loaded[::2]]
    return loaded[0], loaded[1], loaded[-2], loaded[-1]


def _narrow(X):
    """scikit-learn refuses the 64-bit indices of its own reader."""
    return sp.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def _fashion(rows):
    def read(name, offset):
        return np.frombuffer(gzip.decompress((_FASHION / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset)

    X, queries = (read(f"{part}-images-idx3", 16).reshape(-1, 784) for part in ("train", "t10k"))
    labels, answers = (read(f"{part}-labels-idx1", 8).astype(int) for part in ("train", "t10k"))
    return X[:rows] / 255, labels[:rows], queries[:2000] / 255, answers[:2000]


def embeddings(rows=20_000, queries=2000, width=768, classes=20):
    """Unit rows like a language model's: overlapping classes, and a spectrum that falls by a power law."""
    random = np.random.default_rng(0)
    y = np.arange(rows + queries) % classes
    latent = random.normal(size=(len(y), width)) + 0.2 * random.normal(size=(classes, width))[y]
    rotation = np.linalg.qr(random.normal(size=(width, width)))[0]
    X = latent / np.sqrt(np.arange(1, width + 1) + 10) @ rotation
    return _split(X / np.linalg.norm(X, axis=1, keepdims=True), y, rows)


def _split(X, y, rows):
    return X[:rows], y[:rows], X[rows:], y[rows:]


_OTHER_SETS = {
    "covtype-full": _full_covtype,
    "fashion": lambda: _fashion(20_000),
    "fashion-full": lambda: _fashion(60_000),
    "embeddings": embeddings,
    "sentences": lambda: _split(*sentences(), 9000),
}


def blobs(rows, columns, shift=1.0, classes=2):
    """Unit Gaussians, ``shift`` apart on the first axis."""
    X, y = np.random.RandomState(0).randn(rows, columns), np.arange(rows) % classes
    X[:, 0] += shift * y
    return X, y


def separable(rows, columns, margin=0.05):
    """A Gaussian cloud, cut by a plane and pulled apart."""
    random = np.random.default_rng(0)
    X, w = random.normal(size=(rows, columns)), random.normal(size=columns)
    w /= np.linalg.norm(w)
    y = X @ w > 0
    X += np.outer(np.where(y, margin, -margin), w)
    return X, y


def megabytes(X):
    return (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sp.issparse(X) else X.nbytes) / 2**20


def text(rows, words, classes, length=80):
    """Unit tf-idf rows of documents that draw on Zipf's law. A fifth of a document's words come from its class."""
    from sklearn.feature_extraction.text import TfidfTransformer

    random = np.random.default_rng(0)
    y = np.arange(rows) % classes
    ranks = np.minimum(words ** random.random((rows, length)), words).astype(int) - 1
    vocabularies = np.array([random.permutation(words) for _ in range(classes)])
    topics = np.where(random.random(rows) < 0.1, random.integers(classes, size=rows), y)  # a tenth are mislabelled
    columns = np.where(random.random((rows, length)) < 0.2, vocabularies[topics[:, None], ranks], ranks)
    counts = sp.csr_matrix((np.ones(columns.size), columns.ravel(), np.arange(rows + 1) * length), (rows, words))
    counts.sum_duplicates()
    return _narrow(TfidfTransformer().fit_transform(counts)), y
