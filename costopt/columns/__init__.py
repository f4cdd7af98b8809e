"""What each column of a table is, and reading a table by that."""
