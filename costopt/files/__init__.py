"""Bytes to raw cells and back, and the safe replacement of a file."""
