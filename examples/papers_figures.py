"""Redraw the ideas that the two papers picture: the gap in three norms, a common tangent, and a feature space."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import hullgap
from hullgap.geometry import Ellipsoid, Hull
from hullgap.kernels import Polynomial

figure, (top, bottom) = plt.subplots(2, 3, figsize=(17, 7.5), layout="constrained")

# Zhou, Xiao, Zhou and Dai (2002): the norm decides which points are nearest, and so which slab is widest.
first, second = Hull([[3, 3.5], [5.5, 2], [6, 4.5], [4, 5]]), Ellipsoid([1, 1], [[1.6, 0], [0.3, 0.9]])
for ax, norm in zip(top, (1, 2, np.inf), strict=True):
    hullgap.plot.bodies(first, second, norm=norm, ax=ax)

# Chen, He and Wang (2007): ellipses that touch have no margin; two rings have one among the monomials.
hullgap.plot.bodies(Ellipsoid([18, 12], [20, 10]), Ellipsoid([0, 0], [10, 5]), ax=bottom[0])
X, y = make_circles(120, factor=0.45, noise=0.06, random_state=0)
hullgap.plot.boundary(hullgap.SVC(kernel=Polynomial(2), C=np.inf).fit(X, y), X, y, ax=bottom[1])
hullgap.plot.direction(X, y, kernel=Polynomial(2), ax=bottom[2])

figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "papers.png", dpi=90)
