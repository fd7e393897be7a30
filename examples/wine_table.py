"""Write scikit-learn's wine data as a CSV file, to try the command line on."""

import sys

from sklearn.datasets import load_wine

table = load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"})
table.to_csv(sys.argv[1] if len(sys.argv) > 1 else "wine.csv", index=False)
