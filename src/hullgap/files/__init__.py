"""Tables, LIBSVM files, and model and proof files."""
