"""The two fixed studies, compare and stability."""
