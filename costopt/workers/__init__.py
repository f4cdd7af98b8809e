"""Running a function on local cores or on Ray. Nothing here knows of trials."""
