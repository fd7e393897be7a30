"""The search over parameters: its folds, the fits that share work, and the table of scores."""
