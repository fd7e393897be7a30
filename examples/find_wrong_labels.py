"""Plant wrong labels in a table, find them, and prove the cleaned table separable."""

import numpy as np
from sklearn.datasets import load_wine

import hullgap

X, cultivar = load_wine(return_X_y=True, as_frame=True)
y = np.where(cultivar == 0, "first", "other")
planted = np.random.default_rng(0).choice(len(y), 5, replace=False)
y[planted] = np.where(y[planted] == "first", "other", "first")

report = hullgap.check(X, y, scale="standard")
suspects = report.pairs[0].suspects
print(report)
print(f"\nThe suspects hold {len(set(planted) & set(suspects))} of the {len(planted)} planted rows.\n")

X, y = X.drop(X.index[suspects]), np.delete(y, suspects)
hullgap.save(hullgap.check(X, y, scale="standard").proof, "cleaned.json")
print(hullgap.verify(hullgap.load("cleaned.json"), X, y))
