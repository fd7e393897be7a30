"""Swap hullgap into a scikit-learn pipeline with a grid search: only the import changes."""

from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from hullgap import SVC, SVCCV  # was: from sklearn.svm import SVC

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
Cs, gammas = [1, 10, 100], [0.03, 0.1, 0.3]

search = GridSearchCV(make_pipeline(MinMaxScaler(), SVC()), {"svc__C": Cs, "svc__gamma": gammas})
search.fit(X_train, y_train)
print(f"GridSearchCV: {search.best_params_}, test accuracy {search.score(X_test, y_test):.3f}")
print(f"The largest duality gap of its 45 machines is {search.best_estimator_[-1].duality_gap_.max():.0e}")

# SVCCV shares work between its fits. Here the scaler sees all the training rows, not each fold's.
shared = make_pipeline(MinMaxScaler(), SVCCV(Cs=Cs, gammas=gammas)).fit(X_train, y_train)
print(f"SVCCV: {shared[-1].best_params_}, test accuracy {shared.score(X_test, y_test):.3f}")
