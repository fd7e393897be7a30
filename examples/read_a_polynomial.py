"""Find the least degree that separates two kinds of iris, and read the widest such boundary as a polynomial."""

import numpy as np
from sklearn.datasets import load_iris

import hullgap
from hullgap.kernels import Polynomial

iris = load_iris(as_frame=True)
X = iris.data[iris.target > 0].set_axis(["sepal_length", "sepal_width", "petal_length", "petal_width"], axis=1)
X, y = (X - X.mean()) / X.std(), iris.target_names[iris.target[iris.target > 0]]

degree = hullgap.least_degree(X[y == "virginica"], X[y == "versicolor"])
print(f"Least degree: {degree}")

model = hullgap.SVC(kernel=Polynomial(degree.value), C=np.inf).fit(X, y)
print(f"Training accuracy: {model.score(X, y)}\n")
print(hullgap.explain(model))
