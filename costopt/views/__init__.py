"""Encodings and derived features."""
