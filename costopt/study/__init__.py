"""Search spaces, the Optuna loop, workers, run folders and results."""
