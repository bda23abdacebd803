"""Named sets of values for params.yaml."""
