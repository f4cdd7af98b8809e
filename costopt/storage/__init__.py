"""Records, the archive that holds them, and migrations from older formats."""
