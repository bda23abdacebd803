"""How good a classifier is, and what the pool holds, judged from the labelled rows alone."""
