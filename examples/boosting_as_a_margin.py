"""Boosting seeks a vote of weak rules with a wide margin. The widest is a gap between hulls in the maximum norm.

Give each row a column for each decision stump, holding its vote. The dual of the maximum norm is the 1-norm, so a
plane's weights are then a vote whose sizes sum to 1, and its margin is the least lead that any row wins by.
"""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.ensemble import AdaBoostClassifier

import hullgap

X, y = load_wine(return_X_y=True)
signs = np.where(y == 1, 1, -1)

stumps = [(column, cut) for column in range(X.shape[1]) for cut in np.unique(X[:, column])[:-1]]
votes = np.column_stack([np.where(X[:, column] > cut, 1.0, -1.0) for column, cut in stumps])
widest = hullgap.HullClassifier(norm=np.inf).fit(votes, signs)
print(f"The widest margin is {widest.margin_[0]:.3f}, from {np.count_nonzero(widest.coef_)} of {len(stumps)} stumps.")

for rounds in (10, 50, 300):
    boosted = AdaBoostClassifier(n_estimators=rounds, random_state=0).fit(X, signs)
    shares = boosted.estimator_weights_ / boosted.estimator_weights_.sum()
    leads = signs * (shares @ [stump.predict(X) for stump in boosted.estimators_])
    print(f"AdaBoost's after {rounds} rounds is {leads.min():.3f}.")
    assert leads.min() <= widest.margin_[0]
