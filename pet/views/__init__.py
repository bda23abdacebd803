"""A finished run as plots and pages."""
