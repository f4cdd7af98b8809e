"""Spaces, proposals, budgets and the Optuna loop."""
