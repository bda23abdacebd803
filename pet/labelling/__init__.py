"""Labelling texts one at a time, with a model that learns from each answer."""
