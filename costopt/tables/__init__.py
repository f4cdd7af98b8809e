"""Files, column types, data checks and folds."""
