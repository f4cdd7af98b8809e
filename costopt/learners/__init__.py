"""Classifiers, resamplers and losses, and the fitting of one candidate."""
