"""The task file, its patterns and the settings of a run."""
