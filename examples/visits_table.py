"""Write visits.csv: made-up patients with four visits each, of which a few end in a relapse."""

import numpy as np
import pandas as pd

PATIENTS, VISITS = 150, 4

random = np.random.default_rng(0)
patient = np.repeat(np.arange(PATIENTS), VISITS)
frailty, age = random.normal(size=PATIENTS)[patient], random.integers(30, 85, PATIENTS)[patient]
marker = 5 + frailty + random.normal(0, 0.6, len(patient))
risk = 1 / (1 + np.exp(4 - 1.8 * (marker - 5) - 0.03 * (age - 55)))

visits = {
    "patient_id": [f"P{number:03}" for number in patient],
    "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 700, len(patient)), "D"),
    "age": age,
    "marker": marker.round(2),
    "relapse": np.where(random.random(len(patient)) < risk, "yes", "no"),
}
pd.DataFrame(visits).to_csv("visits.csv", index=False)
