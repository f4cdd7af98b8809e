"""Words, plots and HTML, made from plain tables."""
