"""Readers for each file format, which all yield plain records."""
