"""Fitted models: the record that predicts, and the pairs, votes and probabilities above it. No solver is used."""
