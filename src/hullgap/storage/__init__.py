"""Every translation of a `Fit`: model files, pickles, LIBSVM's text and scikit-learn's objects."""
