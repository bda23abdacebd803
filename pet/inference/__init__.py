"""Prediction with a saved student. This needs no torch."""
