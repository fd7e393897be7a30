"""scikit-learn's contract: validate, pose the problem, name the results."""
