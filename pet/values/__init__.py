"""Plain, validated values: tasks, patterns, parameters and tables of logits."""
