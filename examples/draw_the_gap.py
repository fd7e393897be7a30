"""Draw the README's picture: full hulls that lie apart, and reduced hulls of classes that overlap."""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris

import hullgap

iris = load_iris(as_frame=True)
X, y = iris.data.iloc[:, [2, 1]], iris.target_names[iris.target]

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 3.4), layout="constrained")
hullgap.plot.hulls(X[y != "virginica"], y[y != "virginica"], ax=left)
hullgap.plot.hulls(X[y != "setosa"], y[y != "setosa"], nu=0.6, ax=right)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "gap.png", dpi=110, bbox_inches="tight")
