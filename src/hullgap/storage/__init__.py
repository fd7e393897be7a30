"""Converting a `Fit` to and from model files, pickles, LIBSVM's text and scikit-learn's objects."""
