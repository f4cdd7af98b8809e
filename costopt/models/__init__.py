"""Calibration, blending, the deployable model and its file."""
