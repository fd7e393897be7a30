"""Write wine.csv for the tutorial: scikit-learn's copy of the UCI wine data, as a spreadsheet in Italy might save it.

The title, the ids, the two empty cells and the last row are added here.
"""

import numpy as np
from sklearn.datasets import load_wine

wine = load_wine(as_frame=True)
table = wine.data[["alcohol", "malic_acid", "flavanoids", "color_intensity", "hue", "proline"]].copy()
table.insert(0, "sample_id", [f"W{number:03}" for number in range(1, len(table) + 1)])
table["cultivar"] = np.array(["A", "B", "C"])[wine.target]
table.loc[[7, 100], "hue"] = np.nan
table.loc[len(table)] = ["Mean", *table.mean(numeric_only=True).round(2), ""]

with open("wine.csv", "w", encoding="utf-8", newline="") as file:
    file.write("Chemical analysis of wines\n\n")
    table.to_csv(file, sep=";", decimal=",", index=False, lineterminator="\n")
