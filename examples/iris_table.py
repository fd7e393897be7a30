"""Write scikit-learn's copy of Fisher's iris data as the iris.csv that the manual uses."""

import sys

from sklearn.datasets import load_iris

iris = load_iris(as_frame=True)
table = iris.data.assign(species=iris.target_names[iris.target])
table.to_csv(sys.argv[1] if len(sys.argv) > 1 else "iris.csv", index=False)
