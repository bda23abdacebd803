"""The steps of a run, as plain functions that both `fit` and the DVC stages call."""
