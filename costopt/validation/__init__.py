"""The checked problem: its folds, and the guards against dependent rows and leaks."""
