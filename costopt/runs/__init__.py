"""The run folder: writing, resuming and reopening it."""
