"""Combining members' logits, and pseudo-labelling with them. This needs no torch."""
