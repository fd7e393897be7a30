"""The linear machines of LIBLINEAR's kind, whose intercept is one more penalised weight."""
